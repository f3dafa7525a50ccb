"""An engine decides where work runs, and nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from omistrata.models.hardware import CPU, Hardware
from omistrata.preprocessing.blocks import Scan
from omistrata.progress import Advance
from omistrata.storage import serialisation
from omistrata.storage.cache import CacheEntry


@dataclass(frozen=True)
class Job:
    """A call whose result is a record. It comes back as bytes, so a fresh result is like a stored one.

    Attributes
    ----------
    name : str
        What it works on, for messages.
    function : callable
    arguments : tuple
    entry : CacheEntry, optional
        Where the worker stores the result.
    """

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    entry: CacheEntry | None = None

    @property
    def replicas(self) -> int:
        """How many workers run it as one: those of its `Hardware`, if it takes any."""
        return next((argument.replicas for argument in self.arguments if isinstance(argument, Hardware)), 1)

    def run(self) -> bytes:
        """Call the function, and store the result. An error gets a note that names the job."""
        try:
            data = serialisation.to_bytes(self.function(*self.arguments))
        except Exception as error:
            error.add_note(f"while working on {self.name}")
            raise
        if self.entry:
            self.entry.write(data)
        return data


class Engine(ABC):
    """Runs jobs and passes over the shards. Its methods call `advance` with each count of finished steps.

    Attributes
    ----------
    name : str
    hardware : Hardware
        Of the passes and the encoders.
    """

    name: str
    hardware: Hardware = CPU

    @abstractmethod
    def partitions(self, scans: list[Scan], partitions: list[tuple[int, range]]) -> Iterable[list[Any]]:
        """The totals of each partition, in order. Each is given as the number of its scan, and its blocks."""

    @abstractmethod
    def map(self, jobs: list[Job], advance: Advance) -> list[bytes]:
        """Run the jobs, and return their results in order."""

    def train(self, jobs: list[Job], advance: Advance) -> list[bytes]:
        """Fit encoders."""
        return self.map(jobs, advance)

    def tune(self, jobs: list[Job], advance: Advance) -> list[bytes]:
        """Score candidates."""
        return self.map(jobs, advance)

    def scan(self, scans: list[Scan], advance: Advance) -> list[list[Any]]:
        """Each scan's totals, one for each aggregator. Partitions are merged in order, so rounding is fixed."""
        partitions = [(number, partition) for number, scan in enumerate(scans) for partition in scan.omics.partitions]
        totals: list[Any] = [None] * len(scans)
        for parts, (number, partition) in zip(self.partitions(scans, partitions), partitions, strict=True):
            totals[number] = scans[number].merge(totals[number], parts)
            advance(len(partition))
        return totals
