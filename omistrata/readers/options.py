"""The study-file keys that say how to read a file. Each is needed only where a file is ambiguous."""

import codecs
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, field_validator


class TableOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header_line: PositiveInt | None = None
    sheet: str | None = None
    patients_in: Literal["columns", "rows"] | None = None

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding; try utf-8 or cp1252") from None


class MatrixOptions(TableOptions):
    value: str | None = None  # the measurement to take, where a sample has several
    modality: str | None = None  # of a MuData file
    sequenced: str | None = None  # a file that lists every sequenced sample, for a MAF
