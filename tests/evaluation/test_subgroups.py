import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score

from omistrata.cohort.labels import Labels
from omistrata.evaluation.predictions import HeldOut
from omistrata.evaluation.splits import Split
from omistrata.evaluation.task_results import ScoredCohort, evaluate_task
from omistrata.tasks import TASK_TYPES
from omistrata.tasks.regression import ContinuousTarget


def test_each_cohort_is_scored_on_its_own_patients():
    random, rows = np.random.default_rng(0), np.arange(100)
    names = np.repeat(["good", "poor", "lone", ""], [50, 40, 1, 9])
    truth = random.normal(size=100)
    predicted = np.where(names == "good", truth, 0) + random.normal(0, 0.3, 100)
    split = Split(1, 1, rows[:0], rows)
    auto, guess = ({split: HeldOut(rows, {"predicted": values})} for values in (predicted, np.zeros(100)))
    labels, subgroups = Labels(ContinuousTarget(truth), rows >= 0), {"cohort": names, "site": np.full(100, "one")}
    cohort = ScoredCohort(TASK_TYPES["regression"], list(map(str, rows)), labels, {}, rows, 0, subgroups=subgroups)

    results = evaluate_task(cohort, {"auto": auto}, {"baseline": guess, "no omics": guess})

    scores = results.metrics["methods"]["auto"]["subgroups"]
    assert list(scores) == ["cohort"] and list(scores["cohort"]) == ["good", "lone", "poor"]
    for name in ("good", "poor"):
        r2 = scores["cohort"][name]["r2"]
        assert r2["low"] < r2["value"] == pytest.approx(r2_score(truth[names == name], predicted[names == name]))
    assert scores["cohort"]["lone"]["r2"]["value"] is None
    assert set(pl.concat(results.tables["subgroups"])["method"]) == {"auto", "baseline", "no omics"}
