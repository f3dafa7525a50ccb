"""Folders and files as a cluster sees them."""

from collections.abc import Callable
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

from omistrata.errors import InputError
from omistrata.storage import files


def storage_options(folder: str) -> dict[str, Any]:
    """A folder, as the `RunConfig` of Ray Train or Ray Tune takes it."""
    if not files.is_remote(folder):
        return {"storage_path": folder}
    from pyarrow.fs import FSSpecHandler, PyFileSystem

    fs, path = files.locate(folder)
    return {"storage_path": path, "storage_filesystem": PyFileSystem(FSSpecHandler(fs))}


def require_shared(folder: str) -> None:
    """Refuse a folder in which some node that can work does not see what the driver writes."""
    marker = f"{folder}/marker"
    files.write(marker, b"omistrata")
    for node, found in _on_each_node(files.read, marker):
        if isinstance(found, InputError):
            raise InputError(
                f"The node {node} cannot read the output folder ({found}) "
                "Give an s3:// folder as --out, and its credentials to every node."
            )


def is_shared(uris: list[str]) -> bool:
    """Whether every node that can work finds these files, of the same size and age as the driver does.

    Nodes that are yet to start are trusted with object stores alone.
    """
    here = _stamps(uris)
    found = [stamps for _, stamps in _on_each_node(_stamps, uris)]
    return all(stamps == here for stamps in found) if found else all(map(files.is_remote, uris))


def _stamps(uris: list[str]) -> list[str]:
    return [files.stamp(uri) for uri in uris]


def _on_each_node(function: Callable[[Any], Any], argument: Any) -> list[tuple[str, Any]]:
    """Each working node's name, and the function's result or InputError there."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    task = ray.remote(num_cpus=0)(_attempt)
    placed = (task.options(scheduling_strategy=OnNode(node["NodeID"], soft=True)) for node in nodes)
    results = ray.get([one.remote(function, argument) for one in placed])
    return [(node["NodeManagerHostname"], result) for node, result in zip(nodes, results)]


def _attempt(function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except InputError as error:
        return error
