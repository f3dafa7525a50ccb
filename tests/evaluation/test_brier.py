"""The survival Brier score against Graf et al.'s estimator, written out one patient at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omistrata.evaluation.metrics import survival_brier
from omistrata.tasks.survival import SurvivalTimes


def uncensored(time, event, censoring_times):
    """The Kaplan-Meier probability of passing these times uncensored. At one time, events come before censoring."""
    probability = 1.0
    for moment in set(censoring_times):
        censored = np.sum((time == moment) & ~event)
        probability *= 1 - censored / (np.sum(time > moment) + censored)
    return probability


def graf_terms(time, event, alive, horizon):
    censored_at, terms = time[~event], []
    for end, died, predicted in zip(time, event, alive):
        if end > horizon:
            terms.append((1 - predicted) ** 2 / uncensored(time, event, censored_at[censored_at <= horizon]))
        elif died:
            terms.append(predicted**2 / uncensored(time, event, censored_at[censored_at < end]))
        else:
            terms.append(0.0)
    return np.array(terms)


@given(st.integers(0, 10**6), st.sampled_from([4, 12, 10**6]), st.sampled_from([0.25, 0.5]))
def test_it_is_grafs_estimator_with_ties_and_censoring(seed, n_times, quantile):
    random = np.random.default_rng(seed)
    time, event, alive = 1.0 * random.integers(n_times, size=60), random.random(60) < 0.6, random.random(60)
    horizon = np.quantile(time, quantile, method="lower")
    weights = np.array([np.ones(60), random.poisson(1, 60)])
    expected = [np.average(graf_terms(time, event, alive, horizon), weights=row) for row in weights]
    assert survival_brier(weights, SurvivalTimes(time, 1.0 * event), alive, horizon) == pytest.approx(expected)


def test_censoring_in_whole_years_leaves_the_score_of_the_uncensored_cohort():
    random = np.random.default_rng(0)
    hazard = random.choice([0.1, 0.5], 50_000)
    death, last_seen = np.ceil(random.exponential(1 / hazard)), np.ceil(random.exponential(3, 50_000))
    truth, alive = SurvivalTimes(np.minimum(death, last_seen), 1.0 * (death <= last_seen)), np.exp(-3 * hazard)
    score = survival_brier(np.ones((1, 50_000)), truth, alive, 3.0)[0]
    assert score == pytest.approx(np.mean((alive - (death > 3)) ** 2), rel=0.02)
