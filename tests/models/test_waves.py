"""The search of one part: its waves, what it learns from them, and the candidates that it drops."""

import logging
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omistrata.models.heads.search import Candidate, EncodedTrainingSet, Trial, best, try_head
from omistrata.models.heads.waves import PartSearch, cutoffs
from omistrata.storage.serialisation import from_bytes, to_bytes
from omistrata.tasks.classification import ClassLabels
from omistrata.tune_spaces.heads import CnnSpace, SvmSpace
from omistrata.tune_spaces.ranges import Range

WIDE = SvmSpace(C={"low": 1e-6, "high": 1e6, "log": True})


def encoded_set(count=90):
    """Two classes that the first column separates, in three inner folds."""
    random = np.random.default_rng(0)
    labels, inner = np.arange(count) % 2, np.arange(count) % 3
    x = (random.normal(size=(count, 8)) + np.outer(3 * labels - 1.5, np.arange(8) == 0)).astype(np.float32)
    folds = [(np.flatnonzero(inner != fold), np.flatnonzero(inner == fold)) for fold in range(3)]
    return EncodedTrainingSet(x, [4, 4], ClassLabels(labels, ["a", "b"]), folds, [np.zeros((count, 2))] * 3, 0)


def distance_from(optimum):
    return lambda candidate: Trial("svm", candidate.settings, abs(math.log10(candidate.settings["C"] / optimum)))


@given(
    budget=st.integers(1, 45),
    filters=st.sampled_from([[8], [4, 8, 16], {"low": 2, "high": 12}, {"low": 1, "high": 40, "log": True}]),
    dropout=st.sampled_from([[0.3, 0.1], {"low": 0, "high": 0.5}, {"low": 0.01, "high": 0.2, "log": True}]),
    seed=st.integers(0, 2**31 - 1),
)
def test_a_search_spends_its_budget_on_different_settings_of_its_space(budget, filters, dropout, seed):
    space = CnnSpace(widths=[[8], [8, 4]], filters=filters, dropout=dropout)
    search, trials, random = PartSearch("cnn", space, budget), [], np.random.default_rng(seed)
    for wave, count in enumerate(search.waves):
        candidates = search.propose(wave, trials, seed)
        assert len(candidates) == count
        assert from_bytes(to_bytes(candidates)) == search.propose(wave, from_bytes(to_bytes(trials)), seed)
        for candidate in candidates:
            losses = random.random(2).tolist()
            dropped = bool(candidate.cutoffs) and losses[0] > candidate.cutoffs[0]
            losses = losses[:1] if dropped else losses
            trials.append(Trial("cnn", candidate.settings, losses[-1], losses=losses, dropped=dropped))
    assert len({repr(trial.settings) for trial in trials}) == len(trials) == min(budget, space.size)
    for name, values in space:
        for value in (trial.settings[name] for trial in trials):
            if isinstance(values, Range):
                assert values.low <= value <= values.high and type(value) is type(values.low)
            else:
                assert value in values


@pytest.mark.parametrize("optimum", [1e-4, 1e4])
def test_later_waves_gather_where_the_loss_is_low(optimum):
    trials = PartSearch("svm", WIDE, 40).run(distance_from(optimum), 0)
    assert np.median([trial.loss for trial in trials[20:]]) < 1.5  # random draws give 4


def test_the_seed_changes_the_candidates_and_other_parts_do_not():
    search = PartSearch("svm", WIDE, 20)
    earlier = [distance_from(1)(candidate) for candidate in search.propose(0, [], 0)]
    assert search.propose(1, earlier, 0) == search.propose(1, [Trial("knn", {"neighbours": 3}, 0), *earlier], 0)
    assert search.propose(1, earlier, 0) != search.propose(1, earlier, 1)


def test_optuna_is_silent_and_keeps_its_verbosity(caplog):
    import optuna

    logger = logging.getLogger("optuna")
    logger.addHandler(caplog.handler)
    try:
        PartSearch("svm", WIDE, 17).run(distance_from(1), 0)
        assert not caplog.records
        optuna.create_study()
        assert caplog.records
    finally:
        logger.removeHandler(caplog.handler)


def test_a_hopeless_candidate_is_dropped_and_a_good_one_is_not():
    encoded = encoded_set()
    earlier = [try_head(encoded, Candidate("knn", {"neighbours": count})) for count in (1, 2)]
    good, hopeless = (Candidate("knn", {"neighbours": count}, cutoffs(earlier)) for count in (15, 60))
    reported = []
    dropped = try_head(encoded, hopeless, report=reported.append)
    assert dropped.dropped and reported == dropped.losses == [dropped.loss]
    kept = try_head(encoded, good)
    assert not kept.dropped and kept.losses == try_head(encoded, replace(good, cutoffs=[])).losses


def test_a_dropped_trial_is_never_the_best():
    finished = Trial("knn", {}, 0.9)
    assert best([Trial("knn", {}, 0.1, dropped=True), finished], "knn") is finished


def test_cutoffs_spare_the_last_fold_and_a_slow_starter_like_the_best():
    def trials(*all_losses):
        return [Trial("knn", {}, losses[-1], losses=losses, dropped=len(losses) < 3) for losses in all_losses]

    assert cutoffs(trials([1, 1, 1], [2, 3, 3], [3, 5, 5], [8], [9])) == [2, 3]
    assert cutoffs(trials([1, 1, 1], [2, 3, 3], [3, 5, 0], [8], [9])) == [3, 5]
