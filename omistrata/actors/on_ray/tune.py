"""Candidates on Ray Tune. Each trial has the candidate's settings as its config, and reports its inner loss.

Candidates are proposed within each outer fold, by jobs of their own. Tune only runs them, so no fold informs another.
"""

import time
import uuid
import warnings
from datetime import UTC, datetime
from typing import Any

import ray

from omistrata.actors.graph import evaluate
from omistrata.actors.on_ray.resources import WorkerResources
from omistrata.actors.on_ray.service import LINGER_SECONDS, Service, do
from omistrata.actors.on_ray.start import hush
from omistrata.actors.on_ray.storage import storage_options
from omistrata.actors.on_ray.worker import inputs_from


class TuneService(Service):
    """The trials of all searches.

    Parameters
    ----------
    resources : WorkerResources
    folder : str
        Where Tune keeps its experiments, for the user.
    say, finish
        As for `Service`.
    """

    library = "Ray Tune"

    def __init__(self, resources: WorkerResources, folder: str, say: Any, finish: Any) -> None:
        super().__init__(say, finish)
        self._resources = resources
        self._folder = folder

    def session(self, board: Any) -> None:
        from ray import tune
        from ray.tune.logger import JsonLoggerCallback

        hush()
        workers = self._resources.workers(False)
        with warnings.catch_warnings(action="ignore"):
            tuner = tune.Tuner(
                tune.with_resources(tune.with_parameters(_trial, board=board), self._resources.per_worker(False)),
                tune_config=tune.TuneConfig(
                    search_alg=_searcher(self, workers),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    name=f"search-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}",
                    verbose=0,
                    callbacks=[JsonLoggerCallback()],
                    **storage_options(self._folder),
                ),
            )
        if errors := tuner.fit().errors:
            raise errors[0]


def _searcher(service: TuneService, workers: int) -> Any:
    from ray.tune.search import Searcher

    class Posted(Searcher):
        """Suggests each job that the service is given, once."""

        def __init__(self) -> None:
            super().__init__(metric="loss", mode="min")
            self._suggested: set[int] = set()
            self._running: set[str] = set()
            self._busy_at = time.monotonic()

        def suggest(self, trial_id: str) -> Any:
            waiting = ((number, order) for number, order in service.pending().items() if number not in self._suggested)
            number, order = next(waiting, (0, None))
            if order is None:
                is_over = not self._running and time.monotonic() - self._busy_at > LINGER_SECONDS
                return Searcher.FINISHED if is_over else None
            if len(self._running) >= workers:
                return None
            self._suggested.add(number)
            self._running.add(trial_id)
            return {"job": number, "model": order.job.name} | evaluate(order.settings, inputs_from(order.handles))

        def on_trial_complete(self, trial_id: str, *_: Any, **__: Any) -> None:
            self._running.discard(trial_id)
            self._busy_at = time.monotonic()

        def save(self, checkpoint_path: str) -> None:
            """Finished trials are in the run's own cache, from which a search resumes."""

        def __reduce__(self) -> tuple[Any, ...]:  # Tune pickles its searcher, and a service cannot be
            return Searcher, ("loss", "min")

    return Posted()


def _trial(config: dict[str, Any], board: Any) -> None:
    from ray import tune

    do(board, ray.get(board.get.remote(config["job"])), tune.report)
