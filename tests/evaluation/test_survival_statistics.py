import numpy as np
import pytest
from scipy import stats

from omistrata.evaluation.survival import statistics
from omistrata.models.clustering.hierarchical import ClusteringConfig, fit_clusters
from omistrata.tasks.survival import SurvivalTimes


def cohort(random, count, hazard=1.0):
    time, seen = random.exponential(1 / hazard, count), random.exponential(2, count)
    return SurvivalTimes(np.minimum(time, seen), 1.0 * (time <= seen))


def censored(truth):
    return stats.CensoredData.right_censored(truth.time, truth.event == 0)


def test_curves_and_tests_match_scipy():
    groups = np.repeat(["low", "high"], 150)
    truth = cohort(np.random.default_rng(0), 300, np.where(groups == "high", 2, 1))
    low, high = (censored(truth.take(groups == name)) for name in ("low", "high"))
    assert statistics.log_rank(truth, groups)[1] == pytest.approx(stats.logrank(low, high).pvalue)
    curve = [row for row in statistics.kaplan_meier(truth, groups) if row["group"] == "low"]
    assert [row["survival"] for row in curve] == pytest.approx(
        stats.ecdf(low).sf.evaluate([row["time"] for row in curve])
    )
    (row,) = statistics.cox(truth, {"group": {"high": 1.0 * (groups == "high")}}, np.zeros(300), (), check=True)
    assert row["low"] < 2 < row["high"] and row["proportional_hazards_p"] > 0.05


def test_under_cross_validation_the_reported_p_holds_its_level_and_the_pooled_one_does_not():
    random, folds = np.random.default_rng(0), np.arange(150) % 3
    x, reported, pooled = random.normal(size=(150, 1)), [], []
    for _ in range(200):
        truth, groups = cohort(random, 150), np.empty(150, "U6")
        for fold in range(3):
            fitted = fit_clusters(x[folds != fold], ClusteringConfig(2), truth.take(folds != fold))
            groups[folds == fold] = fitted.name(x[folds == fold])
        reported.append(statistics.log_rank_by_fold(truth, groups, folds))
        pooled.append(statistics.log_rank(truth, groups)[1])
    assert 0.02 <= np.mean(np.array(reported) < 0.05) <= 0.09 < np.mean(np.array(pooled) < 0.05)


def test_groups_are_named_by_training_hazard():
    random = np.random.default_rng(0)
    level = np.repeat([1, 0, 2], 60)
    x = np.eye(3)[level] * 8 + random.normal(size=(180, 3))
    fitted = fit_clusters(x, ClusteringConfig(3, "euclidean"), cohort(random, 180, 4.0**level))
    assert fitted.name(np.eye(3) * 8).tolist() == ["low", "medium", "high"]
