"""What each worker takes from a cluster. Ray would wait for ever on a request it cannot meet."""

from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

from omistrata.errors import InputError
from omistrata.models.hardware import Hardware
from omistrata.storage import files
from omistrata.study.schema import Resources


@dataclass
class WorkerResources:
    asked: Resources
    gpus: float

    @classmethod
    def check(cls, asked: Resources) -> "WorkerResources":
        worker_resources = cls(
            asked, min(1, ray.cluster_resources().get("GPU", 0)) if asked.gpus is None else asked.gpus
        )
        if asked.autoscaling:
            if not asked.workers or asked.gpus is None:
                raise InputError(
                    "With `resources.autoscaling`, set `workers` and `gpus` too: the nodes are not there yet."
                )
            return worker_resources
        wanted = max(asked.workers or 1, asked.replicas)
        if (room := worker_resources._room(True)) < wanted:
            held = "; ".join(f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs" for node in _nodes()[:8])
            raise InputError(
                f"The study asks for {wanted} workers of {asked.cpus:g} CPUs and {worker_resources.gpus:g} GPUs each, "
                f"and the cluster has room for {room} (its nodes: {held}). Lower `resources`, add nodes, or "
                "set `resources.autoscaling: true` if the cluster can grow."
            )
        return worker_resources

    @property
    def hardware(self) -> Hardware:
        return Hardware("cuda" if self.gpus else "cpu", self.asked.mixed_precision, self.asked.replicas)

    def bundle(self, gpu: bool) -> dict[str, float]:
        return {"CPU": self.asked.cpus} | ({"GPU": self.gpus} if gpu and self.gpus else {})

    def options(self, gpu: bool) -> dict[str, Any]:
        return {f"num_{kind.lower()}s": amount for kind, amount in self.bundle(gpu).items()}

    def workers(self, gpu: bool) -> int:
        """As many as the living nodes hold now, up to the study's number."""
        room = self._room(gpu)
        if self.asked.autoscaling and self.asked.workers:
            return self.asked.workers if gpu else max(self.asked.workers, room)
        return max(1, min(room, self.asked.workers or room))

    def _room(self, gpu: bool) -> int:
        bundle = self.bundle(gpu)
        return sum(min(int(node.get(kind, 0) / amount + 1e-9) for kind, amount in bundle.items()) for node in _nodes())


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def require_shared(folder: str) -> None:
    """Every node that can work must see what the driver writes there."""
    files.write(marker := f"{folder}/marker", b"omistrata")
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    look = ray.remote(num_cpus=0)(_trouble)
    looks = [look.options(scheduling_strategy=OnNode(node["NodeID"], soft=True)).remote(marker) for node in nodes]
    for node, trouble in zip(nodes, ray.get(looks)):
        if trouble:
            raise InputError(
                f"The node {node['NodeManagerHostname']} cannot read the output folder ({trouble}) "
                "Give an s3:// folder as --out, and its credentials to every node."
            )


def _trouble(marker: str) -> str | None:
    try:
        files.read(marker)
    except InputError as error:
        return str(error)
    return None
