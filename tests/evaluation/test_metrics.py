"""Weighted scores against scikit-learn and lifelines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines.utils import concordance_index
from sklearn import metrics as reference

from omistrata.evaluation import metrics
from omistrata.tasks.survival import SurvivalTimes

seeds = st.integers(0, 10**6)


@given(seeds)
def test_weighted_scores_match_those_of_the_resampled_patients(seed):
    random = np.random.default_rng(seed)
    labels, proba = np.arange(90) % 3, random.dirichlet([1, 1, 1], 30)[random.integers(30, size=90)]
    weights = metrics.bootstrap_weights(np.arange(90) // 2, seed)[:2]
    given = weights, labels, proba, proba.argmax(axis=1)
    ours = metrics.classification(*given, metrics.by_class(*given))
    rows = np.repeat(np.arange(90), weights[1].astype(int))
    y, p = labels[rows], proba[rows]
    theirs = {
        "accuracy": reference.accuracy_score(y, p.argmax(1)),
        "balanced_accuracy": reference.balanced_accuracy_score(y, p.argmax(1)),
        "macro_f1": reference.f1_score(y, p.argmax(1), average="macro"),
        "weighted_f1": reference.f1_score(y, p.argmax(1), average="weighted"),
        "auc": reference.roc_auc_score(y, p, multi_class="ovr"),
        "brier": reference.brier_score_loss(y, p),
        "log_loss": reference.log_loss(y, p),
    }
    assert {name: ours[name][1] for name in theirs} == pytest.approx(theirs)
    truth, risk = SurvivalTimes(random.integers(1, 30, 90) * 1.0, 1.0 * (random.random(90) < 0.6)), proba[:, 0]
    expected = concordance_index(truth.time[rows], -risk[rows], truth.event[rows])
    assert metrics.concordance(weights, truth, risk, np.zeros(90))[1] == pytest.approx(expected)
