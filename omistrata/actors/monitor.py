"""What a job can do while it runs: report its loss to Ray Train or Ray Tune, and keep checkpoints."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from omistrata.storage import serialisation
from omistrata.storage.cache import CacheEntry

CHECKPOINT_SECONDS = 60  # of training between checkpoints, so that a short fit writes none

Listener = Callable[[dict[str, float]], None]


@dataclass(frozen=True)
class RunningJob:
    """The job that a thread is doing.

    Attributes
    ----------
    entry : CacheEntry or None
        Where its result goes.
    listener : callable or None
        Is given what it reports.
    writes : bool
        False in all but one of the replicas that do a job together.
    """

    entry: CacheEntry | None = None
    listener: Listener | None = None
    writes: bool = True


_running: ContextVar[RunningJob | None] = ContextVar("running", default=None)


@contextmanager
def running(job: RunningJob) -> Iterator[None]:
    """Make this the thread's job for the block."""
    token = _running.set(job)
    try:
        yield
    finally:
        _running.reset(token)


def report(loss: float, **others: float) -> None:
    """Tell the running job's latest loss, and any other figures, to whoever listens.

    Examples
    --------
    >>> with running(RunningJob(listener=print)):
    ...     report(0.5, epoch=3)
    {'loss': 0.5, 'epoch': 3}
    """
    if (job := _running.get()) and job.listener:
        job.listener({"loss": loss} | others)


class JobMonitor:
    """Follows the networks that the running job trains. Checkpoints lie in the cache until the run has finished."""

    def __init__(self) -> None:
        self._job = _running.get() or RunningJob()
        self._saved_at = time.monotonic()

    def checkpoint(self, network: str) -> dict[str, Any] | None:
        data = self._job.entry and self._job.entry.beside(network).read()
        return serialisation.from_bytes(data) if data else None

    def after_epoch(self, network: str, curve: list[tuple[float, float]], state: Callable[[], dict[str, Any]]) -> None:
        training_loss, validation_loss = curve[-1]
        report(validation_loss, training_loss=training_loss, epoch=len(curve))
        if self._job.entry and self._job.writes and time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._job.entry.beside(network).write(serialisation.to_bytes(state()))
            self._saved_at = time.monotonic()
