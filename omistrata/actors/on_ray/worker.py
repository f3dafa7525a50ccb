"""What happens on a Ray worker, whichever of Ray's libraries has started it."""

import os
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import ray

from omistrata.actors.engine import Work, load
from omistrata.actors.monitor import Listener
from omistrata.storage.cache import CacheEntry
from omistrata.threads import cores, limit_openmp, one_core_each

ONE_CORE = {"LOKY_MAX_CPU_COUNT": "1", "POLARS_MAX_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Handle:
    """Where a result lies. The driver holds this, and not the result.

    Attributes
    ----------
    place : ObjectRef or CacheEntry
    size : int
        In bytes.
    row : int, optional
        For an item of a partition, its row in the block of Ray Data that `place` refers to.
    """

    place: Any
    size: int
    row: int | None = None

    def fetch(self) -> Any:
        """The result."""
        if isinstance(self.place, CacheEntry):
            return load(self.place)
        value = ray.get(self.place)
        if self.row is None:
            return value
        item = pickle.loads(value["item"][self.row].as_buffer())
        if isinstance(item, Failure):
            raise item.error
        return item


@dataclass(frozen=True)
class Failure:
    """An error as a value, so that Ray's libraries neither retry it nor wrap it."""

    error: Exception


@dataclass
class Receipt:
    """What the driver hears of a finished job: the bytes of its result, and the warnings that it gave."""

    size: int = 0
    warnings: list[str] = field(default_factory=list)


@cache
def keep_to_one_core() -> None:
    """Limit this process's libraries, those to be loaded included, for good. Ray gives a worker to one job only."""
    os.environ.update(ONE_CORE)
    cores.cache_clear()
    one_core_each()


@contextmanager
def working() -> Iterator[Receipt]:
    """Run the block on one core, and note our own warnings, which would be lost in the worker's log."""
    keep_to_one_core()
    limit_openmp()
    receipt = Receipt()
    with warnings.catch_warnings(record=True) as caught:
        yield receipt
    ours = [warning for warning in caught if f"{os.sep}omistrata{os.sep}" in warning.filename]
    receipt.warnings += [str(warning.message) for warning in ours if warning.category is UserWarning]


def run(work: Work, handles: list[Handle], *_: Any, listener: Listener | None = None) -> tuple[Any, Receipt]:
    """Do a job. Further arguments are its inputs again, so that Ray brings them here before it takes a core."""
    with working() as receipt:
        result = work.run(inputs_from(handles), listener=listener)
    buffers: list[pickle.PickleBuffer] = []
    receipt.size = len(ray.cloudpickle.dumps(result, buffer_callback=buffers.append))
    receipt.size += sum(buffer.raw().nbytes for buffer in buffers)
    return result, receipt


def inputs_from(handles: list[Handle]) -> Callable[[int], Any]:
    """The function that gives a job each of its inputs."""
    return lambda position: handles[position].fetch()
