"""Work on threads, with results in a fixed order and a bound on how many are held."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


@cache
def cores() -> int:
    """The number of cores that this process may use, within a container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int, ahead: int = 1
) -> Iterator[Result]:
    """Like `map`. At most `workers + ahead` items are taken before their results are."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= workers + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def one_core_each() -> threadpool_limits:
    """Keep each matrix product to one thread, so that sums have one order on any engine and any machine size."""
    import scipy.linalg  # noqa: F401 - it brings a BLAS of its own, which must be loaded to be limited

    return threadpool_limits(1)


def limit_openmp() -> None:
    """Keep this thread's OpenMP to one core from now on. Unlike that of BLAS, the limit holds for one thread only."""
    if getattr(_thread, "n_modules", None) != len(sys.modules):  # looking for the libraries takes milliseconds
        _thread.n_modules = len(sys.modules)
        threadpool_limits(1, user_api="openmp")


def renew_openmp_limit() -> None:
    """In a thread that has called `limit_openmp`, limit the libraries that were loaded since."""
    if hasattr(_thread, "n_modules"):
        limit_openmp()
