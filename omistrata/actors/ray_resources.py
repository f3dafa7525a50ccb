"""What each worker takes from a cluster. Ray would wait for ever on a request it cannot meet."""

from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

from omistrata.errors import InputError
from omistrata.models.hardware import Hardware
from omistrata.storage import files
from omistrata.study.compute import Resources


@dataclass(frozen=True)
class WorkerResources:
    """A study's `resources` on the connected cluster. Methods take `gpu`: whether the work can use one.

    Attributes
    ----------
    requested : Resources
    gpus : float
        Of each worker. By default, one if the cluster has any.
    """

    requested: Resources
    gpus: float

    @classmethod
    def check(cls, requested: Resources) -> "WorkerResources":
        """Settle the defaults, and refuse a request that the cluster has no room for."""
        gpus = min(1, ray.cluster_resources().get("GPU", 0)) if requested.gpus is None else requested.gpus
        worker_resources = cls(requested, gpus)
        if requested.autoscaling:
            if not requested.workers or requested.gpus is None:
                raise InputError(
                    "With `resources.autoscaling`, set `workers` and `gpus` too: the nodes are not there yet."
                )
            return worker_resources
        wanted = max(requested.workers or 1, requested.replicas)
        if (room := worker_resources._room(True)) < wanted:
            nodes = "; ".join(f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs" for node in _nodes()[:8])
            raise InputError(
                f"The study asks for {wanted} workers of {requested.cpus:g} CPUs and {gpus:g} GPUs each, "
                f"and the cluster has room for {room} (its nodes: {nodes}). Lower `resources`, add nodes, or "
                "set `resources.autoscaling: true` if the cluster can grow."
            )
        return worker_resources

    @property
    def hardware(self) -> Hardware:
        """What the workers compute on."""
        return Hardware("cuda" if self.gpus else "cpu", self.requested.mixed_precision, self.requested.replicas)

    def per_worker(self, gpu: bool) -> dict[str, float]:
        """One worker's amounts, as Ray Train and Ray Tune take them."""
        return {"CPU": self.requested.cpus} | ({"GPU": self.gpus} if gpu and self.gpus else {})

    def options(self, gpu: bool) -> dict[str, Any]:
        """The same, as the options of a Ray task."""
        return {f"num_{kind.lower()}s": amount for kind, amount in self.per_worker(gpu).items()}

    def workers(self, gpu: bool) -> int:
        """As many as the living nodes hold now, up to the study's number."""
        room = self._room(gpu)
        if self.requested.autoscaling and self.requested.workers:
            return self.requested.workers if gpu else max(self.requested.workers, room)
        return max(1, min(room, self.requested.workers or room))

    def _room(self, gpu: bool) -> int:
        amounts = self.per_worker(gpu)
        return sum(min(int(node.get(kind, 0) / amount + 1e-9) for kind, amount in amounts.items()) for node in _nodes())


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def require_shared(folder: str) -> None:
    """Refuse a folder in which some node that can work does not see what the driver writes."""
    marker = f"{folder}/marker"
    files.write(marker, b"omistrata")
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    task = ray.remote(num_cpus=0)(_read_error)
    reads = [task.options(scheduling_strategy=OnNode(node["NodeID"], soft=True)).remote(marker) for node in nodes]
    for node, error in zip(nodes, ray.get(reads)):
        if error:
            raise InputError(
                f"The node {node['NodeManagerHostname']} cannot read the output folder ({error}) "
                "Give an s3:// folder as --out, and its credentials to every node."
            )


def _read_error(marker: str) -> str | None:
    try:
        files.read(marker)
    except InputError as error:
        return str(error)
    return None
