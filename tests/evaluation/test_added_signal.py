"""The test of whether predictions add to the covariates."""

import numpy as np
import pytest

from omistrata.evaluation.added_signal import LEVEL, added_signal_p
from omistrata.tasks import TASK_TYPES
from omistrata.tasks.classification import ClassLabels
from omistrata.tasks.regression import ContinuousTarget
from omistrata.tasks.survival import SurvivalTimes


def follow(random, log_hazard):
    time, seen = random.exponential(np.exp(-log_hazard)), random.exponential(3, len(log_hazard))
    return SurvivalTimes(np.minimum(time, seen), 1.0 * (time <= seen))


@pytest.mark.parametrize("kind", ["classification", "regression", "survival"])
def test_the_score_test_holds_its_level_under_cross_validation(kind):
    """The features reflect age, whose effect is curved, and each patient has two like samples."""
    random, groups = np.random.default_rng(0), np.arange(160) // 2
    folds, claimed = groups % 4, []
    residuals = TASK_TYPES[kind].residuals
    for _ in range(150):
        age = random.normal(size=80)
        effect, x = age + 0.5 * age**2, (random.normal(size=(80, 40)) + age[:, None])[groups]
        if kind == "survival":
            truth = follow(random, effect).take(groups)
            target = -np.log(truth.time)
        else:
            target = (effect + random.logistic(size=80))[groups]
            truth = ContinuousTarget(target) if kind == "regression" else ClassLabels(1 * (target > 0.5), ["a", "b"])
        signal = np.zeros(160)
        for fold in range(4):
            train = folds != fold
            signal[~train] = x[~train] @ x[train].T @ (target[train] - target[train].mean())
        signals = np.c_[-signal, signal] if kind == "classification" else signal[:, None]
        claimed.append(
            [
                added_signal_p(truth, residuals, signals, given, folds, groups) < LEVEL
                for given in ({"age": age[groups]}, {})
            ]
        )
    adjusted, unadjusted = np.mean(claimed, axis=0)
    assert adjusted <= 0.05 and unadjusted > 0.3
