"""Clinical tables. Every cell stays text until a study says what its column is for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort import cells, ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.errors import InputError
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.open_table import open_table

MAX_CELLS = 50_000_000


def read_clinical(uris: Sequence[str], options: TableOptions, id_column: str | None = None) -> ClinicalTable:
    """Read one clinical table, or several joined on the id they share, such as cBioPortal's patient and sample files.

    Parameters
    ----------
    uris : sequence of str
    options : TableOptions
    id_column : str, optional
        A column to try first in joining them.

    Returns
    -------
    ClinicalTable
        With the rows of the first table that has a `sample_id`, or else of the first table.
    """
    tables = sorted((_read_table(uri, options) for uri in uris), key=lambda table: not table.find("sample_id"))
    joined = tables[0]
    for table in tables[1:]:
        joined = _join(joined, table, id_column)
    return joined


def as_clinical(place: str, columns: dict[str, pl.Series]) -> ClinicalTable:
    """Make a table from columns of trimmed text, in which every spelling of a missing value becomes null."""
    frame = pl.DataFrame(columns).select(
        pl.when(~pl.all().str.to_lowercase().is_in(cells.MISSING)).then(pl.all().str.normalize("NFC"))
    )
    return ClinicalTable(place, frame)


def frame_as_clinical(frame: Any) -> ClinicalTable:
    """Make a table from a pandas data frame, with ids in its index or in a column."""
    if not hasattr(frame, "index"):
        raise InputError(
            f"The clinical table must be a path or a pandas data frame, and is a {type(frame).__module__} one."
        )
    columns = {str(frame.index.name or "index"): frame.index.to_series(), **{str(name): frame[name] for name in frame}}
    text = {
        name: pl.Series(column.astype("string").fillna("").str.strip().tolist(), dtype=pl.String)
        for name, column in columns.items()
    }
    return replace(as_clinical("the clinical data frame", text), decimal=".")


def _read_table(uri: str, options: TableOptions) -> ClinicalTable:
    table = open_table(uri, options)
    parts = []
    n_cells = 0
    for part, _ in table.read(range(len(table.header))):
        parts.append(part)
        n_cells += len(part) * len(part[0])
        if n_cells > MAX_CELLS:
            raise InputError(f"{uri} has over {MAX_CELLS:,} cells, the limit for a clinical table.")
    header = table.header
    columns = [pl.concat(column) for column in zip(*parts)]
    transposed = cells.plain(header[0]) in ("attribname", "hybridizationref")  # LinkedOmics and Firehose
    transposed |= ids.share_like_samples(header[1:]) > 0.5 > ids.share_like_samples(columns[0].to_list())
    if options.patients_in == "columns" or (transposed and not options.patients_in):
        rows = np.array([header, *zip(*columns)], dtype=object)
        header = ["sample", *rows[1:, 0]]
        columns = [pl.Series(list(row[1:])) for row in rows]
    named: dict[str, pl.Series] = {}
    for position, (name, column) in enumerate(zip(header, columns)):
        name = name or f"column {position + 1}"
        if (column != "").any() or name in header:
            named[name if named.get(name, column).equals(column) else f"{name} (again)"] = column
    return replace(as_clinical(uri, named), decimal=options.decimal, separator=table.separator)


def _join(left: ClinicalTable, right: ClinicalTable, id_column: str | None) -> ClinicalTable:
    """Add the columns of `right` to `left`, on the pair of id columns that matches most rows."""

    def keys(table: ClinicalTable, column: str, by_patient: bool) -> list[str | None]:
        return [value and (ids.patient if by_patient else ids.spelling)(value) for value in table.frame[column]]

    def matches(left_column: str, right_column: str, by_patient: bool) -> list[int | None]:
        listed = keys(right, right_column, by_patient)
        rows = {key: row for row, key in enumerate(listed) if key}
        unique = len(rows) == sum(map(bool, listed))
        return [rows.get(key or "") if unique else None for key in keys(left, left_column, by_patient)]

    ways = product((False, True), left.keys(id_column), right.keys(id_column))
    joins = (matches(left_key, right_key, by_patient) for by_patient, left_key, right_key in ways)
    rows = max(joins, key=lambda matched: len(set(matched) - {None}), default=[])
    if not set(rows) - {None}:
        raise InputError(
            f"{left.place} and {right.place} share no column of ids that each row of the latter has once. "
            "Set `id_column`."
        )
    frame = left.frame
    for column in right.take(rows).frame:
        if column.name not in frame.columns:
            frame = frame.with_columns(column)
        elif column.name not in left.keys(id_column) and (frame[column.name] != column).any():
            frame = frame.with_columns(column.alias(f"{column.name} (again)"))
        else:
            frame = frame.with_columns(frame[column.name].fill_null(column))
    return replace(left, place=f"{left.place} with {right.place.rsplit('/', 1)[-1]}", frame=frame)
