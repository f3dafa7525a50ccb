"""Choose an engine, and keep it open for a run."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from omistrata.actors.engine import Engine
from omistrata.actors.local import LocalEngine
from omistrata.actors.on_ray.start import connected, is_connected
from omistrata.devices import usable_device
from omistrata.errors import InputError, suggest
from omistrata.lazy import lazy_import
from omistrata.models.hardware import Hardware
from omistrata.storage import files
from omistrata.storage.cache import Cache
from omistrata.study.compute import Resources
from omistrata.threads import cores

torch = lazy_import("torch")

ENGINES = ("auto", "local", "ray")
# With fewer cores or networks, starting Ray costs more than its processes save.
RAY_FROM_CORES = 8
RAY_FROM_NETWORKS = 100


def has_gpu() -> bool:
    """Whether PyTorch can use a GPU here. A machine without NVIDIA's driver is spared its import."""
    return bool(shutil.which("nvidia-smi")) and torch.cuda.is_available() and usable_device("cuda") == "cuda"


def check_engine_name(name: str, address: str | None) -> None:
    """Refuse an unknown engine, and a Ray address for the local one."""
    if name not in ENGINES:
        raise InputError(f"{name!r} is not an engine. {suggest(name, ENGINES)}")
    if name == "local" and address:
        raise InputError("The local engine takes no Ray address.")


def check_resources(name: str, address: str | None, resources: Resources) -> None:
    """Refuse `resources` that the engine would ignore, or that need a cluster where there is none."""
    if name == "local" and (options := _ray_options(resources)):
        raise InputError(
            f"The local engine cannot apply {' or '.join(options)}, which only Ray does. Change the study's "
            "`resources`, or use `--engine ray`."
        )
    if name != "local" and (_cluster_address(name, address) or is_connected()):
        return
    if resources.autoscaling:
        raise InputError(
            "`resources.autoscaling` waits for a cluster to grow, and no cluster is given. Remove it, or give the "
            "cluster's address with `--ray-address`."
        )
    if resources.gpus and name != "ray" and not has_gpu():  # Ray counts its GPUs itself, once it has started
        raise InputError("The study asks for GPUs, and PyTorch finds none on this machine. Remove `resources.gpus`.")


def choose_engine(name: str, address: str | None, resources: Resources, n_networks: int) -> str:
    """Decide between "local" and "ray".

    Parameters
    ----------
    name : {"auto", "local", "ray"}
    address : str or None
        Of a Ray cluster. By default, that of ``RAY_ADDRESS``.
    resources : Resources
    n_networks : int
        About how many the run will train.

    Examples
    --------
    >>> choose_engine("auto", None, Resources(replicas=2), n_networks=6)
    'ray'
    """
    if name != "auto":
        return name
    if _cluster_address(name, address) or _ray_options(resources):
        return "ray"
    on_gpu = n_networks > 0 and resources.gpus != 0 and has_gpu()
    on_many_cores = cores() >= RAY_FROM_CORES and n_networks >= RAY_FROM_NETWORKS
    return "ray" if on_gpu or on_many_cores else "local"


@contextmanager
def open_engine(
    name: str, address: str | None, resources: Resources, cache: Cache, n_networks: int, say: Callable[[str], None]
) -> Iterator[Engine]:
    """Start the engine that `choose_engine` picks, for `resources` that have passed `check_resources`.

    Parameters
    ----------
    name, address, resources, n_networks
        As for `choose_engine`.
    cache : Cache
        A cluster's scratch folder goes there, where every node can read it. Ray Tune's results go beside it.
    say : callable
        Shows a message to the user.

    Yields
    ------
    Engine
    """
    if choose_engine(name, address, resources, n_networks) == "local":
        yield _local_engine(resources)
        return
    address = _cluster_address(name, address)
    on_one_machine = not address and not is_connected()
    with connected(address, None if address else cores(), resources.autoscaling), ExitStack() as stack:
        # These import Ray, which reads its settings then: not before `connected` has made them.
        from omistrata.actors.on_ray.engine import RayEngine
        from omistrata.actors.on_ray.resources import WorkerResources
        from omistrata.actors.on_ray.storage import require_shared

        worker_resources = WorkerResources.check(resources)
        if on_one_machine:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="omistrata-", ignore_cleanup_errors=True))
        else:
            scratch = stack.enter_context(cache.scratch())
            require_shared(scratch)
        experiments = f"{files.parent(cache.folder)}/ray_results"
        yield stack.enter_context(closing(RayEngine(worker_resources, scratch, experiments, say, on_one_machine)))


def _cluster_address(name: str, address: str | None) -> str | None:
    return None if name == "local" else address or os.environ.get("RAY_ADDRESS")


def _ray_options(resources: Resources) -> list[str]:
    """The settings that only Ray can apply, as a message names them."""
    in_use = {
        f"`replicas: {resources.replicas}`": resources.replicas > 1,
        "`autoscaling: true`": resources.autoscaling,
        f"`gpus: {resources.gpus}`": 0 < (resources.gpus or 0) < 1,
    }
    return [option for option, used in in_use.items() if used]


def _local_engine(resources: Resources) -> LocalEngine:
    """Workers of several `cpus` are cut to as many as fit, and to one on a machine that is smaller than one."""
    room = max(1, int(cores() / resources.cpus))
    workers = resources.workers or room
    if resources.cpus > 1:
        workers = min(workers, room)
    device = "cuda" if resources.gpus != 0 and has_gpu() else "cpu"
    return LocalEngine(workers, Hardware(device, resources.mixed_precision))
