"""A wide matrix of delimited text, in ranges of bytes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import polars as pl

from omistrata.errors import InputError
from omistrata.readers import summaries
from omistrata.readers.parts.splitter import FilePart, Outline, Splitter, count_parts, even_runs
from omistrata.readers.tables.open_table import TableFile
from omistrata.readers.tables.row_parser import RowError, RowParser
from omistrata.readers.tables.text_lines import CHUNK_BYTES, count_lines
from omistrata.readers.tables.text_table import TextTable
from omistrata.readers.wide.rows import RowCounts, column_ids, layout_notes, named_rows, row_notes
from omistrata.readers.wide_matrix import WideLayout
from omistrata.storage.matrix import block_rows
from omistrata.storage.streaming.byte_ranges import open_range

CELL_BYTES = 16  # a generous guess, so that one request fetches the rest of a row and the next
LEAST_REQUEST_BYTES = 2**12


@dataclass
class RowFindings:
    """What a part of a wide table holds, beside its values.

    Attributes
    ----------
    ids : polars.Series of str
        Of the rows that are kept.
    counts : RowCounts
    n_lines : int
        Where there is a fault, only those before its chunk.
    fault : RowError, InputError or None
    """

    ids: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    counts: RowCounts = field(default_factory=RowCounts)
    n_lines: int = 0
    fault: RowError | InputError | None = None


@dataclass(frozen=True)
class WidePart(FilePart):
    """The rows in a range of bytes. Each edge moves on to the end of a row, by a rule that both neighbours follow.

    Attributes
    ----------
    parser : RowParser
    layout : WideLayout
    body : range
        The positions of the bytes of all the table's rows.
    share : range
        Those of this part.
    """

    parser: RowParser
    layout: WideLayout
    body: range
    share: range

    def read(self) -> tuple[np.ndarray, RowFindings]:
        found = RowFindings()
        blocks = [np.empty((0, len(self.layout.numbers)), np.float32)]
        for chunk in self._chunks():
            try:
                (ids, values), counts = named_rows(self.parser.parse(chunk), self.layout)
            except (RowError, InputError) as fault:
                return np.empty((0, 0), np.float32), replace(found, fault=fault)
            blocks.append(values)
            found.ids.append(ids)
            found.counts += counts
            found.n_lines += count_lines(chunk)
        values = np.concatenate(blocks)
        return values if self.layout.patients_in == "columns" else values.T, found

    @property
    def _request_bytes(self) -> int:
        return max(LEAST_REQUEST_BYTES, CELL_BYTES * self.parser.n_columns)

    def _chunks(self) -> Iterator[bytes]:
        source = self.parser.source
        rows = range(self._edge(self.share.start), self._edge(self.share.stop))
        with open_range(source.uri, rows, self._request_bytes) as stream:
            yield from source.chunks_of(stream, min(CHUNK_BYTES, len(rows)), self.parser.rest_of_row)

    def _edge(self, position: int) -> int:
        """The start of a row, at or soon after a position."""
        if position == self.body.start:
            return position
        source = self.parser.source
        with open_range(source.uri, range(position, self.body.stop), self._request_bytes) as stream:
            position += len(source.rest_of_line(stream))
            line = source.rest_of_line(stream)
            return position + len(line) + len(self.parser.rest_of_row(stream, line))


@dataclass(frozen=True)
class WideSplitter(Splitter):
    """Cuts a wide table into equal ranges of bytes, if it is uncompressed UTF-8 text.

    Attributes
    ----------
    file : TableFile
    layout : WideLayout
    """

    file: TableFile
    layout: WideLayout

    def parts(self, part_bytes: int) -> list[FilePart]:
        table = self.file.table
        if not isinstance(table, TextTable) or not (body := table.body(self.layout.skip)):
            return []
        shares = even_runs(body, count_parts(len(body), part_bytes))
        if len(shares) < 2:
            return []
        parser = table.parser(self.layout.text, self.layout.numbers, self.layout.skip)
        layout = replace(self.layout, samples=None)
        return [WidePart(parser, layout, body, share) for share in shares]

    def outline(self, findings: list[RowFindings]) -> Outline:
        table = cast(TextTable, self.file.table)
        columns = column_ids(table, self.layout)
        lines_before = 0
        for found in findings:
            lines_before += found.n_lines
            if isinstance(found.fault, RowError):
                raise table.located(found.fault, self.layout.skip, lines_before)
            if found.fault:
                raise found.fault
        rows = pl.concat([found.ids for found in findings], rechunk=True)
        counts = sum((found.counts for found in findings), RowCounts())
        notes = layout_notes(table, self.layout) + row_notes(table, self.layout, counts)
        if self.layout.patients_in == "columns":
            return Outline(columns, rows, axis=0, window=summaries.window_rows(len(columns)), notes=notes)
        return Outline(rows.to_list(), pl.Series(columns), axis=1, window=block_rows(counts.rows), notes=notes)
