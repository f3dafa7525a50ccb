"""Autoencoders on Ray Train. Each worker takes the next fit when it is free; replicas all take the same."""

import time
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import ray

from omistrata.actors.on_ray.private import trainer_class
from omistrata.actors.on_ray.resources import WorkerResources
from omistrata.actors.on_ray.service import Service, do
from omistrata.actors.on_ray.start import hush
from omistrata.actors.on_ray.storage import storage_options

REPORT_SECONDS = 0.5
POLL_SECONDS = 0.05


class TrainService(Service):
    """The fits that need the same resources.

    Parameters
    ----------
    resources : WorkerResources
    replicas : int
        The workers that train each network together.
    scratch : str
        A folder that every node can write, for Ray Train's own files.
    say, finish
        As for `Service`.
    """

    library = "Ray Train"

    def __init__(self, resources: WorkerResources, replicas: int, scratch: str, say: Any, finish: Any) -> None:
        super().__init__(say, finish)
        self._resources = resources
        self._replicas = replicas
        self._scratch = scratch

    def session(self, board: Any) -> None:
        """Its name is new, so Ray Train resumes nothing. A fit finds its own checkpoint in the cache."""
        from ray import train
        from ray.train.backend import BackendConfig
        from ray.train.v2.api.config import FailureConfig

        resources, together = self._resources, self._replicas > 1
        backend = BackendConfig()  # networks that train side by side need no process group, and no port
        if together:
            from ray.train.torch import TorchConfig

            backend = TorchConfig(backend="gloo" if resources.gpus < 1 else "nccl")
        hush()
        with warnings.catch_warnings(action="ignore"):
            trainer = trainer_class()(
                _train_loop,
                train_loop_config={"board": board, "together": together},
                backend_config=backend,
                scaling_config=train.ScalingConfig(
                    num_workers=self._replicas if together else max(1, min(self.expected, resources.workers(True))),
                    use_gpu=resources.gpus > 0,
                    resources_per_worker=resources.per_worker(True),
                ),
                run_config=train.RunConfig(
                    name=f"encoders-{uuid.uuid4().hex[:12]}",
                    failure_config=FailureConfig(max_failures=0, controller_failure_limit=0),
                    **storage_options(self._scratch),
                ),
            )
        trainer.fit()


def _train_loop(config: dict[str, Any]) -> None:
    """`train.report` waits for every worker. So fits run on a thread, and all workers report to a common beat."""
    from ray import train
    from ray.train.collective import broadcast_from_rank_zero

    board, rank = config["board"], train.get_context().get_world_rank()
    losses: dict[str, dict[str, float]] = {}
    is_over = False

    def fit_until_over() -> None:
        while not is_over:
            if not (posted := ray.get(board.take.remote(rank if config["together"] else 0))):
                time.sleep(POLL_SECONDS)
                continue
            name = posted[1].name
            do(board, posted, lambda figures: losses.update({name: figures}), rank == 0 or not config["together"])  # noqa: B023

    thread = ThreadPoolExecutor(1)
    fitting = thread.submit(fit_until_over)
    try:
        while not is_over:
            if wait([fitting], REPORT_SECONDS).done:
                fitting.result()
            everyone, has_lingered = ray.get(board.exchange.remote(dict(losses)))
            train.report(
                {f"{fit}: {name}": value for fit, figures in everyone.items() for name, value in figures.items()}
            )
            is_over = broadcast_from_rank_zero(has_lingered)
        fitting.result()
    finally:
        is_over = True
        thread.shutdown(wait=False)
