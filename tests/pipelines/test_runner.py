"""Equal work is done once, the cache is used only where it is sound, and sums do not depend on the workers."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omistrata.actors.graph import Call, Job, Partition
from omistrata.actors.local import LocalEngine
from omistrata.pipelines.execution import passes
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.execution.runner import Runner
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.feature_selection import GatherFeatures, MostVariable
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.sample_space import GramMatrix
from omistrata.storage.cache import Cache
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.storage.records import digest

calls = []


def square(number):
    calls.append(number)
    return number**2


def squared(number):
    return Job("fit", "a square", Call(square, number), stored=True)


def compute(wanted, folder):
    calls.clear()
    runner = Runner(LocalEngine(), Cache(str(folder)))
    return runner.compute(wanted), sorted(calls), len(runner.reused)


def test_equal_jobs_run_once_and_later_come_from_the_cache(tmp_path):
    jobs = {"a": squared(2), "b": squared(3), "c": squared(2)}
    assert compute(jobs, tmp_path) == ({"a": 4, "b": 9, "c": 4}, [2, 3], 0)
    assert compute(jobs, tmp_path) == ({"a": 4, "b": 9, "c": 4}, [], 2)


def test_a_damaged_result_is_computed_again_with_all_that_was_built_on_it(tmp_path):
    compute(squared(2), tmp_path)
    (entry,) = (tmp_path / "results").iterdir()
    wanted = [squared(2), squared(squared(2)), squared(5)]
    compute(wanted, tmp_path)
    entry.write_bytes(entry.read_bytes()[:-1])
    assert compute(wanted, tmp_path) == ([4, 16, 25], [2, 4], 1)


def test_a_function_whose_name_says_nothing_cannot_key_the_cache(tmp_path):
    with pytest.raises(TypeError, match="cannot key the cache"):
        compute(Job("fit", "a job", Call(lambda: 1), stored=True), tmp_path)


class ThinBlocks(InMemoryMatrix):
    rows_per_block = 3


class Counting(LocalEngine):
    partitions = 0

    def expect(self, jobs):
        self.partitions = sum(isinstance(job, Partition) for job in jobs)


@given(st.integers(0, 2**32), st.integers(30, 400), st.integers(2, 40))
def test_a_pass_gives_the_same_bits_for_any_number_of_workers(seed, n_features, workers):
    values = np.random.default_rng(seed).normal(size=(n_features, 12)).astype(np.float32)
    omics = ThinBlocks(list("abcdefghijkl"), list(map(str, range(n_features))), values)
    views = [
        SplitView(omics, np.arange(12), training, Normalisation("continuous", "none", "feature"))
        for training in (8, 12)
    ]
    aggregators = [GramMatrix(), MostVariable(5), GatherFeatures(np.arange(0, n_features, 7))]
    wanted = [Aggregate("test", view, aggregator) for view in views for aggregator in aggregators]
    engines = [Counting(1), Counting(workers), Counting(200)]
    with patch.object(passes, "FEWEST_FEATURES", 1):
        assert len({digest(Runner(engine).compute(wanted)) for engine in engines}) == 1
    assert engines[0].partitions < engines[2].partitions == len(omics.blocks)
