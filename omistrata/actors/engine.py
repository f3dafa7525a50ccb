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


@dataclass
class Job:
    """A call whose result is a record. It comes back as bytes, so a fresh result is like a stored one."""

    name: str  # for messages
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    together: bool = False  # whether several workers run it as one
    entry: CacheEntry | None = None

    def run(self) -> bytes:
        try:
            data = serialisation.to_bytes(self.function(*self.arguments))
        except Exception as error:
            error.add_note(f"while working on {self.name}")
            raise
        if self.entry:
            self.entry.write(data)
        return data


class Engine(ABC):
    name: str
    hardware: Hardware = CPU  # of the passes and the encoders

    @abstractmethod
    def partitions(self, scans: list[Scan], partitions: list[tuple[int, range]]) -> Iterable[list[Any]]:
        """The answers for each band of a scan, in order."""

    @abstractmethod
    def map(self, jobs: list[Job], advance: Advance) -> list[bytes]: ...

    def train(self, jobs: list[Job], advance: Advance) -> list[bytes]:
        """Fit encoders."""
        return self.map(jobs, advance)

    def tune(self, jobs: list[Job], advance: Advance) -> list[bytes]:
        """Score candidates."""
        return self.map(jobs, advance)

    def scan(self, scans: list[Scan], advance: Advance) -> list[list[Any]]:
        """Each scan's totals."""
        partitions = [(at, partition) for at, scan in enumerate(scans) for partition in scan.omics.partitions]
        totals: list[Any] = [None] * len(scans)
        for parts, (at, partition) in zip(self.partitions(scans, partitions), partitions, strict=True):
            totals[at] = scans[at].merge(totals[at], parts)
            advance(len(partition))
        return totals
