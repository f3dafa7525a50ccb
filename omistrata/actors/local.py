"""The in-process engine: threads, each of which keeps to one core."""

import sys
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from omistrata.actors.engine import Engine, Order
from omistrata.actors.graph import Kind, Partition
from omistrata.models.hardware import CPU, Hardware
from omistrata.threads import cores, limit_openmp

MOST_JOBS = 6  # more threads of small steps only wait for Python's lock


class LocalEngine(Engine):
    """Runs all work in this process. A handle is the result itself.

    Parameters
    ----------
    workers : int, optional
        Threads. By default, one for each core.
    hardware : Hardware
    """

    name = "local"

    def __init__(self, workers: int | None = None, hardware: Hardware = CPU) -> None:
        self.hardware = hardware
        self._workers = workers or cores()
        self._threads = ThreadPoolExecutor(self._workers)

    @property
    def workers(self) -> int:
        return self._workers

    def admits(self, kind: Kind, running: Counter[Kind]) -> bool:
        small_steps = running.total() - running["partition"]
        return running.total() < self.workers and (kind == "partition" or small_steps < MOST_JOBS)

    def start(self, orders: list[Order]) -> list[Future[Any]]:
        return [self._threads.submit(self.run, order) for order in orders]

    def stop(self, futures: list[Future[Any]]) -> None:
        """A thread cannot be stopped. After an error it is waited for, so that it writes nothing later."""
        if not isinstance(sys.exception(), KeyboardInterrupt):
            wait(futures)

    def run(self, order: Order) -> Any:
        """Do one job in this thread."""
        limit_openmp()
        job = order.job
        blocks = map(job.omics.block, job.blocks) if isinstance(job, Partition) else None
        return order.work.run(order.handles.__getitem__, blocks)
