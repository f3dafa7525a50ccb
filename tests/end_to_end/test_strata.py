"""Strata, `where` and subgroups, on three cancers that differ in their omics and in their hazards."""

import numpy as np
import pandas as pd
import pytest
from lifelines import NelsonAalenFitter

import omistrata
from omistrata import InputError
from tests.conftest import quick

CANCERS = ["Bladder", "Colon", "Stomach"]
AUTO = {"method": "auto", "inner_folds": 3}
SURVIVAL = {"type": "survival", "time": "os", "event": "dead", "methods": [AUTO]}


def write(folder, seed, size=240):
    """`os` follows the first genes within each cancer, and `os_null` only the cancer."""
    random = np.random.default_rng(seed)
    level, trait = np.arange(size) % 3, random.normal(size=size)
    values = random.normal(size=(size, 40)) + 2 * np.random.default_rng(0).normal(size=(3, 40))[level]
    values[:, :5] += trait[:, None]
    patients = pd.Index([f"S{seed}P{number:03}" for number in range(size)], name="sample")
    rna = pd.DataFrame(values, patients).add_prefix("G")
    clinical = pd.DataFrame(
        {
            "cancer": np.array(CANCERS)[level],
            "os": random.exponential(1000 * np.exp(-1.5 * level - trait)),
            "os_null": random.exponential(1000 * np.exp(-1.5 * level)),
            "dead": 1 * (random.random(size) < 0.8),
            "stage": random.choice(["I", "II", "III"], size, p=[0.2, 0.5, 0.3]),
            "age": random.integers(40, 80, size),
            "kind": np.where(level == 2, "other", np.where(trait > 0, "up", "down")),
        },
        patients,
    )
    folder.mkdir(exist_ok=True)
    rna.T.rename_axis("gene").to_csv(folder / "rna.csv")
    clinical.to_csv(folder / "clinical.csv")
    return {"omics": {"rna": str(folder / "rna.csv")}, "clinical": str(folder / "clinical.csv")}, rna, clinical


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return write(tmp_path_factory.mktemp("training"), 1)


@pytest.fixture(scope="module")
def external(tmp_path_factory):
    return write(tmp_path_factory.mktemp("external"), 2, 150)


