"""The in-process engine: threads, each of which keeps to one core."""

from collections.abc import Iterable
from typing import Any

from omistrata.actors.engine import Engine, Job
from omistrata.models.hardware import CPU, Hardware
from omistrata.preprocessing.blocks import Scan
from omistrata.progress import Advance
from omistrata.threads import cores, in_order

MOST_JOBS = 6  # more threads of small steps only wait for Python's lock


class LocalEngine(Engine):
    """Runs all work in this process.

    Parameters
    ----------
    workers : int, optional
        Threads. By default, one for each core.
    hardware : Hardware
    """

    name = "local"

    def __init__(self, workers: int | None = None, hardware: Hardware = CPU) -> None:
        self.workers = workers or cores()
        self.hardware = hardware

    def partitions(self, scans: list[Scan], partitions: list[tuple[int, range]]) -> Iterable[list[Any]]:
        return in_order(lambda partition: scans[partition[0]].map_partition(partition[1]), partitions, self.workers)

    def map(self, jobs: list[Job], advance: Advance) -> list[bytes]:
        results = []
        for result in in_order(Job.run, jobs, min(self.workers, MOST_JOBS), len(jobs)):
            results.append(result)
            advance(1)
        return results
