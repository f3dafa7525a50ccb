"""Conformal thresholds keep their promise on new patients."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from omistrata.models.conformal import class_thresholds, half_width
from omistrata.models.outcome import softmax


@given(st.integers(30, 200), st.floats(0.5, 0.95))
def test_an_interval_covers_a_patient_left_out(count, coverage):
    errors = np.random.default_rng(count).standard_t(3, count)
    covered = np.mean([abs(errors[row]) <= half_width(np.delete(errors, row), coverage) for row in range(count)])
    assert coverage - 1e-9 <= covered <= coverage + 1 / count + 1e-9


def test_rare_and_common_classes_are_covered():
    random = np.random.default_rng(0)
    logits = random.normal(size=(40_000, 3)) + np.array([0, 0, -3])
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    proba = softmax(logits)
    in_set = proba[20_000:] >= class_thresholds(proba[:20_000], labels[:20_000], 0.9)
    *common, rare = (in_set[labels[20_000:] == label, label].mean() for label in range(3))
    assert abs(rare - 0.9) < 0.03
    assert 0.89 < min(common) <= max(common) < 0.95  # a likely class is always in the set, which adds a little
