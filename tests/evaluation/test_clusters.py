import numpy as np
import polars as pl
import pytest
from scipy import stats

from omistrata.cohort.annotations import usable_annotations
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.evaluation.clusters import reproducibility as reproducing
from omistrata.evaluation.clusters.associations import associations, cross_tables, survival_test
from omistrata.tasks.survival_outcome import SurvivalTimes

GROUPS = np.repeat(["1", "2", "3"], 40)


def test_associations_agree_with_scipy_and_the_strongest_leads():
    rng = np.random.default_rng(0)
    columns = {
        "noise": rng.choice(["x", "y"], 120),
        "few know it": np.where(np.arange(120) % 5 == 0, GROUPS, ""),
        "age": np.where(np.arange(120) < 3, np.nan, rng.normal(size=120) + (GROUPS == "1")),
        "subtype": np.where(rng.random(120) < 0.85, GROUPS, rng.permutation(GROUPS)),
        "constant": np.full(120, "x"),
    }
    table = associations(columns, GROUPS)
    assert table["column"][0] == "subtype" and table["column"].to_list()[3:] == ["noise", "constant"]
    p = dict(table.select("column", "p").rows())
    counts = stats.contingency.crosstab(columns["subtype"], GROUPS).count
    assert p["subtype"] == pytest.approx(stats.chi2_contingency(counts).pvalue, abs=0)
    assert p["age"] == pytest.approx(stats.kruskal(*columns["age"].reshape(3, 40), nan_policy="omit").pvalue)
    assert p["constant"] is None
    cells = cross_tables(columns, GROUPS, ["1", "2", "3"])
    assert cells.filter(column="subtype")["patients"].to_list() == counts.T.ravel().tolist()
    assert cells.filter(column="age")["median"][0] == np.nanmedian(columns["age"][:40])


def test_one_patient_in_a_tiny_cluster_is_no_finding():
    groups, first = np.repeat(["1", "2", "3"], [2, 59, 59]), np.arange(120) == 0
    columns = {"rare": np.where(first, "yes", "no"), "dose": 2.5 * first}
    assert stats.chi2_contingency(stats.contingency.crosstab(columns["rare"], groups).count).pvalue < 1e-9
    assert associations(columns, groups)["p"].to_numpy() == pytest.approx(2 / 120, abs=0.005)
    truth = SurvivalTimes(np.arange(1.0, 121), 1.0 * (np.arange(120) % 10 == 0))
    assert survival_test(truth, groups)["p"] > 0.005  # the asymptotic test gives far less


def test_a_tiny_cluster_does_not_blunt_a_strong_association():
    groups = np.repeat(["1", "2", "3"], [2, 59, 59])
    assert associations({"same": groups, "order": np.arange(120.0)}, groups)["p"].max() < 1e-15
    assert survival_test(SurvivalTimes(np.arange(1.0, 121), np.ones(120)), groups)["p"] < 1e-15


def test_noise_is_associated_at_no_more_than_the_stated_rate():
    rng = np.random.default_rng(1)
    groups = np.repeat(["1", "2", "3", "4"], [30, 20, 7, 3])
    columns = {f"c{n}": rng.choice(list("abcd"), 60, p=[0.7, 0.2, 0.07, 0.03]) for n in range(80)}
    columns |= {f"n{n}": rng.exponential(size=60) * (rng.random(60) < 0.3) for n in range(80)}
    table = associations(columns, groups)
    assert (table["p"] < 0.05).mean() < 0.09 and not (table["fdr"] < 0.05).any()


def test_which_columns_are_usable():
    rng, n = np.random.default_rng(2), 60
    numbers, codes = rng.integers(20, 900, n), rng.integers(1, 4, n)
    usable = {"age": numbers, "grade": codes, "site_id": codes, "stage": rng.choice(["I", "II", "NA"], n)}
    usable |= {"er_status": rng.choice(["+", "-"], n), "smoking years": numbers}
    others = {"sample": [f"S{n}" for n in range(n)], "aliquot": [f"A{n}" for n in range(n)], "record_id": numbers}
    others |= {"fold": codes, "cvFold2": codes, "paper_split": codes, "set": rng.choice(["train", "test"], n)}
    others |= {"seen": rng.choice(["2015-03-12", "2016-01-02"], n), "surgery_date": numbers + 40000, "mine": codes}
    others |= {"OS.time": numbers, "OS": codes % 2, "PFS_MONTHS": numbers, "days_to_death": numbers}
    others |= {"vital_status": codes % 2, "days_to_last_followup": numbers, "comments": rng.choice(["ok", "redo"], n)}
    others |= {"report": [f"mass of {size} mm" for size in range(n)], "same": ["x"] * n}
    clinical = ClinicalTable("clinical", pl.DataFrame(others | usable).cast(pl.String))
    found = usable_annotations(Cohort(others["sample"], clinical, {}), ["MINE"])
    assert list(found) == list(usable)
    assert found["age"].dtype == float and set(found["grade"]) == {"1", "2", "3"}


def reproduced(x, centres):
    clusters = np.linalg.norm(x[:, None] - centres, axis=2).argmin(axis=1).astype(str)
    results = reproducing.reproducibility(x, clusters, list(map(str, range(len(centres)))))
    return [result["reproduced"] for result in results.values()]


def test_clusters_are_reproduced_only_where_they_are(monkeypatch):
    monkeypatch.setattr(reproducing, "NULL_COHORTS", 99)
    rng = np.random.default_rng(3)
    centres = 6 * np.eye(10)[:4]
    assert reproduced(centres[np.arange(120) % 3] + rng.normal(size=(120, 10)), centres) == [True, True, True, False]
    long_cloud, across = np.r_[6, 2, np.ones(8)], np.outer([-3, 3], np.eye(10)[0])
    claims = [any(reproduced(rng.normal(size=(100, 10)), centres / 4)) for _ in range(15)]
    claims += [any(reproduced(rng.normal(size=(100, 10)) * long_cloud, across)) for _ in range(15)]
    assert sum(claims) <= 3
