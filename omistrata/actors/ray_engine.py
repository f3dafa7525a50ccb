"""The Ray engine: Ray Data streams the shards, Ray Train fits encoders, and Ray Tune scores candidates.

Workers put each result in the run's cache. Whatever Train or Tune leaves undone, because a worker or
a node died or a job failed, is run again as a plain task; a job that fails there too stops the run.
"""

import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import ray

from omistrata.actors.engine import Engine, Job
from omistrata.actors.ray_private import WORKER_START_TIMEOUT, trainer_class
from omistrata.actors.ray_resources import WorkerResources
from omistrata.actors.ray_start import hush, own_interrupt_handler
from omistrata.errors import InputError
from omistrata.preprocessing.blocks import Scan
from omistrata.progress import Advance
from omistrata.storage import files
from omistrata.threads import one_core_each

NODE_START_SECONDS = 1800  # for a cloud to start a node and pull its image; Ray Train would wait for 60
RETRIES = 8  # of a task whose worker died


class RayEngine(Engine):
    """Runs work on the connected Ray cluster.

    Parameters
    ----------
    worker_resources : WorkerResources
    scratch : str
        A folder that every node can write, for the files of Ray Train and Ray Tune.
    say : callable
        Shows a message to the user.
    """

    name = "ray"

    def __init__(self, worker_resources: WorkerResources, scratch: str, say: Callable[[str], None]) -> None:
        self.worker_resources = worker_resources
        self.hardware = worker_resources.hardware
        self._scratch = scratch
        self._say = say

    def partitions(self, scans: list[Scan], partitions: list[tuple[int, range]]) -> Iterable[list[Any]]:
        from ray import data

        hush()
        context = data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_options.preserve_order = True
        stored = [ray.put(scan) for scan in scans]
        on_gpu = any(
            getattr(aggregator, "device", "cpu") != "cpu" for scan in scans for _, aggregator in scan.aggregators
        )
        items = [{"partition": number} for number in range(len(partitions))]
        totals = data.from_items(items, override_num_blocks=len(items)).map(
            partial(_scan_partition, scans=stored, partitions=partitions),
            compute=data.TaskPoolStrategy(size=self.worker_resources.workers(on_gpu)),
            **self.worker_resources.options(on_gpu),
        )
        return (_raise_or_return(pickle.loads(row["parts"])) for row in totals.iter_rows())

    def map(self, jobs: list[Job], advance: Advance, gpu: bool = False) -> list[bytes]:
        task = ray.remote(max_retries=RETRIES, **self.worker_resources.options(gpu))(_attempt)
        started: list[Any] = []
        running: list[Any] = []
        waiting = _stored(jobs)[::-1]
        while waiting or running:
            while waiting and len(running) < self.worker_resources.workers(gpu):
                started.append(task.remote(waiting.pop()))
                running.append(started[-1])
            (done,), running = ray.wait(running)
            _raise_or_return(ray.get(done))
            advance(1)
        return ray.get(started)

    def train(self, jobs: list[Job], advance: Advance) -> list[bytes]:
        error = None
        if alone := [job for job in jobs if job.replicas == 1]:
            error = self._fit(alone, min(len(alone), self.worker_resources.workers(True)), data_parallel=False)
        if replicated := [job for job in jobs if job.replicas > 1]:
            error = self._fit(replicated, self.hardware.replicas, data_parallel=True) or error
        return self._complete(jobs, advance, "Ray Train", error, gpu=True)

    def _fit(self, jobs: list[Job], workers: int, data_parallel: bool) -> Exception | None:
        """One fit for all jobs, as starting one takes seconds. Gives the error that ended it, if one did.

        Its name is new, so it resumes nothing.
        """
        from ray import train
        from ray.train.backend import BackendConfig
        from ray.train.v2.api.config import FailureConfig

        backend = BackendConfig()  # encoders that train side by side need no process group, and no port
        if data_parallel:
            from ray.train.torch import TorchConfig

            backend = TorchConfig(backend="gloo" if self.worker_resources.gpus < 1 else "nccl")
        hush()
        patience = (
            {WORKER_START_TIMEOUT: str(NODE_START_SECONDS)} if self.worker_resources.requested.autoscaling else {}
        )
        with warnings.catch_warnings(action="ignore"), patch.dict(os.environ, patience | dict(os.environ)):
            trainer = trainer_class()(
                _train_loop,
                train_loop_config={"jobs": _stored(jobs), "data_parallel": data_parallel},
                backend_config=backend,
                scaling_config=train.ScalingConfig(
                    num_workers=workers,
                    use_gpu=self.worker_resources.gpus > 0,
                    resources_per_worker=self.worker_resources.per_worker(True),
                ),
                run_config=train.RunConfig(
                    failure_config=FailureConfig(max_failures=2 * data_parallel, controller_failure_limit=1),
                    **self._storage(),
                ),
            )
            try:
                with own_interrupt_handler():
                    trainer.fit()
            except (train.TrainingFailedError, ray.exceptions.RayError) as error:
                return error
        return None

    def tune(self, jobs: list[Job], advance: Advance) -> list[bytes]:
        """One Tuner for all folds. Candidates were drawn beforehand, so no fold informs another."""
        from ray import tune

        class Count(tune.Callback):
            done = 0

            def on_trial_complete(self, *_: Any, **__: Any) -> None:
                self.done += 1
                advance(1)

            def __reduce__(self) -> tuple[Any, ...]:  # Tune pickles its callbacks, and a bar cannot be
                return tune.Callback, ()

        hush()
        count = Count()
        trainable = tune.with_parameters(_trial, jobs=_stored(jobs))
        with warnings.catch_warnings(action="ignore"):
            tuner = tune.Tuner(
                tune.with_resources(trainable, self.worker_resources.per_worker(False)),
                param_space={"job": tune.grid_search(list(range(len(jobs))))},
                tune_config=tune.TuneConfig(
                    reuse_actors=True, max_concurrent_trials=self.worker_resources.workers(False)
                ),
                run_config=tune.RunConfig(verbose=0, callbacks=[count], **self._storage()),
            )
            try:
                error = next(iter(tuner.fit().errors), None)
            except (tune.TuneError, ray.exceptions.RayError, OSError) as failure:
                error = failure
        advance(-count.done)
        return self._complete(jobs, advance, "Ray Tune", error, gpu=False)

    def _complete(
        self, jobs: list[Job], advance: Advance, library: str, error: Exception | None, gpu: bool
    ) -> list[bytes]:
        """Read the results from the cache, and run the jobs that have none as plain tasks.

        `error` is what the `library` reported. A job that fails as a task too raises its own.
        """
        cause = f" ({str(error).strip().splitlines()[-1]})" if error and str(error).strip() else ""
        results = [job.entry and job.entry.read() for job in jobs]
        undone = [job for job, data in zip(jobs, results) if data is None]
        advance(len(jobs) - len(undone))
        if any(job.replicas > 1 for job in undone):
            raise InputError(f"Data-parallel training failed for {undone[0].name}{cause}.") from error
        if undone:
            self._say(f"{library} left {len(undone)} of {len(jobs)} jobs unfinished{cause}; running them again.")
        again = iter(self.map(undone, advance, gpu))
        return [data or next(again) for data in results]

    def _storage(self) -> dict[str, Any]:
        settings = {"name": uuid.uuid4().hex[:12], "storage_path": self._scratch}
        if not files.is_remote(self._scratch):
            return settings
        from pyarrow.fs import FSSpecHandler, PyFileSystem

        fs, path = files.locate(self._scratch)
        return settings | {"storage_path": path, "storage_filesystem": PyFileSystem(FSSpecHandler(fs))}


