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
    """Write plain values, arrays and stored classes, nested at will. Tuples come back as lists.

    Examples
    --------
    >>> from_bytes(to_bytes({"weights": np.ones(2), "features": ["TP53", "MYC"]}))
    {'weights': array([1., 1.]), 'features': ['TP53', 'MYC']}
    """
    arrays: dict[str, np.ndarray] = {}

    def leaf(array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind == "U":
            return {"text": array.tolist()}
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(array)
        return {"array": name}

    structure = json.dumps(flatten(value, leaf)).encode()
    return safetensors.numpy.save(arrays | {STRUCTURE: np.frombuffer(structure, np.uint8)})


def from_bytes(data: bytes, version: int = MODEL_FORMAT_VERSION) -> Any:
    """Read what `to_bytes` wrote.

    Parameters
    ----------
    data : bytes
    version : int
        The model format that it was written in. Older records are migrated.

    Raises
    ------
    ValueError
        If the data are damaged, or hold a tag or a field that no imported class declares.
    """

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
    stored_type = BY_TAG[tag]
    return stored_type.cls(**{stored_type.attributes[field]: value for field, value in fields.items()})
