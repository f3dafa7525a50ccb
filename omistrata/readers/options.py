"""The study-file keys that say how to read a file. Each is needed only where a file is ambiguous."""

import codecs
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, field_validator


class TableOptions(BaseModel):
    """How to read a table.

    Attributes
    ----------
    encoding : str, optional
        Of text that is not Unicode, such as `cp1252`.
    decimal : {".", ","}, optional
    header_line : int, optional
        Counted from 1.
    sheet : str, optional
        Of a workbook; or an object of an R file.
    patients_in : {"columns", "rows"}, optional
    """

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
    """How to read an omics file: the keys of `TableOptions`, and these.

    Attributes
    ----------
    value : str, optional
        The measurement to take, where a sample has several.
    modality : str, optional
        Of a MuData file.
    sequenced : str, optional
        For a MAF, a file that lists every sequenced sample.
    pattern : str, optional
        For a folder, which of its files to read, such as `*.genes.results`.
    """

    value: str | None = None
    modality: str | None = None
    sequenced: str | None = None
    pattern: str | None = None
