"""Read a wide table whose layout is known."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.errors import InputError, examples
from omistrata.readers import summaries
from omistrata.readers.cleaning import check_size
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.table import Rows, Table
from omistrata.readers.tables.text_table import TextTable
from omistrata.readers.wide_matrix import WideLayout
from omistrata.storage.matrix import Chunk

NO_SYMBOL = ["", "NA", "NaN", "N/A", "#N/A", "<NA>", "NULL", "?", ".", "-", "--", "---"]  # flies have `na` and `nan`


@dataclass
class RowCounts:
    """What was found in the rows of a wide table.

    Attributes
    ----------
    rows : int
    flagged : int
        Rows that were left out.
    zeros : int
        Values that were made missing.
    """

    rows: int = 0
    flagged: int = 0
    zeros: int = 0

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(self.rows + other.rows, self.flagged + other.flagged, self.zeros + other.zeros)


def read_wide(table: Table, layout: WideLayout) -> OmicsStream:
    """Read a wide table, as `wide_layout` found it laid out."""
    names = column_ids(table, layout)
    notes = layout_notes(table, layout)
    if layout.patients_in == "columns":
        window = summaries.window_rows(len(names)) if isinstance(table, TextTable) else None
        return OmicsStream(table.uri, names, _feature_rows(table, layout), notes, window=window)
    (samples, *flags), blocks = table.transposed(layout.text, layout.numbers, layout.skip)
    kept = ~_flagged(flags, layout, len(samples))
    notes += row_notes(table, layout, RowCounts(len(samples), flagged=int((~kept).sum())))

    def chunks() -> Iterator[Chunk]:
        done = 0
        for block in blocks:
            yield pl.Series(names[done : done + len(block)]), block if kept.all() else block[:, kept]
            done += len(block)

    return OmicsStream(table.uri, samples.filter(kept).to_list(), chunks(), notes)


def column_ids(table: Table, layout: WideLayout) -> list[str]:
    """The samples or the features that the columns of values hold."""
    if layout.patients_in == "rows":
        check_size(table.uri, 0, len(layout.numbers))
    return layout.samples or [table.header[column] for column in layout.numbers]


def layout_notes(table: Table, layout: WideLayout) -> list[str]:
    """How a table is read, and which of its columns are left out."""
    notes = [f"patients are in {layout.patients_in}", *layout.notes]
    taken = {*layout.numbers, layout.ids[0], *layout.place}
    others = {name for column, name in enumerate(table.header) if name and column not in taken}
    if others := others - {table.header[column] for column in layout.numbers}:
        notes.append(f"left out the {'' if layout.notes else 'annotation '}columns {examples(sorted(others))}")
    return notes


def named_rows(rows: Rows, layout: WideLayout) -> tuple[Chunk, RowCounts]:
    """Give each of some rows its id, leave out the flagged ones, and make zeros missing where they mean that."""
    text, values = rows
    columns = dict(zip(layout.text, text))
    names = columns[layout.ids[0]]
    counts = RowCounts(rows=len(names))
    for column in layout.ids[1:]:
        stand_ins = columns[column].str.strip_suffix(".0").replace([*NO_SYMBOL, "0"], "")
        names = names.zip_with(~names.is_in(NO_SYMBOL), stand_ins)
    for mark, column in zip(":-", layout.place):
        names = names + mark + columns[column]
    if layout.flags:
        kept = ~_flagged([columns[column] for column in layout.flags], layout, len(names))
        names, values = names.filter(kept), values[kept]
        counts.flagged = int((~kept).sum())
    if layout.zero_is_missing:
        counts.zeros = int(np.count_nonzero(values == 0))
        values = np.where(values == 0, np.float32(np.nan), values)
    return (names, values), counts


def row_notes(table: Table, layout: WideLayout, counts: RowCounts) -> list[str]:
    """What was left out of all of a table's rows. Raises `InputError` if the file announces another number of them."""
    if layout.declared not in (None, counts.rows):
        raise InputError(
            f"{table.uri}: line 2 announces {layout.declared:,} rows, but there are {counts.rows:,}. "
            "Download the file again if it was cut short, or correct that line."
        )
    notes = []
    if counts.flagged and layout.patients_in == "rows":
        notes.append(f"left out {counts.flagged:,} rows that are not their model's default entry")
    elif counts.flagged:
        marks = examples(table.header[column] for column in layout.flags)
        notes.append(f"left out {counts.flagged:,} features marked {marks}")
    if counts.zeros:
        notes.append(f"{counts.zeros:,} intensities of 0 mean not quantified, and are missing")
    return notes


def _flagged(flags: list[pl.Series], layout: WideLayout, n_rows: int) -> np.ndarray:
    marks = ["no", "false"] if layout.patients_in == "rows" else ["+"]
    flagged = np.zeros(n_rows, bool)
    for flag in flags:
        flagged |= flag.str.to_lowercase().is_in(marks).to_numpy()
    return flagged


def _feature_rows(table: Table, layout: WideLayout) -> Generator[Chunk, None, list[str]]:
    """Yield the features in chunks, and return notes on what was left out."""
    total = RowCounts()
    for rows in table.read(layout.text, layout.numbers, layout.skip):
        chunk, counts = named_rows(rows, layout)
        total += counts
        yield chunk
    return row_notes(table, layout, total)
