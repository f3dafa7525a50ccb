"""Records as bytes: one safetensors file, with their structure as JSON in one of its tensors.

Reading runs no code from the file. It builds only dataclasses of `omistrata.models` that are marked
as records.
"""

import json
import re
from importlib import import_module
from typing import Any

import numpy as np
import safetensors.numpy

from omistrata.models.records import Record, flatten

STRUCTURE = "structure"


def to_bytes(value: Any) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def leaf(array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind == "U":
            return {"text": array.tolist()}
        arrays[name := str(len(arrays))] = np.ascontiguousarray(array)
        return {"array": name}

    structure = json.dumps(flatten(value, leaf)).encode()
    return safetensors.numpy.save(arrays | {STRUCTURE: np.frombuffer(structure, np.uint8)})


def from_bytes(data: bytes) -> Any:
    """Raises ValueError for anything that `to_bytes` did not write."""

    def build(node: Any) -> Any:
        if isinstance(node, list):
            return node if set(map(type, node)) == {str} else [build(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        if "text" in node:
            return np.array(node["text"], str)
        if "dict" in node:
            return {key: build(item) for key, item in node["dict"].items()}
        return _record_class(node["record"])(**{key: build(item) for key, item in node["fields"].items()})

    try:
        arrays = safetensors.numpy.load(data)
        return build(json.loads(arrays[STRUCTURE].tobytes()))
    except (safetensors.SafetensorError, KeyError, TypeError, AttributeError, ModuleNotFoundError) as error:
        raise ValueError(f"not a record: {error}") from error


def _record_class(name: str) -> type[Record]:
    if match := re.fullmatch(r"([a-z_]+(?:\.[a-z_]+)?)\.([A-Z]\w*)", name):
        found = getattr(import_module(f"omistrata.models.{match[1]}"), match[2])
        if isinstance(found, type) and issubclass(found, Record):
            return found
    raise ValueError(f"{name!r} is not a kind of record")
