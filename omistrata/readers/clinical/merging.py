"""Join two clinical tables on the ids that they share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.errors import InputError


def merge_tables(left: ClinicalTable, right: ClinicalTable, id_column: str | None) -> ClinicalTable:
    """Add the columns of `right` to `left`, on the pair of id columns that gives most rows a single match.

    A row with several matches is repeated, so that they must agree in the columns that a study uses.
    """

    def keys(table: ClinicalTable, column: str, by_patient: bool) -> list[str | None]:
        return [value and (ids.patient if by_patient else ids.spelling)(value) for value in table.frame[column]]

    def matches(left_column: str, right_column: str, by_patient: bool) -> list[list[int]]:
        rows = defaultdict(list)
        for row, key in enumerate(keys(right, right_column, by_patient)):
            rows[key].append(row)
        return [rows[key] if key else [] for key in keys(left, left_column, by_patient)]

    def n_single(matched: list[list[int]]) -> int:
        return len({rows[0] for rows in matched if len(rows) == 1})

    ways = product((False, True), left.keys(id_column), right.keys(id_column))
    joins = (matches(left_key, right_key, by_patient) for by_patient, left_key, right_key in ways)
    matched = max(joins, key=n_single, default=[])
    if 2 * n_single(matched) <= len({rows[0] for rows in matched if rows}):
        raise InputError(
            f"{left.place} and {right.place} share no column of ids that each row of the latter has once. "
            "Set `id_column`."
        )
    partners: list[Sequence[int | None]] = [rows or (None,) for rows in matched]
    frame = left.take([row for row, rows in enumerate(partners) for _ in rows]).frame
    for column in right.take([row for rows in partners for row in rows]).frame:
        if column.name not in frame.columns:
            frame = frame.with_columns(column)
        elif column.name not in left.keys(id_column) and (frame[column.name] != column).any():
            frame = frame.with_columns(column.alias(f"{column.name} (again)"))
        else:
            frame = frame.with_columns(frame[column.name].fill_null(column))
    place = f"{left.place} with {right.place.rsplit('/', 1)[-1]}"
    return replace(left, place=place, frame=frame, notes=[*left.notes, *right.notes])
