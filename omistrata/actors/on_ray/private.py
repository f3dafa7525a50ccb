"""Every use of a name that Ray does not promise to keep. pyproject.toml bounds Ray's version for their sake."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

WORKER_START_TIMEOUT = "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"  # seconds; the driver's value reaches the controller
SLOW_CALLBACK = "Cleaner"


@contextmanager
def loopback_start() -> Iterator[None]:
    """Make a `ray.init` in this block listen on, and contact, nothing but loopback.

    The API server asks cloud metadata addresses at every start, and no setting turns that off.
    """
    from ray._private import node, ray_constants

    with patch.object(node.Node, "start_api_server"), patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        yield


def trainer_class() -> Any:
    """Ray Train's trainer, less a callback that holds up every fit for ten seconds where there is no dashboard.

    That callback removes placement groups, as the end of the job does too.
    """
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    class Trainer(DataParallelTrainer):
        def _create_default_callbacks(self) -> list[Any]:
            callbacks = super()._create_default_callbacks()
            return [callback for callback in callbacks if SLOW_CALLBACK not in type(callback).__name__]

    return Trainer
