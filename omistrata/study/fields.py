"""The kinds of value that the sections of a study file share."""

import re
from collections.abc import Mapping
from typing import Annotated

import pydantic
from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from omistrata.storage import files


def _absolute(path: str, info: ValidationInfo) -> str:
    return files.absolute(path, (info.context or {}).get("folder", ""))


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .+()-]{0,98}[\w+)])?", name):
        raise ValueError(f"{name!r} names a folder: use up to 100 letters, digits, spaces and _ . + - ( )")
    return name


# Made absolute, starting at the study file's folder
Path = Annotated[
    str, BeforeValidator(lambda path: str(path) if hasattr(path, "__fspath__") else path), AfterValidator(_absolute)
]
# Of an omics or a task, which also names a folder
Name = Annotated[str, AfterValidator(_folder_name)]
# A lone value stands for a list of one
OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
ColumnNames = Annotated[list[str], OneOrMany]
# `rna: rna.tsv` stands for `rna: {path: rna.tsv}`
OrJustPath = BeforeValidator(
    lambda value: value if isinstance(value, Mapping | pydantic.BaseModel) else {"path": value}
)


class Section(pydantic.BaseModel):
    """A part of the study file. It cannot be changed, and refuses keys that it does not know."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)
