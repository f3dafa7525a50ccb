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
MISSING_NUMBER = [*MISSING, "none", "-", "–", "—", "#nv"]

_NUMERIC = re.compile(r"[-+−]?(\d[\d.,'’ \xa0\u202f]*|[.,]\d+|inf|infinity)(e[-+]?\d+)?", re.IGNORECASE)
_WITH_MARK = {".": r"[-+−]?(\d*|\d{1,3}(,\d{3})+)\.\d+", ",": r"[-+−]?(\d*|\d{1,3}(\.\d{3})+),\d+"}
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def plain(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number nor a missing one."""
    return not _NUMERIC.fullmatch(cell) and cell.casefold() not in MISSING_NUMBER


def decimal_mark(cells: Iterable[str], separator: str, place: str) -> str:
    """The decimal mark that these cells use. `1,234` and `1.234` alone do not always tell."""
    doubtful: dict[str, str] = {}
    largest = 0  # whole number without a mark
    for cell in cells:
        largest = max(largest, int(cell)) if cell.isdecimal() and len(cell) < 20 else largest
        for mark, pattern in _WITH_MARK.items():
            if mark in cell and re.fullmatch(pattern + r"([eE][-+]?\d+)?", cell):
                if not _GROUPED.fullmatch(cell):
                    return mark
                doubtful.setdefault(mark, cell)
    thousands = (separator == ";" or 100 <= largest < 1000) and "," not in doubtful
    if cell := doubtful.get("." if thousands else ",", ""):
        raise InputError(
            f"{place}: {cell!r} could hold a decimal mark or a thousands mark. "
            "Set `decimal: ','` or `decimal: '.'` for this file in the study."
        )
    return "," if separator == ";" else "."


def numbers(cells: pl.Series, decimal: str) -> tuple[pl.Series, int | None]:
    """Trimmed cells as float64, null where missing, and the position of the first that is no number."""
    thousands = "." if decimal == "," else ","
    grouped = cells.str.contains(rf"^[-+−]?[1-9]\d{{0,2}}([{thousands}'’ \xa0\u202f]\d{{3}})+(\{decimal}\d*)?$")
    text = cells.str.replace_all(rf"[{thousands}'’ \xa0\u202f]", "").zip_with(grouped.fill_null(False), cells)
    text = text.str.replace_many([thousands, decimal, "−"], ["x", ".", "-"])
    values = text.cast(pl.Float64, strict=False).fill_nan(None)
    bad = (values.is_null() & ~cells.str.to_lowercase().is_in(MISSING_NUMBER)) | values.is_infinite()
    found = bad.fill_null(False).arg_true()
    return values, found[0] if len(found) else None


def not_a_number(place: str, cell: str) -> InputError:
    if re.fullmatch(r"[-+−]?(inf|infinity|[\d.]+e\+?\d+)", cell, re.IGNORECASE):
        return InputError(
            f"{place}: {cell!r} is infinite, perhaps the log of zero. "
            "Add a pseudocount before taking logs, or write NA there."
        )
    fix = "Set `decimal` for this file in the study." if not is_text(cell) else "Correct it, or write NA."
    return InputError(f"{place}: {cell[:60]!r} is text where a number should be. {fix}")
