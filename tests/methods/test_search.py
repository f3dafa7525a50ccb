"""Each method's waves, candidates and reports."""

import subprocess
import sys
from collections import Counter

import pytest

from omistrata.study.task import as_method
from omistrata.tasks import TASK_TYPES
from omistrata.tasks.task_type import TaskParams
from tests.conftest import ROOT
from tests.models.test_waves import encoded_set

PARAMS = TaskParams(TASK_TYPES["classification"], None, 0.9, (), "likeliest")
C_RANGE = {"svm": {"C": {"low": 0.1, "high": 100, "log": True}}}
SMALL_SEARCH = """
import sys
from tests.methods.test_search import C_RANGE, first_wave
print(len(first_wave(method="caem-gbdt", head="svm", trials=16, search=C_RANGE)), "optuna" in sys.modules)
"""


def first_wave(**options):
    return as_method(options).propose(PARAMS, 0, [], 0)


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"method": "auto"}, {}),
        ({"method": "caem-gbdt"}, {"gbdt": 5}),
        ({"method": "caem-gbdt", "trials": 16}, {"gbdt": 16}),
        ({"method": "caem-gbdt", "head": "svm", "trials": 2}, {"svm": 2}),
        ({"method": "caem-gbdt", "head": "svm", "trials": 40}, {"svm": 5}),
        ({"method": "ae-tensor"}, {"factors": 10}),
        ({"method": "ae-tensor", "trials": 3}, {"factors": 3}),
        ({"method": "ae-tensor", "trials": 3, "head": "gbdt"}, {"factors": 10}),
        ({"method": "ae-tensor", "encoder": "mofa"}, {"factors": 1}),
        ({"method": "ae-tensor", "search": {"factors": {"rank": {"low": 2, "high": 30}}}}, {"factors": 5}),
        ({"method": "stacking"}, {"knn": 3, "forest": 1, "svm": 5, "cnn": 2, "dense": 2}),
        ({"method": "stacking", "trials": 1}, {"knn": 3, "forest": 1, "svm": 5, "cnn": 1, "dense": 1}),
        ({"method": "stacking", "search": C_RANGE}, {"knn": 3, "forest": 1, "svm": 2, "cnn": 2, "dense": 2}),
    ],
)
def test_a_small_search_is_one_wave_that_drops_nothing(options, counts):
    candidates = first_wave(**options)
    assert Counter(candidate.part for candidate in candidates) == counts
    assert as_method(options).waves(PARAMS) == ([len(candidates)] if counts else [])
    assert not any(candidate.cutoffs for candidate in candidates)


def test_a_small_search_does_not_import_optuna():
    done = subprocess.run([sys.executable, "-c", SMALL_SEARCH], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == ["16", "False"], done.stderr


@pytest.mark.parametrize(
    ("options", "waves"),
    [
        ({"method": "stacking", "members": ["knn", "svm"], "search": C_RANGE}, [7, 4, 4, 4, 1]),
        ({"method": "caem-gbdt", "search": {"gbdt": {"rounds": 5}}}, [4, 4, 4, 4, 1]),
        (
            {
                "method": "ae-tensor",
                "search": {
                    "factors": {"rank": {"low": 1, "high": 3}, "penalty": {"low": 0, "high": 0.1}},
                    "linear": {"penalty": {"low": 0.1, "high": 1}},
                },
            },
            [4, 4, 4, 4, 1],
        ),
    ],
    ids=["stacking", "caem-gbdt", "ae-tensor"],
)
def test_trials_carry_their_settings_and_report_their_loss(options, waves):
    method, encoded, trials = as_method(options | {"trials": 17}), encoded_set(), []
    assert method.waves(PARAMS) == waves
    for wave, count in enumerate(waves[:2]):
        candidates = method.propose(PARAMS, wave, trials, 0)
        assert len(candidates) == count
        for candidate in candidates:
            reported = []
            own, *others = method.trial(encoded, candidate, PARAMS, reported.append)
            assert (own.part, own.settings, own.loss) == (candidate.part, candidate.settings, reported[-1])
            assert (len(reported) < 3) == own.dropped
            trials += [own, *others]
