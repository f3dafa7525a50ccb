"""Choose an engine, and keep it open for a run."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from omistrata.actors.engine import Engine
from omistrata.actors.local import LocalEngine
from omistrata.actors.ray_start import connected
from omistrata.errors import InputError
from omistrata.models.hardware import Hardware
from omistrata.storage.cache import Cache
from omistrata.study.schema import Resources
from omistrata.threads import cores

ENGINES = ("auto", "local", "ray")
RAY_FROM_CORES, RAY_FROM_FITS = 8, 100  # with fewer, starting Ray costs more than its processes save


def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # spares everyone else PyTorch's import
        return False
    import torch

    return torch.cuda.is_available()


@contextmanager
def open_engine(
    name: str, address: str | None, resources: Resources, cache: Cache, networks: int, say: Callable[[str], None]
) -> Iterator[Engine]:
    """`networks` is about how many the run will train."""
    address = address or (os.environ.get("RAY_ADDRESS") if name != "local" else None)
    gpu = resources.gpus != 0 and not address and has_gpu()
    repays = (gpu and networks > 0) or (cores() >= RAY_FROM_CORES and networks >= RAY_FROM_FITS)
    if name == "local" or (name == "auto" and not (address or repays or resources.replicas > 1)):
        if resources.gpus and not gpu:
            raise InputError(
                "The study asks for GPUs, and PyTorch finds none on this machine. Remove `resources.gpus`."
            )
        yield LocalEngine(resources.workers, Hardware("cuda" if gpu else "cpu", resources.mixed_precision))
        return
    with connected(address, None if address else cores()), ExitStack() as stack:
        from omistrata.actors.ray_engine import RayEngine
        from omistrata.actors.ray_resources import WorkerResources, require_shared

        worker_resources = WorkerResources.check(resources)
        if address:
            scratch = stack.enter_context(cache.scratch())
            require_shared(scratch)
        else:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="omistrata-", ignore_cleanup_errors=True))
        yield RayEngine(worker_resources, scratch, say)
