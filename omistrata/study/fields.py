"""The kinds of value that the sections of a study file share."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator, ValidationInfo

from omistrata.readers.containers import IN_MEMORY, InMemory, is_container
from omistrata.storage import files


def _absolute(path: str, info: ValidationInfo) -> str:
    return files.absolute(path, (info.context or {}).get("folder", ""))


def _source(given: Any, info: ValidationInfo) -> str | InMemory:
    if isinstance(given, InMemory):
        return given
    if is_container(given):
        return InMemory(given)
    if not files.is_location(given):
        raise ValueError(f"give a path, a data frame, an AnnData or a MuData, and not {type(given).__name__!r}")
    return InMemory() if given == IN_MEMORY else _absolute(os.fspath(given), info)


def _dumped(source: str | InMemory, info: pydantic.SerializationInfo) -> Any:
    if isinstance(source, str):
        return source
    return IN_MEMORY if info.mode_is_json() or source.data is None else source.data


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .+()-]{0,98}[\w+)])?", name):
        raise ValueError(f"{name!r} names a folder: use up to 100 letters, digits, spaces and _ . + - ( )")
    return name


# Made absolute, starting at the study file's folder
Path = Annotated[
    str, BeforeValidator(lambda path: str(path) if hasattr(path, "__fspath__") else path), AfterValidator(_absolute)
]
# A `Path`, or data in its place. JSON never holds the data.
Source = Annotated[str | InMemory, PlainValidator(_source), PlainSerializer(_dumped)]
# Of an omics or a task, which also names a folder
Name = Annotated[str, AfterValidator(_folder_name)]
# A lone value stands for a list of one
OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
ColumnNames = Annotated[list[str], OneOrMany]
# `rna: rna.tsv` stands for `rna: {path: rna.tsv}`
OrJustPath = BeforeValidator(
    lambda value: (
        value if isinstance(value, Mapping | pydantic.BaseModel) and not is_container(value) else {"path": value}
    )
)


class Section(pydantic.BaseModel):
    """A part of the study file. It cannot be changed, and refuses keys that it does not know."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


def without_data(value: Any) -> Any:
    """A copy of a section, with nothing but its place for each `InMemory`, so that it is cheap to send to workers."""
    if isinstance(value, InMemory):
        return replace(value, data=None)
    if isinstance(value, Section):
        return value.model_copy(update={key: without_data(getattr(value, key)) for key in value.model_fields_set})
    if isinstance(value, dict):
        return {key: without_data(item) for key, item in value.items()}
    return list(map(without_data, value)) if isinstance(value, list) else value
