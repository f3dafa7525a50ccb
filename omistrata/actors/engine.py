"""An engine decides where work runs, and nothing else."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.actors.graph import Call, Job, Kind, evaluate
from omistrata.actors.monitor import Listener, RunningJob, running
from omistrata.models.hardware import CPU, Hardware
from omistrata.storage import serialisation
from omistrata.storage.cache import CacheEntry


class ResultLostError(Exception):
    """A result that was thought to be there is damaged or gone, and must be computed again."""


@dataclass(frozen=True)
class Work:
    """A job as a worker gets it: its call is detached, and refers to no other job.

    Of the replicas that do a job together, only one `writes`.
    """

    name: str
    call: Call[Any]
    stored: bool = False
    entry: CacheEntry | None = None
    writes: bool = True

    def run(
        self,
        input_at: Callable[[int], Any],
        blocks: Iterable[np.ndarray] | None = None,
        listener: Listener | None = None,
    ) -> Any:
        """Make the call, and store its result. An error gets a note that names the job.

        A stored result comes back through its bytes, so that a fresh one is like one from the cache. A job that runs
        twice gives its first result, on which others may have been built.

        Parameters
        ----------
        input_at : callable
            Gives the value of each `Input`, from its position.
        blocks : iterable of ndarray, optional
            What a partition reads.
        listener : callable, optional
            Is given the figures that the job reports.
        """
        if self.entry and (earlier := self.entry.read()):
            return serialisation.from_bytes(earlier)
        try:
            with running(RunningJob(self.entry, listener, self.writes)):
                arguments = evaluate(self.call.arguments, input_at)
                result = self.call.function(*arguments, *([] if blocks is None else [blocks]))
        except Exception as error:
            error.add_note(f"while working on {self.name}")
            raise
        if not self.stored:
            return result
        data = serialisation.to_bytes(result)
        if self.entry and self.writes:
            self.entry.write(data)
        return serialisation.from_bytes(data)


def load(entry: CacheEntry) -> Any:
    """The result in a cache entry. A damaged entry is removed, and raises ResultLostError."""
    if data := entry.read():
        return serialisation.from_bytes(data)
    entry.remove()
    raise ResultLostError(f"{entry.uri} is damaged or missing")


@dataclass(frozen=True)
class Order:
    """A job whose inputs are there.

    Attributes
    ----------
    job : Job
    work : Work
    settings : object
        The job's `settings`, detached like its call.
    handles : list
        The engine's handle on each input.
    """

    job: Job[Any]
    work: Work
    settings: Any
    handles: list[Any]


class Engine(ABC):
    """Runs jobs, and holds each result under a handle until that is dropped.

    Attributes
    ----------
    name : str
    hardware : Hardware
        Of the passes and the encoders.
    is_distributed : bool
        Whether results lie with the workers. If not, they take this process's memory.
    """

    name: str
    hardware: Hardware = CPU
    is_distributed = False

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many jobs can run at once."""

    @abstractmethod
    def admits(self, kind: Kind, running: Counter[Kind]) -> bool:
        """Whether to start one more job of this kind beside those that are `running`."""

    @abstractmethod
    def start(self, orders: list[Order]) -> list[Future[Any]]:
        """Start some jobs. Each future gives the handle on a result; a partition's gives one for each item."""

    @abstractmethod
    def stop(self, futures: list[Future[Any]]) -> None:
        """Give up these unfinished jobs."""

    def expect(self, jobs: list[Job[Any]]) -> None:  # noqa: B027 - only an engine that sizes groups of workers cares
        """Hear of all the jobs of a computation, before the first starts."""

    def fetch(self, handle: Any) -> Any:
        """The result behind a handle."""
        return handle

    def hold(self, result: Any) -> Any:
        """A handle on a result of this process."""
        return result

    def can_read(self, uris: list[str]) -> bool:
        """Whether every worker sees these files as this process does."""
        return True
