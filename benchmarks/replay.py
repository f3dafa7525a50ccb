"""A simulation: record the jobs of one real run, and replay their graph on clusters of several sizes.

Each job takes the time that it took here, on one core. Nodes have 8 workers and a 10 Gbit/s link. A job waits for the
inputs that its node does not hold yet, and a partition for its shards; both share the node's link. Writing a result to
the object store and dispatching a job take the times below. Starting Ray and importing libraries are left out.
"""

import heapq
import os
import pickle
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field
from importlib import import_module
from unittest.mock import patch

os.environ |= {"POLARS_MAX_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}  # as on a Ray worker

import cloudpickle

import omistrata
from benchmarks.measure import fresh, main, simulated
from omistrata.actors.graph import Item, Job, Partition, detach
from omistrata.actors.local import LocalEngine

WORKERS_PER_NODE = 8
LINK_BYTES = 1.25e9  # a second
STORE_BYTES = 2e9  # a second, into the object store
DISPATCH_SECONDS = 0.002  # of the driver, for each job


@dataclass
class Recorded:
    stage: str
    name: str
    inputs: list  # of (job's number, item)
    shard_bytes: int
    seconds: float = 0.0
    sizes: list = field(default_factory=list)  # of each item of its result


def size_of(value):
    buffers = []
    return len(cloudpickle.dumps(value, buffer_callback=buffers.append)) + sum(one.raw().nbytes for one in buffers)


class Recorder(LocalEngine):
    """Cuts the work as Ray would for `workers`, and does it on this machine's `threads`."""

    is_distributed = True

    def __init__(self, workers, threads):
        super().__init__(threads)
        self.pretended, self.computations, self.records = workers, [], {}
        self.driver_seconds, self.idle_since = 0.0, time.perf_counter()

    @property
    def workers(self):
        return self.pretended

    def admits(self, kind, running):
        return running.total() < self._workers

    def expect(self, jobs):
        numbers = {job: number for number, job in enumerate(jobs)}
        for job in jobs:
            sources = [source for source in detach(job.call)[1] if isinstance(source, Job | Item)]
            inputs = [
                (numbers[one.partition], one.index) if isinstance(one, Item) else (numbers[one], 0) for one in sources
            ]
            blocks = job.blocks if isinstance(job, Partition) else ()
            values = sum((job.omics.span(n).stop - job.omics.span(n).start) * len(job.omics.samples) for n in blocks)
            self.records[job] = Recorded(job.stage, job.name, inputs, 4 * values)
        if jobs:
            self.computations.append([self.records[job] for job in jobs])
            self.driver_seconds += time.perf_counter() - self.idle_since

    def run(self, order):
        start = time.perf_counter()
        result = super().run(order)
        record = self.records[order.job]
        record.seconds = time.perf_counter() - start
        record.sizes = list(map(size_of, result if isinstance(order.job, Partition) else [result]))
        self.idle_since = time.perf_counter()
        return result


def record(options, study, workers):
    path = options.work / f"graph-{workers}.pickle"
    if not path.exists():
        for name in ("lightgbm", "sklearn.manifold", "lifelines", "matplotlib.figure"):
            import_module(name)
        recorder = Recorder(workers, options.workers)
        with patch.object(import_module("omistrata.pipelines.run"), "open_engine", lambda *_: nullcontext(recorder)):
            omistrata.run(study, fresh(options, "replayed"), quiet=False)
        path.write_bytes(
            pickle.dumps(([[vars(job) for job in jobs] for jobs in recorder.computations], recorder.driver_seconds))
        )
    computations, driver_seconds = pickle.loads(path.read_bytes())
    return [[Recorded(**job) for job in jobs] for jobs in computations], driver_seconds


def replay(jobs, workers, spans=None):
    """The seconds that one computation takes. As in the product, jobs start in the order in which they became ready."""
    users, missing = defaultdict(list), {}
    for number, job in enumerate(jobs):
        missing[number] = len(needed := {source for source, _ in job.inputs})
        for source in needed:
            users[source].append(number)
    ready = [(0.0, number) for number, count in missing.items() if not count]
    free = Counter(worker // WORKERS_PER_NODE for worker in range(workers))
    arrival = {node: {} for node in free}  # when each node holds each item
    link_free = dict.fromkeys(free, 0.0)
    running, now, dispatched = [], 0.0, 0.0

    def receive(node, size, asked):
        link_free[node] = max(link_free[node], asked) + size / LINK_BYTES
        return link_free[node]

    while ready or running:
        while ready and free.total():
            number = heapq.heappop(ready)[1]
            job = jobs[number]
            held = {node: sum(jobs[n].sizes[i] for n, i in job.inputs if (n, i) in arrival[node]) for node in +free}
            node = max(held, key=lambda node: (held[node], free[node]))
            free[node] -= 1
            dispatched = max(dispatched, now) + DISPATCH_SECONDS
            for source, item in job.inputs:
                if (source, item) not in arrival[node]:
                    arrival[node][source, item] = receive(node, jobs[source].sizes[item], dispatched)
            read = receive(node, job.shard_bytes, dispatched) if job.shard_bytes else dispatched
            end = max([read, *(arrival[node][one] for one in job.inputs)]) + job.seconds + sum(job.sizes) / STORE_BYTES
            arrival[node] |= {(number, item): end for item in range(len(job.sizes))}
            heapq.heappush(running, (end, number, node))
            if spans is not None:
                spans.append((job, now, end))
        now, number, node = heapq.heappop(running)
        free[node] += 1
        for user in users[number]:
            missing[user] -= 1
            if not missing[user]:
                heapq.heappush(ready, (now, user))
    return now


def clusters(options):
    study = simulated(options, 20_000, {"rna": 50_000})
    computations, driver_seconds = record(options, study, 32)
    by_stage = Counter()
    for job in (job for jobs in computations for job in jobs):
        by_stage[job.stage] += job.seconds
    print(f"{sum(map(len, computations)):,} jobs, {by_stage.total():.0f} core-seconds; driver {driver_seconds:.1f} s")
    print(", ".join(f"{stage} {seconds:.1f}" for stage, seconds in by_stage.items()))
    alone = sum(replay(jobs, 1) for jobs in computations)
    for workers in (1, 8, 32, 128):
        seconds = sum(replay(jobs, workers) for jobs in computations)
        whole = (alone + driver_seconds) / (seconds + driver_seconds)
        print(f"simulated, {workers} workers: {seconds:.1f} s, {alone / seconds:.1f}x; with the driver, {whole:.1f}x")


if __name__ == "__main__":
    main(__doc__, clusters)
