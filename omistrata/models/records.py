"""Fitted state is plain data: dataclasses of numbers, text, arrays, lists, dicts and each other."""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
import xxhash
from pydantic import BaseModel

from omistrata.models.matrix import Omics

Kind = TypeVar("Kind")


class Record:
    """Marks a dataclass that may be stored. Its module, name and fields are part of the model format."""


def flatten(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """The value as JSON. `leaf` gives the JSON for arrays, and for anything that is not a record."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return value if set(map(type, value)) == {str} else [flatten(item, leaf) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: flatten(item, leaf) for key, item in value.items()}}
    if isinstance(value, Record):
        name = f"{type(value).__module__.removeprefix('omistrata.models.')}.{type(value).__name__}"
        return {"record": name, "fields": {key: flatten(item, leaf) for key, item in _fields(value).items()}}
    return leaf(value)


def digest(value: Any) -> str:
    """A hash of everything that a computation on this value could depend on."""

    def leaf(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            content = item.tolist() if item.dtype.kind in "OU" else _hash(np.ascontiguousarray(item).ravel().data)
            return [item.dtype.str, item.shape, content]
        if isinstance(item, Omics):
            return item.key
        if isinstance(item, BaseModel):
            return [type(item).__name__, item.model_dump_json()]
        if is_dataclass(item):
            return [type(item).__name__, flatten(_fields(item), leaf)]
        return f"{item.__module__}.{item.__qualname__}"

    return _hash(repr(flatten(value, leaf)).encode())


def find(value: Any, kind: type[Kind]) -> Iterator[Kind]:
    """Every record of one kind inside a value."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, Record | dict):
        yield from find(list((value if isinstance(value, dict) else _fields(value)).values()), kind)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from find(item, kind)


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}


def _hash(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)
