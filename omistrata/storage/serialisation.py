"""Records as bytes: one safetensors file, with their structure as JSON in one of its tensors.

Reading runs no code from the file. It builds only the dataclasses that are declared with `stored`.
"""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from omistrata.storage.migrations import MODEL_FORMAT_VERSION, Fields, StoredRecord, map_records, migrate
from omistrata.storage.records import BY_TAG, flatten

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


def from_bytes(data: bytes, version: int = MODEL_FORMAT_VERSION) -> Any:
    """Read what `to_bytes` wrote in that model format `version`. Raises ValueError for anything else."""

    def decode(node: Any) -> Any:
        if isinstance(node, list):
            return node if set(map(type, node)) == {str} else [decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        if "text" in node:
            return np.array(node["text"], str)
        if "dict" in node:
            return {key: decode(item) for key, item in node["dict"].items()}
        return StoredRecord(node["record"], {key: decode(item) for key, item in node["fields"].items()})

    try:
        arrays = safetensors.numpy.load(data)
        return map_records(migrate(decode(json.loads(arrays[STRUCTURE].tobytes())), version), _build)
    except (safetensors.SafetensorError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"not a record: {error}") from error


def _build(tag: str, fields: Fields) -> Any:
    kind = BY_TAG[tag]
    return kind.cls(**{kind.attributes[field]: value for field, value in fields.items()})
