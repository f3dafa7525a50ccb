"""Where a wide table has its ids, and whether its patients are in rows or in columns."""

from collections.abc import Sequence
from itertools import takewhile

from omistrata.cohort import ids
from omistrata.cohort.cells import plain
from omistrata.cohort.column_names import (
    ANNOTATIONS,
    FEATURE_IDS,
    FEATURE_PROPERTIES,
    SAMPLE_COLUMNS,
    SAMPLE_PROPERTIES,
)
from omistrata.errors import InputError
from omistrata.readers.tables.table import Table
from omistrata.readers.wide.id_looks import form, heads_features, hold_known_genes, look_like_features, resemblance

MOST_ANNOTATIONS = 40  # columns, at either end of a table
ROW_NAMES = ("", "unnamed0", "indexlevel0", "index", "x")  # as R and pandas head them
SAMPLE_IDS = [plain(name) for name in SAMPLE_COLUMNS]


class OrientationError(InputError):
    """Nothing tells whether a matrix has its patients in rows or in columns."""


def has_numbered_rows(table: Table, column: int) -> bool:
    """Whether a column is the row names of R or pandas, and they are whole numbers."""
    return plain(table.header[column]) in ROW_NAMES and all(row[column].isdecimal() for row in table.head)


def counts_rows(table: Table, column: int) -> bool:
    """Whether a column's first cells count up from 0 or 1."""
    cells = table.first_cells(column)
    return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))


def id_column(table: Table, used: list[int]) -> int:
    """The column that names the rows.

    It is the first, unless that holds numbered rows or a property such as the chromosome, and a better one follows.
    Whole numbers may be Entrez ids, so they give way only to a column that can name a row.

    Parameters
    ----------
    table : Table
    used : list of int
        The columns that are not blank.
    """
    first = used[0]
    numbered = has_numbered_rows(table, first)
    if len(used) < 3 or not (numbered or plain(table.header[first]) in FEATURE_PROPERTIES - {"description", "locus"}):
        return first
    for column in used[1:MOST_ANNOTATIONS]:
        name = plain(table.header[column])
        cells = table.first_cells(column)
        if name in FEATURE_IDS or name in SAMPLE_IDS:
            return column
        if name in FEATURE_PROPERTIES:
            if numbered and not counts_rows(table, first):
                return first
        elif not table.holds_text(column):
            break
        elif 2 * len(set(cells)) > len(cells):
            return column
    return first


def trailing_id_column(table: Table, used: list[int]) -> int | None:
    """The last column, if it is named for ids and the first is a sample or an annotation."""
    first, last = used[0], used[-1]
    names_ids = {*FEATURE_IDS, *SAMPLE_IDS}
    if len(used) < 3 or plain(table.header[first]) in {*names_ids, *ROW_NAMES}:
        return None
    if plain(table.header[last]) not in names_ids or not table.holds_text(last):
        return None
    first_form, second_form = (form(table.header[column]) for column in used[:2])
    like_the_next = first_form == second_form and not table.holds_text(first)
    repeats = 2 * len(set(table.first_cells(first))) <= len(table.head)
    return last if like_the_next or repeats else None


def patients_in(
    table: Table, first: int, rest: list[int], samples: Sequence[str], features: Sequence[str]
) -> str | None:
    """Decide where the patients are: from known ids, then from the look of the ids, then from the corner cell.

    Parameters
    ----------
    table : Table
    first : int
        The column that names the rows.
    rest : list of int
        The columns that may hold values.
    samples, features : sequence of str
        Ids known from elsewhere. Either may be empty.

    Returns
    -------
    {"rows", "columns"} or None
        None where nothing tells.
    """
    corner = table.header[first]
    columns = [table.header[column] for column in rest]
    known_samples = set(map(ids.patient, samples))
    known_features = set(features)

    def evidence(as_samples: list[str], as_features: list[str]) -> tuple[float, int, bool]:
        """For one orientation, strongest first: known ids, ids that look like samples, and ids that look like genes."""
        thinned = as_samples[:: max(1, len(as_samples) // 2000)]
        matched = sum(ids.patient(name) in known_samples for name in thinned) / len(thinned)
        matched += sum(name in known_features for name in as_features) / len(as_features)
        like_genes = look_like_features(as_features) or hold_known_genes(as_features)
        return matched, round(ids.share_like_samples(thinned)), like_genes

    in_columns = evidence(columns, table.first_cells(first))
    in_rows = evidence(table.first_cells(first), columns)
    leading = list(takewhile(table.holds_text, rest[:MOST_ANNOTATIONS]))
    names_features = plain(corner) in ANNOTATIONS - {"name"}
    if not names_features and not any(in_columns):
        for column in leading:
            if plain(table.header[column]) in SAMPLE_IDS or 2 * _count_known(table, column, known_samples) > len(
                table.head
            ):
                return "rows"
    if in_columns[0] != in_rows[0] or (in_columns != in_rows and not names_features):
        return "columns" if in_columns > in_rows else "rows"
    # Xena writes a bare "sample" over its features; its files are tab-separated and have no ending.
    xena = corner == "sample" and "." not in table.uri.removesuffix(".gz").rsplit("/", 1)[-1]
    if plain(corner) in SAMPLE_IDS:
        return "columns" if xena else "rows"
    if heads_features(corner) or any(plain(name) in ANNOTATIONS for name in table.header[1:MOST_ANNOTATIONS]):
        return "columns"
    lead = resemblance(columns, table.first_cells(first)) - resemblance(table.first_cells(first), columns)
    return "columns" if lead > 0 else "rows" if lead == -2 else None  # `p1` may be a probe, and `F1` a patient


def sample_annotations(table: Table, rest: list[int]) -> list[int]:
    """With patients in rows, the columns after the first that describe the patient, and are no features."""

    def describes(column: int) -> bool:
        return table.holds_text(column) or plain(table.header[column]) in {*SAMPLE_PROPERTIES, *SAMPLE_IDS}

    def is_blank(column: int) -> bool:
        return not any(table.first_cells(column))

    leading = list(takewhile(lambda column: describes(column) or is_blank(column), rest[:MOST_ANNOTATIONS]))
    while leading and not describes(leading[-1]):
        leading.pop()
    if not look_like_features([table.header[column] for column in rest[len(leading) :]]):
        while leading and not table.holds_text(leading[-1]):  # age may be a feature among others like it
            leading.pop()
    ends = [*rest[:MOST_ANNOTATIONS], *rest[-MOST_ANNOTATIONS:]]
    trailing = takewhile(table.holds_text, rest[::-1][:MOST_ANNOTATIONS])
    return sorted({*leading, *trailing, *(column for column in ends if plain(table.header[column]) in SAMPLE_IDS)})


def sample_id_column(table: Table, first: int, annotations: list[int], samples: Sequence[str]) -> int:
    """With patients in rows, the column that holds the known ids; or else the first that is named like ids."""
    known = set(map(ids.patient, samples))

    def merit(column: int) -> tuple[int, bool]:
        name = plain(table.header[column])
        named = name in SAMPLE_IDS or (name in ROW_NAMES and table.holds_text(column))
        return _count_known(table, column, known), named

    def can_name(column: int) -> bool:
        cells = table.first_cells(column)
        return plain(table.header[column]) in SAMPLE_IDS or (table.holds_text(column) and len(set(cells)) == len(cells))

    return max([first, *filter(can_name, annotations)], key=merit)


def _count_known(table: Table, column: int, known: set[str]) -> int:
    return len(known.intersection(map(ids.patient, table.first_cells(column))))