def _stored(jobs: list[Job]) -> list[Job]:
    """The jobs with their arguments in the object store, each once."""
    distinct = {id(argument): argument for job in jobs for argument in job.arguments}
    stored = {key: ray.put(argument) for key, argument in distinct.items()}
    return [replace(job, arguments=tuple(stored[id(argument)] for argument in job.arguments)) for job in jobs]


def _attempt(job: Job) -> bytes | InputError:
    """A message for the user comes back as a value, so that Ray does not wrap it in a traceback."""
    job = replace(job, arguments=tuple(ray.get(list(job.arguments))))
    try:
        with one_core_each():
            return job.run()
    except InputError as error:
        return error


def _scan_partition(row: dict[str, Any], scans: list[Any], partitions: list[tuple[int, range]]) -> dict[str, bytes]:
    number, partition = partitions[row["partition"]]
    scan = ray.get(scans[number])
    try:
        with one_core_each():
            parts = scan.map_partition(partition)
    except InputError as error:
        parts = error
    return {"parts": pickle.dumps(parts, protocol=5)}


def _raise_or_return(result: Any) -> Any:
    if isinstance(result, InputError):
        raise result
    return result


def _train_loop(config: dict[str, Any]) -> None:
    from ray import train

    context = train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    if config["data_parallel"]:
        for job in config["jobs"]:
            _raise_or_return(_attempt(job if rank == 0 else replace(job, entry=None)))
    else:
        for job in config["jobs"][rank::workers]:
            _attempt(job)


def _trial(config: dict[str, int], jobs: list[Job]) -> dict[str, bool]:
    return {"stored": isinstance(_attempt(jobs[config["job"]]), bytes)}
