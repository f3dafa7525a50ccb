"""Work on threads, with results in a fixed order and a bound on how many are held."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import threadpool_limits

from omistrata.lazy import lazy_import

joblib = lazy_import("joblib")

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def cores() -> int:
    """The number of cores that this process may use, within a container's CPU quota."""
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
