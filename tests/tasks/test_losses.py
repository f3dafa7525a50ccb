"""Each outcome's gradient is that of its loss."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from omistrata.tasks.classification import ClassLabels
from omistrata.tasks.regression import ContinuousTarget
from omistrata.tasks.survival import SurvivalTimes

PATIENTS = np.arange(12)
OUTCOMES = [
    ClassLabels(PATIENTS % 3, ["a", "b", "c"]),
    ContinuousTarget(np.sin(PATIENTS)),
    SurvivalTimes(1.0 * (PATIENTS % 4), 1.0 * (PATIENTS % 3 > 0)),
]


@pytest.mark.parametrize("outcome", OUTCOMES, ids=lambda outcome: type(outcome).__name__)
def test_the_gradient_matches_finite_differences(outcome):
    scores = np.random.default_rng(0).normal(size=(12, outcome.outputs))
    numeric = approx_fprime(scores.ravel(), lambda flat: outcome.loss(flat.reshape(scores.shape))[0])
    assert outcome.loss(scores)[1].ravel() == pytest.approx(numeric, abs=1e-5)
