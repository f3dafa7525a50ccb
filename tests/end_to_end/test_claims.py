"""What a run says of the omics and of its risk groups, and how sure it is."""

import html

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from typer.testing import CliRunner

import omistrata
from omistrata.cli.commands import app
from omistrata.tasks.survival import SurvivalTimes

PATIENTS = 150
SURVIVAL = {"type": "survival", "time": "days", "event": "died"}
TASKS = {
    "age_only": SURVIVAL | {"covariates": ["age"]},
    "untidy": SURVIVAL | {"covariates": ["age", "months", "stage", "weight"]},
    "gene": {"type": "survival", "time": "relapse_days", "event": "relapsed", "covariates": ["age"]},
    "perfect": {"type": "classification", "target": "tissue"},
    "uneven": {"type": "classification", "target": "variant", "calls": "balanced"},
}


def follow(random, log_hazard):
    time, seen = random.exponential(np.exp(-log_hazard)), random.exponential(3, len(log_hazard))
    return SurvivalTimes(np.minimum(time, seen), 1.0 * (time <= seen))


@pytest.fixture(scope="module")
def clinical_and_omics():
    random = np.random.default_rng(0)
    x, age = random.normal(size=(PATIENTS, 60)), random.normal(60, 10, PATIENTS)
    tissue, variant, factor = np.arange(PATIENTS) % 2, np.arange(PATIENTS) % 7 == 0, random.normal(size=PATIENTS)
    x[:, :10] += 5 * tissue[:, None]
    x[:, 10:20] += 2 * factor[:, None]
    x[:, 20:30] += 0.8 * variant[:, None]
    death, relapse = follow(random, (age - 60) / 7), follow(random, (age - 60) / 20 + 1.2 * factor)
    stage = random.choice(["II", "III"], PATIENTS).astype("U3")
    stage[np.flatnonzero(death.event == 0)[:8]] = "I"
    stage[np.flatnonzero(death.event)[np.argsort(death.time[death.event > 0])[[0, 2, 9]]]] = "IV"
    clinical = pd.DataFrame(
        {
            "days": (1000 * death.time).round() + 1,
            "died": death.event.astype(int),
            "relapse_days": (np.ceil(20 * relapse.time) * 50),
            "relapsed": relapse.event.astype(int),
            "age": age,
            "months": 12 * age,
            "stage": stage,
            "weight": np.where(random.random(PATIENTS) < 0.4, np.nan, random.normal(70, 9, PATIENTS)),
            "tissue": np.where(tissue, "lung", "colon"),
            "variant": np.where(variant, "rare", "common"),
        },
        pd.Index([f"P{at}" for at in range(PATIENTS)], name="sample"),
    )
    return clinical, pd.DataFrame(x, clinical.index).add_prefix("g")


@pytest.fixture(scope="module")
def folder(clinical_and_omics, tmp_path_factory):
    folder, (clinical, x) = tmp_path_factory.mktemp("claims"), clinical_and_omics
    clinical.to_csv(folder / "clinical.tsv", sep="\t")
    x.T.to_csv(folder / "rna.tsv", sep="\t", index_label="gene")
    study = {"omics": {"rna": "rna.tsv"}, "clinical": "clinical.tsv", "tasks": TASKS, "explain": False}
    (folder / "study.yaml").write_text(pd.Series(study | {"validation": {"folds": 3}}).to_json())
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return omistrata.run(folder / "study.yaml", folder / "run", engine="local")


def scores(results, task):
    return results.metrics["tasks"][task]["methods"]["auto"]


def headline(folder, task):
    page = html.unescape((folder / "run/report.html").read_text())
    return page.split(f">{task}</h2>")[1].split('<p class="evidence">')[1].split("</p>")[0]


def test_age_is_not_attributed_to_the_omics(results, folder):
    found, said = scores(results, "age_only"), headline(folder, "age_only")
    assert found["c_index"]["low"] > 0.65 and found["log_rank"]["p"] < 0.001
    assert found["omics_add"] is False and found["groups_differ"] is False
    assert said.startswith("The omics add nothing") and "beats" not in said and "groups differ" not in said


def test_omics_that_add_to_age_are_said_to(results, folder):
    found, said = scores(results, "gene"), headline(folder, "gene")
    assert found["omics_add"] is True and found["groups_differ"] is True
    assert said.startswith("The omics add +") and "groups differ in survival after adjusting for age" in said


def test_the_terminal_says_whether_the_omics_add(results, folder):
    printed = CliRunner().invoke(app, ["run", str(folder / "study.yaml"), "--out", str(folder / "run")]).output
    rows = {tuple(line.split()[:2]): line.split() for line in printed.splitlines()}
    assert "yes" in rows["gene", "auto"] and "yes" not in rows["age_only", "auto"]
    assert rows["uneven", "auto"][2:4] == ["balanced", "accuracy"]


