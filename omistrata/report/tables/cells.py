"""Values as the text of a cell, on the page and in a CSV file."""

import math
import re
from typing import Any

import polars as pl

FORMULA = r"^\s*[=+\-@]|^[\t\r]"


def cell(value: Any) -> str:
    """A value as text, with three significant figures or all those of a whole number.

    Examples
    --------
    >>> [cell(value) for value in (4.1234e-05, 12345.6, None, "ESR1")]
    ['4.12e-05', '12346', '', 'ESR1']
    """
    if isinstance(value, float):
        return "" if math.isnan(value) else format(value, ".0f" if 999 <= abs(value) < 1e15 else ".3g")
    return "" if value is None else str(value)


def csv_bytes(frame: pl.DataFrame) -> bytes:
    """A figure's data as a CSV file. Text that a spreadsheet would take for a formula gets an apostrophe."""
    text = pl.col(pl.String)
    frame = frame.rename(lambda heading: re.sub(f"({FORMULA})", r"'\1", heading))
    safe = frame.drop("method", strict=False).with_columns(text.str.replace(f"({FORMULA})", "'$1"))
    return "\ufeff".encode() + safe.write_csv().encode()  # the mark tells Excel that this is UTF-8
