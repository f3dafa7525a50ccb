"""What each worker takes from a cluster. Ray would wait for ever on a request it cannot meet."""

import math
from dataclasses import dataclass, replace
from typing import Any

import ray

from omistrata.errors import InputError
from omistrata.models.hardware import Hardware
from omistrata.study.compute import Resources

MOST_ON_A_GPU = 4  # workers, by default; each takes about half a gigabyte of its memory
SMALL_JOB_BYTES = 2**28  # a job that needs less reserves no memory


@dataclass(frozen=True)
class WorkerResources:
    """A study's `resources` on the connected cluster. Methods take `gpu`: whether the work can use one.

    Attributes
    ----------
    requested : Resources
    gpus : float
        Of each worker. By default, a share of one if the cluster has any.
    """

    requested: Resources
    gpus: float

    @classmethod
    def check(cls, requested: Resources) -> "WorkerResources":
        """Settle the defaults, and refuse a request that the cluster has no room for."""
        gpus = _default_share(requested.cpus) if requested.gpus is None else requested.gpus
        worker_resources = cls(requested, gpus)
        if requested.autoscaling:
            if not requested.workers or requested.gpus is None:
                raise InputError(
                    "With `resources.autoscaling`, set `workers` and `gpus` too: the nodes are not there yet."
                )
            return worker_resources
        # By default the GPUs serve as many workers as they hold, and the other workers do without.
        requests = [(worker_resources, requested.gpus is not None, requested.workers or 1)]
        for shape, gpu, wanted in [*requests, (worker_resources.whole_gpu, True, requested.replicas)]:
            if (room := shape._room(gpu)) >= wanted:
                continue
            nodes = "; ".join(f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs" for node in _nodes()[:8])
            raise InputError(
                f"The study asks for {wanted} workers of {requested.cpus:g} CPUs and {shape.gpus * gpu:g} GPUs each, "
                f"and the cluster has room for {room} (its nodes: {nodes}). Lower `resources`, add nodes, or "
                "set `resources.autoscaling: true` if the cluster can grow."
            )
        return worker_resources

    @property
    def whole_gpu(self) -> "WorkerResources":
        """Those of a large fit, which shares a GPU only if the study says so."""
        return replace(self, gpus=math.ceil(self.gpus)) if self.requested.gpus is None else self

    @property
    def hardware(self) -> Hardware:
        """What the workers compute on."""
        return Hardware("cuda" if self.gpus else "cpu", self.requested.mixed_precision, self.requested.replicas)

    def per_worker(self, gpu: bool) -> dict[str, float]:
        """One worker's amounts, as Ray Train and Ray Tune take them."""
        return {"CPU": self.requested.cpus} | ({"GPU": self.gpus} if gpu and self.gpus else {})

    def options(self, gpu: bool, memory: int) -> dict[str, Any]:
        """The same, as the options of a Ray task that needs about `memory` bytes.

        They are rounded up to a power of two, since Ray keeps a queue for each request, and cut to what a node has.
        """
        options = {f"num_{kind.lower()}s": amount for kind, amount in self.per_worker(gpu).items()}
        if memory < SMALL_JOB_BYTES:
            return options
        largest = max((node.get("memory", 0) for node in _nodes() if node.get("CPU")), default=math.inf)
        return options | {"memory": int(min(2 ** math.ceil(math.log2(memory)), largest))}

    def workers(self, gpu: bool) -> int:
        """As many as the living nodes hold now, up to the study's number."""
        room = self._room(gpu)
        if self.requested.autoscaling and self.requested.workers:
            return self.requested.workers if gpu else max(self.requested.workers, room)
        return max(1, min(room, self.requested.workers or room))

    def _room(self, gpu: bool) -> int:
        amounts = self.per_worker(gpu)
        return sum(min(int(node.get(kind, 0) / amount + 1e-9) for kind, amount in amounts.items()) for node in _nodes())


def _default_share(cpus: float) -> float:
    """As many workers share a GPU as its node has cores for, up to `MOST_ON_A_GPU`."""
    per_gpu = [node.get("CPU", 0) / cpus / node["GPU"] for node in _nodes() if node.get("GPU")]
    return 1 / 2 ** int(math.log2(min(max(*per_gpu, 1), MOST_ON_A_GPU))) if per_gpu else 0


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
