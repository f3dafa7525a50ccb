"""What the text in a table's cells means: missing values, numbers and decimal marks."""

import re
from collections.abc import Iterable

import polars as pl

from omistrata.errors import InputError

MISSING = [
    *("", "na", "n/a", "#n/a", "<na>", "nan", "null", "--", "'--", "unknown", "not reported"),
    *("not available", "not applicable", "[not available]", "[not applicable]", "[not evaluated]"),
    *("[not reported]", "[unknown]", "[discrepancy]", "[pending]", "[completed]"),
    *(".", "?", "n.a.", "#value!", "#ref!", "#div/0!", "#num!"),
]
# These can be real labels ("-" beside "+"), but never numbers.
MISSING_NUMBER = [*MISSING, "none", "-", "–", "—", "#nv", "no data"]

_NUMERIC = re.compile(r"[-+−]?(\d[\d.,'’ \xa0\u202f]*|[.,]\d+|inf|infinity)(e[-+]?\d+)?", re.IGNORECASE)
_WITH_MARK = {".": r"[-+−]?(\d*|\d{1,3}(,\d{3})+)\.\d+", ",": r"[-+−]?(\d*|\d{1,3}(\.\d{3})+),\d+"}
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def plain(name: str) -> str:
    """A column name without its case, spaces and punctuation.

    Examples
    --------
    >>> plain("Hugo_Symbol")
    'hugosymbol'
    """
    return re.sub(r"[\W_]+", "", name.casefold())


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number nor a missing one."""
    return not _NUMERIC.fullmatch(cell) and cell.casefold() not in MISSING_NUMBER


def decimal_mark(cells: Iterable[str], separator: str, place: str) -> str:
    """Find the decimal mark that some cells use.

    Parameters
    ----------
    cells : iterable of str
    separator : str
        Of the file's columns. Semicolons suggest decimal commas.
    place : str
        The file or column, for messages.

    Returns
    -------
    {".", ","}

    Raises
    ------
    InputError
        If cells such as `1,234` could be read either way, and no other cell tells.

    Examples
    --------
    >>> decimal_mark(["1,234", "0,5"], ";", "rna.csv")
    ','
    """
    doubtful: dict[str, str] = {}
    largest = 0  # whole number without a mark
    for cell in cells:
        if cell.isdecimal() and len(cell) < 20:
            largest = max(largest, int(cell))
        for mark, pattern in _WITH_MARK.items():
            if mark in cell and re.fullmatch(pattern + r"([eE][-+]?\d+)?", cell):
                if not _GROUPED.fullmatch(cell):
                    return mark
                doubtful.setdefault(mark, cell)
    # "1.234" is in doubt only in a European file, or beside whole numbers that stop just short of a thousand.
    dot_may_group = (separator == ";" or 100 <= largest < 1000) and "," not in doubtful
    if cell := doubtful.get("." if dot_may_group else ",", ""):
        raise InputError(
            f"{place}: {cell!r} could hold a decimal mark or a thousands mark. "
            "Set `decimal: ','` or `decimal: '.'` for this file in the study."
        )
    return "," if separator == ";" else "."


def numbers(cells: pl.Series, decimal: str) -> tuple[pl.Series, int | None]:
    """Parse trimmed cells as numbers, with or without thousands marks.

    Parameters
    ----------
    cells : polars.Series of str
    decimal : {".", ","}

    Returns
    -------
    values : polars.Series of float64
        Null where a cell is missing.
    first_bad : int or None
        The position of the first cell that is text or infinite.

    Examples
    --------
    >>> values, first_bad = numbers(pl.Series(["1.234,5", "NA", "high"]), ",")
    >>> values.to_list(), first_bad
    ([1234.5, None, None], 2)
    """
    thousands = "." if decimal == "," else ","
    grouped = cells.str.contains(rf"^[-+−]?[1-9]\d{{0,2}}([{thousands}'’ \xa0\u202f]\d{{3}})+(\{decimal}\d*)?$")
    text = cells.str.replace_all(rf"[{thousands}'’ \xa0\u202f]", "").zip_with(grouped.fill_null(False), cells)
    text = text.str.replace_many([thousands, decimal, "−"], ["x", ".", "-"])
    values = text.cast(pl.Float64, strict=False).fill_nan(None)
    bad = (values.is_null() & ~cells.str.to_lowercase().is_in(MISSING_NUMBER)) | values.is_infinite()
    bad_rows = bad.fill_null(False).arg_true()
    return values, bad_rows[0] if len(bad_rows) else None


def not_a_number(place: str, cell: str) -> InputError:
    """Make the error for a cell that `numbers` could not read, with the likeliest fix."""
    if re.fullmatch(r"[-+−]?(inf|infinity|[\d.]+e\+?\d+)", cell, re.IGNORECASE):
        return InputError(
            f"{place}: {cell!r} is infinite, perhaps the log of zero. "
            "Add a pseudocount before taking logs, or write NA there."
        )
    fix = "Set `decimal` for this file in the study." if not is_text(cell) else "Correct it, or write NA."
    return InputError(f"{place}: {cell[:60]!r} is text where a number should be. {fix}")
