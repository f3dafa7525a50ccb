"""Start each job of a graph when its inputs are there, and drop each result when nothing needs it any more."""

import heapq
from collections import Counter, defaultdict
from concurrent.futures import Future
from graphlib import TopologicalSorter
from itertools import count
from queue import SimpleQueue
from typing import Any

from omistrata.actors.engine import Engine, Order, Work
from omistrata.actors.graph import Item, Job, Kind, Known, detach
from omistrata.progress import OverlappingStages, Progress

Source = Job[Any] | Item | Known  # of an input


def run_jobs(wanted: list[Source], engine: Engine, progress: Progress) -> list[Any]:
    """The engine's handles on these results. No job waits for another that it takes nothing from."""
    schedule = _Schedule(wanted, engine)
    with progress.overlapping(Counter(job.stage for job in schedule.jobs)) as stages:
        return schedule.run(stages)


class _Schedule:
    """One computation under way.

    In-process, the jobs that became ready last go first, which finishes with data before making more. On a cluster
    they go in the order in which they became ready, so that no fold starts its long fits late.
    """

    def __init__(self, wanted: list[Source], engine: Engine) -> None:
        self._wanted = wanted
        self._engine = engine
        self._detached: dict[Job[Any], tuple[Any, list[Source]]] = {}
        self._sorter: TopologicalSorter[Job[Any]] = TopologicalSorter()
        self._users = Counter(_jobs(wanted))
        for job in _jobs(wanted):
            self._add(job)
        self._sorter.prepare()
        self.jobs = {job: position for position, job in enumerate(self._detached)}
        self._ready: dict[Kind, list[tuple[int, int, Job[Any]]]] = defaultdict(list)  # heaps
        self._clock = count()
        self._running: dict[Future[Any], Job[Any]] = {}
        self._kinds_running: Counter[Kind] = Counter()
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._handles: dict[Job[Any], Any] = {}

    def run(self, stages: OverlappingStages) -> list[Any]:
        self._engine.expect(list(self.jobs))
        try:
            while self._sorter.is_active():
                self._start_ready(stages)
                self._finish_one(stages)
        except BaseException:
            self._engine.stop(list(self._running))
            raise
        return [self._handle(source) for source in self._wanted]

    def _add(self, job: Job[Any]) -> None:
        if job not in self._detached:
            detached, sources = detach((job.call, job.settings))
            for needed in _jobs(sources):
                self._add(needed)
                self._users[needed] += 1
            self._detached[job] = detached, sources
            self._sorter.add(job, *_jobs(sources))

    def _start_ready(self, stages: OverlappingStages) -> None:
        turn = next(self._clock) * (1 if self._engine.is_distributed else -1)
        for job in self._sorter.get_ready():
            heapq.heappush(self._ready[job.kind], (turn, self.jobs[job], job))
        orders = []
        while heaps := [heap for kind, heap in self._ready.items() if heap and self._admits(kind)]:
            *_, job = heapq.heappop(min(heaps, key=lambda heap: heap[0]))
            self._kinds_running[job.kind] += 1
            stages.start(job.stage)
            orders.append(self._order(job))
        sent = [order for order in orders if order.job.kind != "here"]
        for order, future in zip(sent, self._engine.start(sent), strict=True):
            self._watch(order.job, future)
        for order in orders:
            if order.job.kind == "here":
                self._watch(order.job, self._run_here(order))

    def _admits(self, kind: Kind) -> bool:
        return not self._kinds_running[kind] if kind == "here" else self._engine.admits(kind, self._kinds_running)

    def _order(self, job: Job[Any]) -> Order:
        (call, settings), sources = self._detached.pop(job)
        order = Order(job, Work(job.name, call, job.stored, job.entry), settings, list(map(self._handle, sources)))
        for used in _jobs(sources):
            self._users[used] -= 1
            if not self._users[used]:
                del self._handles[used]
        return order

    def _run_here(self, order: Order) -> Future[Any]:
        future: Future[Any] = Future()
        result = order.work.run(lambda position: self._engine.fetch(order.handles[position]))
        future.set_result(self._engine.hold(result))
        return future

    def _watch(self, job: Job[Any], future: Future[Any]) -> None:
        self._running[future] = job
        future.add_done_callback(self._finished.put)

    def _finish_one(self, stages: OverlappingStages) -> None:
        future = self._finished.get()
        job = self._running.pop(future)
        self._handles[job] = future.result()
        self._kinds_running[job.kind] -= 1
        self._sorter.done(job)
        stages.finish(job.stage)

    def _handle(self, source: Source) -> Any:
        if isinstance(source, Known):
            return source.handle
        return self._handles[source.partition][source.index] if isinstance(source, Item) else self._handles[source]


def _jobs(sources: list[Source]) -> list[Job[Any]]:
    """The job behind each source that has one."""
    jobs = (source.partition if isinstance(source, Item) else source for source in sources)
    return [job for job in jobs if isinstance(job, Job)]
