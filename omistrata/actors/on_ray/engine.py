"""The Ray engine: Ray Data streams shards, Ray Train fits autoencoders, Ray Tune runs trials, and tasks do the rest.

Results stay in the cluster's object store, or in the run's cache. The driver holds their addresses.
"""

import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import ray

from omistrata.actors.engine import Engine, Order
from omistrata.actors.graph import Job, Kind
from omistrata.actors.on_ray import worker
from omistrata.actors.on_ray.errors import as_raised
from omistrata.actors.on_ray.resources import WorkerResources
from omistrata.actors.on_ray.service import Service
from omistrata.actors.on_ray.storage import is_shared
from omistrata.actors.on_ray.train import TrainService
from omistrata.actors.on_ray.tune import TuneService
from omistrata.actors.on_ray.worker import Handle, Receipt

RETRIES = 8  # of a task whose worker died
MEMORY_PER_INPUT_BYTE = 3
WORKERS_PER_LIGHT_JOB = 8
RECOUNT_SECONDS = 5  # between looks at the cluster's size
CLOSING_SECONDS = 20  # for Ray Train and Ray Tune to let their workers go, and write their files

_task = ray.remote(num_returns=2, max_retries=RETRIES)(worker.run)


class RayEngine(Engine):
    """Runs work on the connected Ray cluster.

    Parameters
    ----------
    resources : WorkerResources
    scratch : str
        A folder that every node can write, for the files of Ray Train.
    experiments : str
        The folder in which Ray Tune's results are kept.
    say : callable
        Shows a message to the user.
    on_one_machine : bool
        Whether the workers are known to share this process's files.
    """

    name = "ray"
    is_distributed = True

    def __init__(
        self,
        resources: WorkerResources,
        scratch: str,
        experiments: str,
        say: Callable[[str], None],
        on_one_machine: bool,
    ) -> None:
        self.hardware = resources.hardware
        self._resources = resources
        self._on_one_machine = on_one_machine
        self._workers = resources.workers(False), time.monotonic()
        self._tasks: dict[Future[Any], Any] = {}  # the running ones, each with a reference by which to cancel it
        self._stopped = threading.Event()
        self._warned: set[str] = set()
        self._shared_fits = TrainService(resources, 1, scratch, say, self._handle)
        self._large_fits = TrainService(resources.whole_gpu, self.hardware.replicas, scratch, say, self._handle)
        self._trials = TuneService(resources, experiments, say, self._handle)
        self._services = [self._shared_fits, self._large_fits, self._trials]

    @property
    def workers(self) -> int:
        if time.monotonic() - self._workers[1] > RECOUNT_SECONDS:
            self._workers = self._resources.workers(False), time.monotonic()
        return self._workers[0]

    def admits(self, kind: Kind, running: Counter[Kind]) -> bool:
        """Tasks are held back, so that the most urgent go first. Train and Tune start once a worker is free."""
        if kind == "plain":
            return running["plain"] < self.workers * (1 if self._resources.requested.workers else 2)  # the next waits
        if kind == "light":
            return running["light"] <= self.workers // WORKERS_PER_LIGHT_JOB
        if kind == "partition" or running[kind]:
            return True
        is_open = self._trials.thread if kind == "trial" else self._shared_fits.thread or self._large_fits.thread
        return bool(is_open) or running["plain"] + running["partition"] < self.workers

    def expect(self, jobs: list[Job[Any]]) -> None:
        self._stopped = threading.Event()
        counts = Counter(map(self._service, jobs))
        for service in self._services:
            service.expected = counts[service]

    def start(self, orders: list[Order]) -> list[Future[Any]]:
        futures: dict[Job[Any], Future[Any]] = {}
        passes: dict[bool, list[Order]] = {}
        for order in orders:
            if order.job.kind == "partition":
                passes.setdefault(order.job.hardware.on_gpu, []).append(order)
                futures[order.job] = Future()
            elif service := self._service(order.job):
                futures[order.job] = service.submit(order)
            else:
                futures[order.job] = self._submit(order)
        for partitions in passes.values():
            arguments = partitions, [futures[order.job] for order in partitions], self._stopped
            threading.Thread(target=self._stream, args=arguments, daemon=True).start()
        return [futures[order.job] for order in orders]

    def stop(self, futures: list[Future[Any]]) -> None:
        self._stopped.set()
        for reference in filter(None, map(self._tasks.get, futures)):
            ray.cancel(reference)
        for service in self._services:
            service.stop()

    def close(self) -> None:
        """Wait for the sessions of Ray Train and Ray Tune that are still lingering, unless the run was stopped."""
        for service in self._services:
            if (thread := service.thread) and not self._stopped.is_set():
                thread.join(CLOSING_SECONDS)

    def fetch(self, handle: Handle) -> Any:
        try:
            return handle.fetch()
        except ray.exceptions.RayError as error:
            raise as_raised(error) from None

    def hold(self, result: Any) -> Handle:
        return Handle(ray.put(result), 0)

    def can_read(self, uris: list[str]) -> bool:
        return self._on_one_machine or is_shared(uris)

    def _service(self, job: Job[Any]) -> Service | None:
        if job.kind == "network":
            return self._large_fits if job.whole_gpu else self._shared_fits
        return self._trials if job.kind == "trial" else None

    def _submit(self, order: Order) -> Future[Any]:
        memory = MEMORY_PER_INPUT_BYTE * sum(handle.size for handle in order.handles)
        options = {"num_cpus": 0} if order.job.kind == "light" else self._resources.options(False, memory)
        task = _task.options(name=order.job.stage, **options)
        references = [handle.place for handle in order.handles if isinstance(handle.place, ray.ObjectRef)]
        result, receipt = task.remote(order.work, order.handles, *references)
        future: Future[Any] = Future()
        self._tasks[future] = receipt
        receipt.future().add_done_callback(partial(self._settle, future, result, order.job.name))
        return future

    def _settle(self, future: Future[Any], result: Any, name: str, receipt: Future[Receipt]) -> None:
        del self._tasks[future]
        try:
            future.set_result(self._handle(result, receipt.result()))
        except Exception as error:
            future.set_exception(as_raised(error, name))

    def _handle(self, place: Any, receipt: Receipt) -> Handle:
        for message in set(receipt.warnings) - self._warned:
            self._warned.add(message)
            with suppress(UserWarning):  # where warnings are errors, this thread is no place to raise one
                warnings.warn(message, stacklevel=1)
        return Handle(place, receipt.size)

    def _stream(self, orders: list[Order], futures: list[Future[Any]], stopped: threading.Event) -> None:
        waiting = futures[::-1]
        try:
            from omistrata.actors.on_ray.data import stream

            for handles in stream(orders, self._resources):
                if stopped.is_set():
                    return
                waiting.pop().set_result(handles)
        except Exception as error:
            for future in waiting:
                future.set_exception(as_raised(error, "a pass over the shards"))