def run(study, folder):
    """Without t-SNE, which would take most of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sklearn.manifold.TSNE.fit_transform", lambda _, x: x[:, :2])
        return omistrata.run(study, folder, engine="local")


@pytest.fixture(scope="module")
def results(training, tmp_path_factory):
    two = {"cancer": ["bladder", "Colon"]}
    tasks = {
        "risk": SURVIVAL
        | {"strata": "cancer", "times": [200], "time_unit": "days", "covariates": "stage", "reference": {"stage": "I"}},
        "null": SURVIVAL
        | {"time": "os_null", "strata": "cancer", "methods": [AUTO, quick("ae-tensor", encoder="pca")]},
        "kind": {"type": "classification", "target": "kind", "where": two, "subgroups": "cancer", "methods": [AUTO]},
        "clusters": {"type": "clustering", "groups": 2, "where": two | {"age": {"min": 50}}},
    }
    return run(training[0] | {"tasks": tasks, "validation": {"folds": 3}}, tmp_path_factory.mktemp("run"))


def test_outcomes_that_only_follow_the_stratum_score_a_half(results):
    task = results.metrics["tasks"]["null"]
    for scores in (*task["methods"].values(), task["references"]["baseline"]):
        assert scores["c_index"]["value"] == pytest.approx(0.5, abs=0.06)
        assert not scores.get("omics_add") and not scores.get("groups_differ")
    assert results.biomarkers("null")["fdr"].min() > 0.05


def test_a_signal_within_strata_is_found_and_groups_are_cut_within_them(results):
    scores = results.metrics["tasks"]["risk"]["methods"]["auto"]
    assert scores["c_index"]["low"] > 0.5 and scores["auc_200"]["low"] > 0.5
    assert scores["omics_add"] and scores["groups_differ"]
    assert set(results.biomarkers("risk").query("finding")["feature"]) >= {"G0", "G1", "G2", "G3", "G4"}
    for task in ("risk", "null"):
        table = results.predictions(task).merge(results.table(task, "outcomes"))
        high = (table["risk_group"] == "high").groupby([table["method"], table["stratum"]]).mean()
        assert high.between(0.3, 0.7).all(), high
    assert set(results.table("risk", "cox").query("variable == 'stage'")["level"]) == {"ii against i", "iii against i"}


def test_each_subgroup_is_scored_and_reported(results):
    table = results.predictions("kind").merge(results.table("kind", "outcomes"))
    cancer = np.array(CANCERS)[table["sample"].str[-3:].astype(int) % 3]
    expected = (table["predicted"] == table["truth"]).groupby(cancer).mean().to_dict()
    found = results.table("kind", "subgroups").query("method == 'auto' and score == 'accuracy'")
    assert dict(zip(found["subgroup"], found["value"])) == pytest.approx(expected)
    by_cancer = results.metrics["tasks"]["risk"]["methods"]["auto"]["subgroups"]["cancer"]
    assert {name: entry["patients"] for name, entry in by_cancer.items()} == dict.fromkeys(CANCERS, 80)
    with open(f"{results.folder}/report.html", encoding="utf-8") as page:
        text = page.read()
    assert all(part in text for part in ("<td>Stomach<td>80", "AUC at 200 days", "with like predictions"))


def test_where_chooses_the_patients_of_any_task(results, training):
    clinical, tasks = training[2], results.metrics["tasks"]
    assert tasks["kind"]["patients"] == 160 and set(tasks["kind"]["classes"]) == {"up", "down"}
    assert "`where` keeps the 160 patients" in tasks["kind"]["notes"][0]
    chosen = clinical.query("cancer != 'Stomach' and age >= 50")
    clusters = results.embeddings("clusters").set_index("sample")["cluster"]
    assert list(clusters.index) == list(results.predictions("clusters")["sample"]) == list(chosen.index)
    assert (clusters.groupby(chosen["cancer"]).nunique() == 1).all() and clusters.nunique() == 2


def test_new_patients_get_their_stratum_s_baseline_or_the_overall_one(results, training, external):
    files, _, clinical = external
    with pytest.warns(UserWarning, match="50 patients are in none of the model's strata.*'Liver'"):
        given = results.predict(
            "risk", files["omics"], clinical=clinical.replace({"Colon": "COLON", "Stomach": "Liver"})
        )
    with pytest.warns(UserWarning, match="150 patients.*not given"):
        absent = results.predict("risk", files["omics"], clinical=clinical.drop(columns="cancer"))
    unseen = (clinical["cancer"] == "Stomach").to_numpy()
    assert given["risk"].equals(absent["risk"]) and given[unseen].equals(absent[unseen])
    assert absent.notna().all(axis=None)
    for cancer in CANCERS[:2]:
        trained = training[2].query("cancer == @cancer")
        hazard = NelsonAalenFitter().fit(trained["os"], trained["dead"]).predict(200)
        predicted = given["survival_200"][(clinical["cancer"] == cancer).to_numpy()]
        assert predicted.mean() == pytest.approx(np.exp(-hazard), abs=0.08)


def test_evaluate_follows_strata_units_reference_levels_and_where(results, external, tmp_path):
    files, _, clinical = external
    in_years = clinical.assign(os=clinical["os"] / 365.25)
    with pytest.raises(InputError, match="time_unit=months"):
        omistrata.evaluate(results.folder, "risk", files["omics"], in_years, tmp_path / "refused")
    with pytest.warns(UserWarning, match="from years to days"):
        scored = omistrata.evaluate(
            results.folder, "risk", files["omics"], in_years, tmp_path / "risk", columns={"time_unit": "years"}
        )
    assert scored.table("risk", "outcomes")["time"].to_numpy() == pytest.approx(clinical["os"].to_numpy())
    assert list(scored.metrics["tasks"]["risk"]["methods"]["auto"]["subgroups"]["cancer"]) == CANCERS
    assert "ii against i" in set(scored.table("risk", "cox")["level"])
    kinds = omistrata.evaluate(results.folder, "kind", files["omics"], clinical, tmp_path / "kind")
    assert kinds.metrics["tasks"]["kind"]["patients"] == 100
    with pytest.raises(InputError, match="has no column 'cancer'"):
        omistrata.evaluate(results.folder, "kind", files["omics"], clinical.drop(columns="cancer"), tmp_path / "no")
    with pytest.warns(UserWarning) as warned:
        one = clinical.query("cancer == 'Colon'").drop(columns="cancer")
        scored = omistrata.evaluate(results.folder, "risk", files["omics"], one, tmp_path / "one")
    assert "not stratified" in " ".join(str(warning.message) for warning in warned)
    assert scored.metrics["tasks"]["risk"]["methods"]["auto"]["c_index"]["value"] > 0.6


def test_a_stratum_may_be_held_out_whole(training, tmp_path):
    tasks = {"risk": SURVIVAL | {"strata": "cancer", "times": [200]}}
    study = training[0] | {"tasks": tasks, "validation": {"site_column": "cancer"}, "explain": False}
    results = run(study, tmp_path)
    assert results.predictions("risk").notna().all(axis=None)
    assert results.metrics["tasks"]["risk"]["methods"]["auto"]["c_index"]["low"] > 0.5


def test_the_estimator_takes_strata(training, external):
    train, test = ({"rna": rna, "clinical": clinical} for _, rna, clinical in (training, external))
    scores = [
        omistrata.OmicsSurvival(AUTO, strata=strata)
        .fit(train, train["clinical"][["os_null", "dead"]])
        .score(test, test["clinical"][["os_null", "dead"]])
        for strata in ((), "cancer")
    ]
    assert scores[0] > 0.68 and scores[1] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"where": {"cancer": "Colom"}}, "never holds the `where` value 'Colom'. Did you mean 'Colon'"),
        ({"where": {"age": {"min": 99}}}, "no patient with omics is left"),
        ({"where": {"age": {"min": 9, "max": 1}}}, "`min` is above `max`"),
        ({"where": {"grade": [1]}}, "no column 'grade'"),
        ({"strata": "os_null"}, "240 strata"),
        ({"strata": "stage", "covariates": "stage"}, "named twice"),
        ({"reference": {"stage": "I"}}, "not among the `covariates`"),
        ({"reference": {"stage": "IV"}, "covariates": "stage"}, "never holds the `reference` value 'IV'"),
    ],
)
def test_mistakes_are_named(training, keys, message):
    with pytest.raises(InputError, match=message):
        omistrata.check(training[0] | {"tasks": {"risk": SURVIVAL | keys}})
