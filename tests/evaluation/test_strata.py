"""Stratified losses, scores and tests, against lifelines or a computation by pairs."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test

from omistrata.cohort.labels import Labels
from omistrata.evaluation import metrics
from omistrata.evaluation.added_signal import added_signal_p
from omistrata.evaluation.permutation import shuffle_within_folds
from omistrata.evaluation.residuals import MartingaleResiduals
from omistrata.evaluation.splits import Split
from omistrata.evaluation.survival import statistics
from omistrata.evaluation.survival.tables import calibration_rows
from omistrata.explain.association import ScoreTest
from omistrata.models.fusion.residual_ranking import residual_ranking
from omistrata.models.linear import fit_ridge
from omistrata.models.training_set import PatientData, TrainingSet
from omistrata.tasks.survival_outcome import SurvivalTimes
from tests.evaluation.test_brier import graf_terms

SEEDS = st.integers(0, 10**6)


def draw(seed, size=90, effect=0.0, step=None):
    """Three strata whose hazards, follow-up and mean `x` all differ. With `step`, times are tied."""
    random = np.random.default_rng(seed)
    level = random.choice(3, size, p=[0.5, 0.3, 0.2])
    own = random.normal(size=size)
    death, seen = random.exponential(np.exp(-level - effect * own)), random.exponential(3 / (1 + level))
    time = np.minimum(death, seen)
    time = np.ceil(time / step) * step if step else time
    return SurvivalTimes(time, 1.0 * (death <= seen), np.array(list("abc"))[level]), own + 2 * level


def pooled(truth):
    return SurvivalTimes(truth.time, truth.event)


@given(SEEDS)
def test_the_loss_is_the_sum_of_the_strata_s_own(seed):
    truth, x = draw(seed, step=0.1)
    loss, gradient = truth.loss(x[:, None])
    parts = {name: pooled(truth.take(truth.stratum == name)).loss(x[truth.stratum == name, None]) for name in "abc"}
    assert loss == pytest.approx(sum(part[0] for part in parts.values()))
    for name, (_, part) in parts.items():
        assert gradient[truth.stratum == name] == pytest.approx(part)


def test_cox_fits_match_lifelines():
    truth, x = draw(0, 300, effect=0.5)
    frame = pd.DataFrame({"time": truth.time, "event": truth.event, "stratum": truth.stratum, "x": x})
    expected = CoxPHFitter().fit(frame, "time", "event", strata="stratum").summary.loc["x"]
    assert fit_ridge(x[:, None], truth, 1e-6, np.zeros(1)).weights[0, 0] == pytest.approx(expected["coef"], abs=1e-3)
    (row,) = statistics.cox(truth, {"x": {"": x}}, np.zeros(300), (), check=False)
    assert [row["hazard_ratio"], row["low"]] == pytest.approx(
        [expected["exp(coef)"], expected["exp(coef) lower 95%"]], rel=1e-3
    )


def test_trees_start_from_the_expected_events_of_each_stratum():
    truth, x = draw(0)
    start = truth.boosting_targets(x[:, None], truth, x[:, None])["init_score"]
    assert np.exp(start) == pytest.approx(truth.loss(x[:, None])[1][:, 0] + truth.event + 1e-4 * np.exp(x))


def test_the_log_rank_test():
    truth, x = draw(0, 200, effect=0.3, step=0.1)
    groups = np.digitize(x, [0, 2])
    expected = multivariate_logrank_test(truth.time, groups, truth.event)
    assert statistics.log_rank(pooled(truth), groups) == pytest.approx((expected.test_statistic, expected.p_value))
    assert statistics.log_rank(truth, truth.stratum) == (0, 1)
    rows = np.tile(np.arange(200), 2)  # a second stratum of the same patients, on another time scale
    twice = SurvivalTimes(np.r_[truth.time, 9 * truth.time], truth.event[rows], np.repeat(["a", "b"], 200))
    assert statistics.log_rank(twice, groups[rows])[0] == pytest.approx(2 * expected.test_statistic)


@given(SEEDS)
def test_scores_count_only_the_pairs_within_a_stratum(seed):
    truth, x = draw(seed, step=0.05)
    risk, horizon = x.round(1), 0.1
    weights = np.array([np.ones(90), np.random.default_rng(seed).poisson(2, 90)])
    time, event, same = truth.time, truth.event > 0, truth.stratum[:, None] == truth.stratum
    agree = (np.sign(risk[:, None] - risk) + 1) / 2
    ipcw, alive = np.zeros(90), np.full(90, 0.5)
    for rows in truth.stratum_rows():
        ipcw[rows] = 4 * graf_terms(time[rows], event[rows], alive[rows], horizon)
    outlived = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    harrell = event[:, None] * outlived * same
    uno = np.outer(ipcw * (time <= horizon), ipcw * (time > horizon)) * same
    found = [
        metrics.concordance(weights, truth, risk, np.zeros(90)),
        metrics.survival_auc(weights, truth, risk, np.zeros(90), horizon),
    ]
    for score, pairs in zip(found, (harrell, uno)):
        assert score == pytest.approx([row @ (pairs * agree) @ row / (row @ pairs @ row) for row in weights])
    assert metrics.survival_brier(weights, truth, alive, horizon) == pytest.approx(metrics.mean(weights, ipcw / 4))


def test_scores_at_the_end_of_follow_up_and_beyond():
    random = np.random.default_rng(0)
    risk = random.normal(size=200)
    death = random.exponential(np.exp(-risk))
    truth, alive, weights = (
        SurvivalTimes(np.minimum(death, 1), 1.0 * (death <= 1)),
        np.exp(-np.exp(risk)),
        np.ones((1, 200)),
    )
    assert metrics.survival_brier(weights, truth, alive, 1.0) == pytest.approx(np.mean((alive - (death > 1)) ** 2))
    assert metrics.survival_auc(weights, truth, risk, np.zeros(200), 1.0) == pytest.approx(
        metrics.auc(weights, death <= 1, risk)
    )
    assert np.isnan(metrics.survival_brier(weights, truth, alive, 2.0))
    assert np.isnan(metrics.survival_auc(weights, truth, risk, np.zeros(200), 2.0))
    assert {row["observed"] for row in calibration_rows(truth, {"2": alive})} == {None}


def test_calibration_tells_true_probabilities_from_wrong_ones():
    random = np.random.default_rng(0)
    hazard = random.lognormal(size=4000)
    death, seen = random.exponential(1 / hazard), random.exponential(2, 4000)
    truth, alive = SurvivalTimes(np.minimum(death, seen), 1.0 * (death <= seen)), np.exp(-0.5 * hazard)
    right, wrong = (pd.DataFrame(calibration_rows(truth, {"0.5": curve})) for curve in (alive, alive**2))
    assert (right["observed"] - right["predicted"]).abs().max() < 0.06
    assert (wrong["observed"] - wrong["predicted"]).max() > 0.2
    lowest = np.argsort(alive)[:400]
    assert right["observed"][0] == pytest.approx(
        KaplanMeierFitter().fit(truth.time[lowest], truth.event[lowest]).predict(0.5)
    )


def test_a_signal_that_only_knows_the_stratum_adds_nothing():
    def rate(effect, outcome=lambda truth: truth):
        drawn = [draw(seed, 150, effect) for seed in range(40)]
        rest = {}, np.zeros(150), np.arange(150)
        return np.mean([added_signal_p(outcome(t), MartingaleResiduals, x[:, None], *rest) < 0.025 for t, x in drawn])

    assert rate(0) <= 0.1 and rate(0, pooled) > 0.9 and rate(0.5) > 0.9


def test_features_are_tested_within_strata():
    truth, x = draw(0, 300, effect=0.4)
    level = np.unique(truth.stratum, return_inverse=True)[1]
    noise = np.random.default_rng(1).normal(size=(400, 300))
    values = np.vstack([x + 20 * level, noise + 5 * level]).astype(np.float32)
    (test,) = ScoreTest.of(np.arange(300), truth, {}, np.arange(300), np.ones((1, 300), bool)).levels
    p = np.exp(test.test(values, np.zeros(401)).log_p[:, 0])
    assert p[0] < 1e-3 and 0.01 < np.mean(p[1:] < 0.05) < 0.08


def test_a_feature_ranks_no_lower_for_also_differing_between_strata():
    truth, x = draw(0, 300, effect=0.5)
    level = np.unique(truth.stratum, return_inverse=True)[1]
    values = np.array([x - 2 * level, x + 5 * level, level])
    z = ((values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)).astype(np.float32)
    training_set = TrainingSet(PatientData(300, {}), truth, np.arange(300) % 2, 0)
    ranking = residual_ranking(training_set, [np.zeros((300, 1))] * 2, np.arange(300), 300, 3)
    plain, shifted, marker = ranking.map(SimpleNamespace(z_training=z, features=np.arange(3))).ranking.scores.T
    assert shifted == pytest.approx(plain, rel=1e-3) and (marker < 1e-3 * plain).all()


def test_permutations_stay_within_strata():
    truth, _ = draw(0)
    rows = np.arange(90)
    splits = [Split(fold, 1, rows[rows % 2 != fold], rows[rows % 2 == fold]) for fold in (0, 1)]
    source = shuffle_within_folds(Labels(truth, rows >= 0), splits, rows, rows, np.random.default_rng(0))
    assert (truth.stratum[source] == truth.stratum).all() and (source % 2 == rows % 2).all()
    assert np.mean(source != rows) > 0.8
