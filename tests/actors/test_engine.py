"""The scheduler, on the in-process engine."""

import gc
import threading
import weakref

import numpy as np
import pytest
import threadpoolctl

from omistrata.actors.graph import Call, Job
from omistrata.actors.local import LocalEngine
from omistrata.actors.scheduler import run_jobs
from omistrata.lazy import lazy_import
from omistrata.progress import Progress


def job(function, *arguments, stage="work"):
    return Job(stage, f"a call of {function.__name__}", Call(function, *arguments))


def test_a_fold_does_not_wait_for_another():
    """The slow fold's first job ends only once the quick fold's last has run."""
    quick_is_done = threading.Event()
    slow = job(str, job(quick_is_done.wait, 20))
    quick = job(lambda _: quick_is_done.set(), job(abs, job(int, "-1")))
    assert run_jobs([slow, quick], LocalEngine(2), Progress()) == ["True", None]


def test_a_result_is_dropped_once_its_users_have_it():
    made, most_alive = [], []

    def make(_):
        most_alive.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(array := np.ones(3)))
        return array

    gc.disable()
    try:
        assert run_jobs([job(np.sum, job(make, n)) for n in range(20)], LocalEngine(1), Progress()) == [3] * 20
    finally:
        gc.enable()
    assert max(most_alive) <= 1


def test_an_error_keeps_its_type_and_names_the_job():
    with pytest.raises(ZeroDivisionError) as raised:
        run_jobs([job(str, job(divmod, 1, 0))], LocalEngine(2), Progress())
    assert raised.value.__notes__ == ["while working on a call of divmod"]


def test_each_stage_is_timed_once_though_they_overlap():
    progress = Progress()
    run_jobs([job(str, job(abs, n, stage="first"), stage="second") for n in range(5)], LocalEngine(2), progress)
    assert list(progress.seconds) == ["first", "second"] and min(progress.seconds.values()) > 0


def test_openmp_keeps_to_one_core_in_every_worker_thread():
    def threads():
        lazy_import("sklearn.manifold").TSNE  # noqa: B018
        return {one["num_threads"] for one in threadpoolctl.threadpool_info() if one["user_api"] == "openmp"}

    assert run_jobs([job(threads), job(threads)], LocalEngine(2), Progress()) == [{1}, {1}]
