"""Join a Ray cluster, or start one on this machine that listens on and contacts nothing but loopback."""

import logging
import os
import secrets
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from omistrata.actors.on_ray.private import WORKER_START_TIMEOUT, loopback_start
from omistrata.errors import InputError

NODE_START_SECONDS = 1800  # for a cloud to start a node and pull its image; Ray Train would wait for 60
SETTINGS = {
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a thread that outlives the connection would start another Ray
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` uploads the working directory, with its data
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.1",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # a trial that fails has no loss
    "TUNE_GLOBAL_CHECKPOINT_S": "3600",  # finished trials are in the run's own cache
}
LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "0",  # there is no dashboard to show it
    "OMP_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
}
LOGGERS = ("ray", "ray.data", "ray.train", "ray.tune", "ray.air")


def is_connected() -> bool:
    """Whether this process has joined a cluster. It does not import Ray."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def connected(address: str | None, cpus: int | None, autoscaling: bool = False) -> Iterator[None]:
    """Stay connected to Ray for the `with` block. A connection that the caller already has is used, and left open.

    Parameters
    ----------
    address : str or None
        The cluster to join. Without one, Ray is started on this machine.
    cpus : int or None
        The cores of a Ray that is started here.
    autoscaling : bool
        Whether to wait for nodes that are not there yet.
    """
    starts_here = not address and not is_connected()
    settings = SETTINGS | (LOOPBACK | _token() if starts_here else {})
    if autoscaling and WORKER_START_TIMEOUT not in os.environ:
        settings[WORKER_START_TIMEOUT] = str(NODE_START_SECONDS)
    with patch.dict(os.environ, settings), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            with warnings.catch_warnings(action="ignore"):
                _start(address, cpus)
        yield


def _token() -> dict[str, str]:
    """A token for this run alone, where the user has none. Ray would save one in their home, and say so."""
    given = os.environ.keys() & {"RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}
    if given or os.path.exists(os.path.expanduser("~/.ray/auth_token")):
        return {}
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


def hush() -> None:
    """Silence Ray's loggers. Each of its libraries sets up its own when it is imported, so call this after."""
    for name in LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL)


def _start(address: str | None, cpus: int | None) -> None:
    import ray

    quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
    if address:
        if address.startswith(("ray://", "http")):
            raise InputError(
                f"{address}: give the head's host:port or `auto`, on a node of the cluster; from outside, use "
                "`ray job submit`."
            )
        try:
            ray.init(address, **quiet)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
        return
    with loopback_start():
        ray.init("local", num_cpus=cpus, include_dashboard=False, _node_ip_address="127.0.0.1", **quiet)
