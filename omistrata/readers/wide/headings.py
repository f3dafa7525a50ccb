"""The edges of a wide table: rows of words under its header, and a header or an id column that is not there."""

import re
from collections.abc import Sequence

from omistrata.cohort import ids
from omistrata.cohort.cells import MISSING_NUMBER, is_text, plain
from omistrata.errors import InputError
from omistrata.readers.tables.table import Table
from omistrata.readers.wide.id_looks import form, heads_features, look_like_features

MOST_HEADING_ROWS = 8
# A row with one of these names describes the columns, even if it holds numbers.
HEADING_ROWS = ("unit", "units", "label", "class", "group", "batch")
_NAMES_IDS = re.compile(r"^(|x|index.*|unnamed0|.*(id|ids|name|names|number|no|nr|code|row|sample|patient|subject))$")


def heading_rows(table: Table) -> int:
    """How many rows under the header describe the columns, as units or groups do, and hold no measurements."""
    for count, row in enumerate(table.head[: min(MOST_HEADING_ROWS, len(table.head) - 1)]):
        if not _is_heading(row[:200], table.head[count + 1 :]):
            return count
    return min(MOST_HEADING_ROWS, len(table.head) - 1)


def _is_heading(row: list[str], below: list[list[str]]) -> bool:
    numeric = [column for column in range(1, len(row)) if any(_is_number(other[column]) for other in below[-10:])]
    cells = [row[column] for column in numeric]
    if not cells or plain(row[0]) in HEADING_ROWS:
        return bool(cells)
    n_words = sum(map(is_text, cells))
    return n_words > (len(cells) / 2 if row[0] else 0) and not any(map(_is_number, cells))


def _is_number(cell: str) -> bool:
    return not is_text(cell) and cell.casefold() not in MISSING_NUMBER


def check_ids(table: Table, first: int, rest: list[int], samples: Sequence[str], features: Sequence[str]) -> None:
    """Refuse a table whose first column, or whose header, holds measurements in the place of ids.

    Parameters
    ----------
    table : Table
    first : int
        The column that is taken to name the rows.
    rest : list of int
        The columns that may hold values.
    samples, features : sequence of str
        Ids known from elsewhere.
    """
    corner, row_names = table.header[first], table.first_cells(first)
    column_names = [table.header[column] for column in rest[:50]]
    like_a_row = look_like_features([corner]) or (form(corner) != corner and form(corner) == form(row_names[0]))
    if _have_decimals(column_names) or (like_a_row and is_text(corner) and not any(map(is_text, column_names))):
        raise InputError(
            f"{table.uri} has numbers where ids should be. It needs a header line, and ids in its first column. "
            "If the header is further down, set `header_line`."
        )
    if not table.holds_text(first) and _are_values(table, first, rest[0], samples, features):
        raise InputError(
            f"{table.uri} has no column of ids: its first, {corner!r}, holds numbers like the others. "
            "Save it again with its row names. If those numbers are the ids, head the column `id`."
        )


def _are_values(table: Table, column: int, following: int, samples: Sequence[str], features: Sequence[str]) -> bool:
    """Whether a column of numbers holds measurements. Ids may be numbers too, as Entrez ids are."""
    name, cells = table.header[column], table.first_cells(column)
    if form(name) != name and form(name) == form(table.header[following]):
        return True
    if _NAMES_IDS.fullmatch(plain(name)) or heads_features(name):
        return _have_decimals(cells) and table.holds_text(len(table.header) - 1)
    known = {*map(ids.patient, samples), *features}
    if ids.patient(name) in known or name in known:
        return True
    if not all(map(str.isdecimal, cells)):
        return True
    numbers = list(map(int, cells))
    return numbers != sorted(set(numbers)) and 2 * len(known.intersection(cells)) <= len(cells)


def _have_decimals(cells: list[str]) -> bool:
    """Whether most cells have three decimals or more, which no id has."""
    return 2 * sum(bool(re.fullmatch(r"-?\d+[.,]\d{3,}", cell)) for cell in cells) > len(cells)
