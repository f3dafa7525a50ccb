"""Fitted state is plain data: dataclasses of numbers, text, arrays, lists, dicts and each other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from dataclasses import fields as dataclass_fields
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from omistrata.storage.hashing import digest_bytes
from omistrata.storage.matrix import OmicsMatrix

Kind = TypeVar("Kind")


@dataclass(frozen=True)
class StoredType:
    """How one class is written: its tag, and the attribute behind each stored field."""

    tag: str
    cls: type
    attributes: dict[str, str]


BY_TAG: dict[str, StoredType] = {}
BY_CLASS: dict[type, StoredType] = {}


def stored(tag: str, *, fields: str, **renamed: str) -> Callable[[type[Kind]], type[Kind]]:
    """Declare that a dataclass may be saved, and under which names.

    The tag and the field names are the format. The class may move or be renamed freely.

    Parameters
    ----------
    tag : str
        The type's name in files.
    fields : str
        The stored fields' names, separated by spaces.
    **renamed : str
        For an attribute that has another name than its stored field, ``attribute="field"``.

    Raises
    ------
    TypeError
        If the class's attributes are not the declared fields, or the tag is taken.
    """

    def register(cls: type[Kind]) -> type[Kind]:
        names = [field.name for field in dataclass_fields(cls)]  # type: ignore[arg-type]
        attributes = {renamed.get(name, name): name for name in names}
        if set(attributes) != set(fields.split()):
            raise TypeError(
                f"{cls.__name__} has the fields {names}, and {tag!r} stores {fields.split()}. Pass a renamed "
                "attribute's stored name to `stored`; for a new field of a saved model, add a migration."
            )
        if tag in BY_TAG:
            raise TypeError(f"The tag {tag!r} is taken by {BY_TAG[tag].cls.__name__}.")
        BY_TAG[tag] = BY_CLASS[cls] = StoredType(tag, cls, attributes)
        return cls

    return register


def flatten(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """Turn a value into what JSON can hold.

    Parameters
    ----------
    value : object
        Numbers, text, lists, tuples, dicts and stored classes, nested at will.
    leaf : callable
        Gives the JSON for anything else, such as an array.

    Examples
    --------
    >>> flatten({"shape": (2, 3), "weights": np.ones(2)}, np.ndarray.tolist)
    {'dict': {'shape': [2, 3], 'weights': [1.0, 1.0]}}
    """
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return value if set(map(type, value)) == {str} else [flatten(item, leaf) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: flatten(item, leaf) for key, item in value.items()}}
    if stored_type := BY_CLASS.get(type(value)):
        fields = {field: flatten(getattr(value, name), leaf) for field, name in stored_type.attributes.items()}
        return {"record": stored_type.tag, "fields": fields}
    return leaf(value)


def digest(value: Any) -> str:
    """A hash of everything that a computation on this value could depend on.

    An array counts by its type, shape and content; an omics by its key; and a function or class by its name alone.

    Examples
    --------
    >>> digest([np.ones(2), "rna"]) == digest([np.ones(2, np.float32), "rna"])
    False
    """

    def leaf(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            is_text = item.dtype.kind in "OU"
            content = item.tolist() if is_text else digest_bytes(np.ascontiguousarray(item).ravel().data)
            return [item.dtype.str, item.shape, content]
        if isinstance(item, OmicsMatrix):
            return item.key
        if isinstance(item, BaseModel):
            return [type(item).__name__, item.model_dump_json()]
        if is_dataclass(item):
            return [type(item).__name__, flatten(_fields(item), leaf)]
        return f"{item.__module__}.{item.__qualname__}"

    return digest_bytes(repr(flatten(value, leaf)).encode())


def find(value: Any, kind: type[Kind]) -> Iterator[Kind]:
    """Every record of one kind inside a value."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, dict):
        yield from find(list(value.values()), kind)
    elif type(value) in BY_CLASS:
        yield from find(_fields(value), kind)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from find(item, kind)


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclass_fields(value) if field.compare}
