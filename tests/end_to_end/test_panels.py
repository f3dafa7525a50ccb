"""A panel needs only its own features, and its tables give what `predict` gives."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import omistrata
from omistrata import InputError, OmicsClassifier, OmicsRegressor
from tests.conftest import OMICS, table
from tests.end_to_end.test_leaks import fold_one

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def as_counts(logs, seed):
    """Samples are sequenced to depths that differ twentyfold."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.poisson(2**logs * 20 ** random.random(logs.shape[1])), logs.index, logs.columns)


def with_more_columns(clinical):
    return clinical.assign(decade=clinical["age"] // 10, ward=np.resize(["east", "west"], len(clinical)))


@pytest.fixture(scope="module")
def panel_study(base_study, cohort, tmp_path_factory):
    """RNA is counts, `scaled` is scaled by sample, and age is also given as a code."""
    folder = tmp_path_factory.mktemp("panel")
    as_counts(table(cohort / "rna.tsv"), 0).to_csv(folder / "rna.tsv", sep="\t")
    clinical = table(cohort / "clinical.tsv")
    with_more_columns(clinical).to_csv(folder / "clinical.tsv", sep="\t")
    study = copy.deepcopy(base_study) | {"clinical": str(folder / "clinical.tsv"), "validation": {"folds": 2}}
    study["explain"] = False
    del study["omics"]["mutation"]
    study["omics"] |= {
        "rna": {"path": str(folder / "rna.tsv")},
        "scaled": {"path": str(cohort / "rna.tsv"), "scaling": "sample"},
    }
    sized = {"method": "panel", "size": 24, "omics": ["rna", "methylation"], "inner_folds": 3}
    study["tasks"]["subtype"] |= {"methods": [sized], "calls": "balanced", "subgroups": ["ward"]}
    study["tasks"]["risk"] |= {"methods": [sized], "covariates": ["age", "sex", "decade"], "times": [1000]}
    study["tasks"]["risk"]["strata"] = ["ward"]
    chosen = {"method": "panel", "omics": ["scaled"], "inner_folds": 3}
    study["tasks"]["purity"] = {"type": "regression", "target": "purity", "methods": [chosen]}
    return study


@pytest.fixture(scope="module")
def run(panel_study, tmp_path_factory):
    return omistrata.run(panel_study, tmp_path_factory.mktemp("panel-run"), engine="local")


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """The omics of new patients, as features × patients, and their clinical table."""
    folder = tmp_path_factory.mktemp("panel-new")
    omistrata.simulate(folder, 80, OMICS, seed=1)
    omics = {name: table(folder / f"{name}.tsv") for name in ("rna", "methylation")}
    clinical = table(folder / "clinical.tsv")
    clinical = with_more_columns(clinical)
    clinical.loc[clinical.index[:3], ["age", "sex"]] = np.nan
    return omics | {"rna": as_counts(omics["rna"], 1), "scaled": omics["rna"]}, clinical


def assay(run, task, omics, folder):
    """Files that hold the panel's features and no others."""
    paths = {}
    for name, rows in run.table(task, "panel").groupby("omics"):
        paths[name] = folder / f"{name}.tsv"
        omics[name].loc[rows["feature"]].to_csv(paths[name], sep="\t")
    return paths


def by_hand(run, task, omics, clinical):
    """The steps of docs/panels.md."""
    panel = run.table(task, "panel")
    scores = np.tile(panel.filter(like="intercept").iloc[0], (len(clinical), 1))
    for name, rows in panel.groupby("omics"):
        rows = rows.set_index("feature")
        x = omics[name].loc[rows.index].T.reindex(clinical.index)
        if rows["transform"].iloc[0] == "cpm":
            x = np.log2(1 + rows["total"] * x.div(x.sum(axis=1), axis=0))
        if rows["by_sample"].iloc[0]:
            x = x.sub(x.mean(axis=1), axis=0).div(x.std(axis=1, ddof=0), axis=0)
        x = x.clip(rows["low"], rows["high"], axis=1).fillna(rows["typical"])
        if rows["centre"].notna().all():
            x = np.arcsinh((x - rows["centre"]) / rows["spread"])
        scores += x.to_numpy() @ rows.filter(like="weight").to_numpy()
    for row in run.table(task, "panel_covariates").itertuples() if "panel_covariates" in run.tables(task) else ():
        column = clinical[row.covariate]
        if pd.isna(row.level):
            scores[:, 0] += row.weight * column.clip(row.low, row.high).fillna(row.typical).to_numpy()
        else:
            scores[:, 0] += row.weight * (column.astype(str).str.removesuffix(".0") == row.level).to_numpy()
    return scores, run.table(task, "panel_constants").fillna("").set_index(["stratum", "name"])["value"]


@pytest.mark.parametrize("task", ["subtype", "risk", "purity"])
def test_the_formula_is_what_predict_gives_from_an_assay(run, new, task, tmp_path):
    omics, clinical = new
    found = run.predict(task, assay(run, task, omics, tmp_path), clinical=clinical).set_index("sample")
    scores, by_stratum = by_hand(run, task, omics, clinical.loc[found.index])
    constants = by_stratum[""]
    if task == "subtype":
        assert found["omics"].map(len).nunique() == 2, "some patients should lack an omics"
        assert np.allclose(found.filter(regex="^p_"), softmax(scores, axis=1), atol=1e-4)
        calls = (softmax(scores, axis=1) * constants.to_numpy()).argmax(axis=1)
        assert constants.nunique() > 1 and (constants.index[calls] == "call_weight_" + found["predicted"]).all()
    elif task == "risk":
        constants = by_stratum.unstack().loc[clinical.loc[found.index, "ward"]].set_index(found.index)
        assert np.allclose(found["risk"], scores[:, 0], atol=1e-4)
        assert np.allclose(found["survival_1000"], np.exp(-constants["hazard_1000"] * np.exp(scores[:, 0])), atol=1e-4)
        assert ((found["risk_group"] == "high") == (scores[:, 0] > constants["cut_point_1"])).all()
    else:
        assert np.allclose(found["predicted"], scores[:, 0].clip(constants["lowest"], constants["highest"]), atol=1e-4)


def test_neither_other_features_nor_depth_nor_company_change_a_result(run, new, tmp_path):
    omics, _ = new
    alone = run.predict("subtype", assay(run, "subtype", omics, tmp_path), reasons=2).set_index("sample")
    whole = {name: frame.T for name, frame in omics.items()} | {"rna": 7 * omics["rna"].T}
    assert np.allclose(run.predict("subtype", whole).filter(regex="^p_"), alone.filter(regex="^p_"), atol=1e-5)
    patient = omics["methylation"].columns[:1]
    one = assay(run, "subtype", {name: frame.reindex(columns=patient) for name, frame in omics.items()}, tmp_path)
    assert np.allclose(run.predict("subtype", one).filter(regex="^p_"), alone.loc[patient].filter(regex="^p_"))
    assert {name for names in alone["omics"] for name in names} == {"rna", "methylation"}
    assert {reason.split(":")[0] for reasons in alone["reasons"] for reason in reasons} <= {"rna", "methylation"}


def test_evaluate_scores_a_panel_alike_on_an_assay_and_on_whole_omics(run, new, tmp_path):
    omics, clinical = new
    given = {"assay": assay(run, "subtype", omics, tmp_path), "whole": {name: one.T for name, one in omics.items()}}
    small, whole = (
        omistrata.evaluate(run.folder, "subtype", files, clinical, tmp_path / name).metrics["tasks"]["subtype"]
        for name, files in given.items()
    )
    assert small["methods"]["panel"]["log_loss"] == pytest.approx(whole["methods"]["panel"]["log_loss"])
    assert small["methods"]["panel"]["accuracy"]["value"] > 0.75
    assert set(small["methods"]["panel"]["added_value"]) == {"rna", "methylation"}
    assert "baseline" in whole["references"] and "baseline" not in small["references"]


def test_a_file_without_the_panel_or_on_another_scale_is_refused(run, new):
    rna = new[0]["rna"].T
    others = rna.drop(columns=run.table("subtype", "panel")["feature"], errors="ignore")
    with pytest.raises(InputError, match="has 0 of the"):
        run.predict("subtype", {"rna": others})
    with pytest.raises(InputError, match="another scale"):
        run.predict("subtype", {"rna": np.log2(rna + 1)})


def test_the_tables_and_the_report(run):
    panel, folds = run.table("subtype", "panel"), run.table("subtype", "panel_folds")
    assert len(panel) == 24 and (folds.groupby("fold").size() == 24).all()
    in_folds = folds.query("fold != 'final'")["feature"].value_counts().reindex(panel["feature"], fill_value=0)
    assert panel["picked"].tolist() == (in_folds / 2).tolist() and panel["picked"].max() == 1
    sizes = run.table("purity", "panel_sizes")
    assert len(run.table("purity", "panel")) == sizes.query("chosen")["size"].item()
    assert sizes["value"].iloc[0] < sizes["value"].iloc[-1] and sizes["folds"].sum() == 2
    page = Path(run.folder, "report.html").read_text()
    assert all(feature in page for feature in panel["feature"]) and "panels of each size" in page


def test_counts_do_not_leak(panel_study):
    study = panel_study | {"tasks": {"subtype": panel_study["tasks"]["subtype"]}}
    assert fold_one(study, False)["subtype", "panel"] == fold_one(study, True)["subtype", "panel"]


def test_one_count_alone_is_refused(panel_study, tmp_path):
    task = panel_study["tasks"]["subtype"] | {"methods": [{"method": "panel", "size": 1, "omics": ["rna"]}]}
    with pytest.raises(InputError, match="`size` of 2 or more"):
        omistrata.run(panel_study | {"tasks": {"subtype": task}}, tmp_path, engine="local")


def panel_of(estimator):
    return {name: reference.features for name, reference in estimator.omics_references_.items()}


def test_the_size_that_is_chosen_is_small_where_few_features_matter():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(260, 400))).add_prefix("g")
    y = x["g3"] + x["g7"] - x["g11"] + random.normal(0, 0.5, len(x))
    fitted = OmicsRegressor("panel").fit({"rna": x[:200], "other": -x[:200].iloc[:, 100:]}, y[:200])
    assert panel_of(fitted) == {"rna [panel]": ["g3", "g7", "g11"]}
    assert fitted.score({"rna": x[200:][["g11", "g3", "g7"]]}, y[200:]) > 0.85


def test_counts_that_all_rise_together_get_reference_genes():
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    logs = 8 + random.normal(size=(2000, 200)) * random.uniform(0.2, 1, (2000, 1))
    logs[:40] = 8 + random.normal(size=(40, 200)) + 1.5 * y
    x = as_counts(pd.DataFrame(logs), 0).T.add_prefix("g")
    fitted = OmicsClassifier({"method": "panel", "size": 12}).fit(x[:120], y[:120])
    (features,) = panel_of(fitted).values()
    assert fitted.score(x[120:][features], y[120:]) > 0.92


def test_noise_gives_chance_and_modest_probabilities():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(500, 2000)), random.permutation(500) % 2
    fitted = OmicsClassifier({"method": "panel", "size": 30}).fit(x[:100], y[:100])
    assert abs(fitted.score(x[100:], y[100:]) - 0.5) < 0.07
    assert np.median(fitted.predict_proba(x[100:]).max(axis=1)) < 0.65