def test_a_model_that_misleads_in_a_new_cohort_is_called_worse(results, clinical_and_omics, tmp_path):
    clinical, x = clinical_and_omics
    new = (x + np.random.default_rng(1).normal(0, 0.1, x.shape)).rename(index="N{}".format)
    swapped = clinical.assign(tissue=np.roll(clinical["tissue"], 1)).rename(index="N{}".format)
    found = omistrata.evaluate(results.folder, "perfect", {"rna": new}, swapped, tmp_path / "run")
    assert scores(found, "perfect")["omics_add"] is False
    assert "worse than guessing" in headline(tmp_path, "perfect")


def test_the_adjusted_cox_model_fits_an_untidy_table_and_says_what_it_did(results):
    cox = results.table("untidy", "cox").query("model == 'multivariate'")
    assert set(cox["variable"]) == {"risk group", "age", "stage", "weight"} and (cox["patients"] == PATIENTS).all()
    stage = cox.query("variable == 'stage'").rename(index=cox["level"].str.split().str[0].str.upper())
    assert stage.index[stage["penalised"]].tolist() == ["I"]
    assert 0.001 < stage.loc["I", "hazard_ratio"] < 1 < stage.loc["IV", "low"]
    notes = " ".join(results.metrics["tasks"]["untidy"]["notes"])
    assert "months" in notes and "stage i against" in notes.lower()


def test_the_adjusted_cox_model_matches_lifelines_where_that_fits(results, clinical_and_omics):
    table = results.predictions("gene").set_index("sample").join(clinical_and_omics[0])
    table = table.assign(high=table["risk_group"] == "high", age=table["age"] / table["age"].std(ddof=0))
    theirs = CoxPHFitter().fit(table, "relapse_days", "relapsed", strata="fold", formula="high + age").summary
    ours = results.table("gene", "cox").query("model == 'multivariate'")
    assert ours["hazard_ratio"].tolist() == pytest.approx(theirs["exp(coef)"].tolist(), rel=1e-3)
    assert ours["high"].iloc[1] == pytest.approx(theirs.loc["age", "exp(coef) upper 95%"], rel=1e-3)
    assert not results.metrics["tasks"]["gene"]["warnings"]


def test_a_cox_model_that_cannot_be_fitted_is_announced(results, clinical_and_omics, tmp_path):
    clinical, x = clinical_and_omics
    new = (x + np.random.default_rng(1).normal(0, 0.1, x.shape)).rename(index="N{}".format)
    outcomes = clinical.rename(index="N{}".format)
    risk = results.predict("gene", {"rna": new}, clinical=outcomes)
    alike = risk.set_index("sample").query("risk_group == 'high'").index
    found = omistrata.evaluate(results.folder, "gene", {"rna": new.loc[alike]}, outcomes.loc[alike], tmp_path / "run")
    assert any("Cox model" in warning for warning in found.metrics["tasks"]["gene"]["warnings"])


def test_a_perfect_score_has_about_the_jeffreys_interval(results):
    found = scores(results, "perfect")
    recall = found["per_class"]["lung"]["recall"]
    for interval, count in ((found["accuracy"], PATIENTS), (recall, PATIENTS / 2)):
        assert interval["value"] == interval["high"] == 1
        assert 1 - interval["low"] == pytest.approx(stats.beta.isf(0.025, 0.5, count + 0.5), rel=0.1)
    others = [found[key] for key in ("auc", "macro_f1", "coverage")] + list(found["per_class"]["lung"].values())
    assert all(one["high"] - one["low"] > 0.01 for one in others)
    tie = found["versus"]["baseline"]["accuracy"]
    assert tie["value"] == 0 and tie["low"] < -0.01 and tie["high"] > 0.01


def test_uneven_classes_lead_with_balanced_accuracy_of_the_calls(results, clinical_and_omics):
    tasks, found = results.metrics["tasks"], scores(results, "uneven")
    assert (tasks["uneven"]["primary"], tasks["perfect"]["primary"]) == ("balanced_accuracy", "accuracy")
    table = results.predictions("uneven").set_index("sample").join(clinical_and_omics[0])
    given = table["variant"], table["predicted"]
    assert found["balanced_accuracy"]["value"] == pytest.approx(balanced_accuracy_score(*given))
    assert found["confusion"] == confusion_matrix(*given, labels=list(tasks["uneven"]["classes"])).tolist()
    assert {"accuracy", "balanced_accuracy"} <= set(found["versus"]["no omics"])
