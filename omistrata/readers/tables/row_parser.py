"""Rows of delimited text. Polars parses a chunk; the csv module takes over an untidy one, and names its fault."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.readers.tables.table import Rows
from omistrata.readers.tables.text_lines import TextLines, count_lines

MANY_NUMBERS = 64  # in a row; from here on, they are quicker to parse as one long column
MOST_QUOTED_BYTES = 2**20  # the end of a row is sought no further
STRAY_QUOTE = ": a quote is never closed, and runs on into later rows. Remove it."


class RowError(Exception):
    """A fault in a chunk whose place in its file is not known. `TextTable.located` makes a message of it.

    Attributes
    ----------
    line : int
        Within the chunk, counted from 1.
    text : str
        What follows the place in the message; or, with `column`, the cell that is not a number.
    column : int or None
    """

    def __init__(self, line: int, text: str, column: int | None = None) -> None:
        super().__init__(line, text, column)
        self.line = line
        self.text = text
        self.column = column


@dataclass(frozen=True)
class RowParser:
    """All that it takes to parse some columns of any run of a file's rows, without the file's header.

    Attributes
    ----------
    source : TextLines
    separator : str
    decimal : {".", ","}
    blanks : list of str
        How the first rows write a missing number.
    n_columns : int
    least_cells : int
        A row may lack the last columns, if they have no name.
    text, numbers : sequence of int
        As for `Table.read`.
    """

    source: TextLines
    separator: str
    decimal: str
    blanks: list[str]
    n_columns: int
    least_cells: int
    text: Sequence[int]
    numbers: Sequence[int]

    def parse(self, chunk: bytes) -> Rows:
        """The rows of a chunk, without the empty ones. Raises `RowError` at the first that is faulty."""
        columns, values = self._parse(chunk)
        columns = [column.fill_null("").str.strip_chars() for column in columns]
        used = np.logical_or.reduce([(column != "").to_numpy() for column in columns])
        if not used.all():
            used |= ~np.isnan(values).all(axis=1)
            columns, values = [column.filter(used) for column in columns], values[used]
        return columns, values

    def rest_of_row(self, stream: IO[bytes], line: bytes) -> bytes:
        """Read on from a line until one is a whole row, since any other may end inside a quoted cell.

        It needs no earlier line: a quoted cell that held as many separators as a row would be refused.
        """
        rest = bytearray()
        while line and not self._is_whole_row(line) and len(rest) < MOST_QUOTED_BYTES:
            line = self.source.rest_of_line(stream)
            rest += line
        return bytes(rest)

    def _is_whole_row(self, line: bytes) -> bool:
        pieces = line.split(b'"')
        return len(pieces) % 2 == 1 and b"".join(pieces[::2]).count(self.separator.encode()) >= self.least_cells - 1

    def _runs_on(self, cell: str) -> bool:
        return "\n" in cell and cell.count(self.separator) >= self.n_columns - 1

    def _parse(self, chunk: bytes) -> Rows:
        n_numbers = len(self.numbers)
        numbers_end_rows = n_numbers >= MANY_NUMBERS and max(self.text) < self.numbers[0] == self.n_columns - n_numbers
        for parser in [self._as_one_column, self._by_column] if numbers_end_rows else [self._by_column]:
            with suppress(pl.exceptions.PolarsError, ValueError, csv.Error):
                columns, values = parser(chunk)
                if not np.isinf(values).any():
                    return columns, values
        return self._cell_by_cell(chunk)

    def _by_column(self, chunk: bytes) -> Rows:
        """Parse a tidy chunk with Polars, column by column. Raises ValueError for what Polars would let pass."""
        numeric = set(self.numbers)
        frame = pl.read_csv(
            chunk,
            has_header=False,
            separator=self.separator,
            schema={
                str(position): pl.Float32 if position in numeric else pl.String for position in range(self.n_columns)
            },
            null_values=self.blanks if self.numbers else None,
            decimal_comma=self.decimal == ",",
        )
        # Polars pads a short row, and would take an id such as "NA" for a missing one.
        padded = frame.to_series(-1).has_nulls()
        if padded and chunk.count(self.separator.encode()) != frame.height * (frame.width - 1):
            raise ValueError("a row may be short")
        columns = [frame.to_series(position) for position in self.text]
        if self.numbers and any(column.has_nulls() for column in columns):
            raise ValueError("an id may be lost")
        if b'"' in chunk:
            self._check_quotes(frame, columns, chunk)
        values = frame[:, list(self.numbers)].to_numpy(order="c") if self.numbers else np.empty((frame.height, 0))
        return columns, values

    def _check_quotes(self, frame: pl.DataFrame, columns: list[pl.Series], chunk: bytes) -> None:
        if any(column.str.contains('^ +"').any() for column in columns):
            raise ValueError("Polars keeps a quote that follows a space")
        if count_lines(chunk) > frame.height:
            for column in frame.select(pl.col(pl.String)):
                if any(map(self._runs_on, column.filter(column.str.contains("\n", literal=True)))):
                    raise ValueError("a quote is stray")

    def _as_one_column(self, chunk: bytes) -> Rows:
        """Where numbers end each row, parse them all as one column, which comes out in row order.

        An infinity stands in for each row's leading cells, so a ragged row puts one out of place.
        """
        n_leading = self.numbers[0]
        separator = self.separator.encode()
        whole = memoryview(chunk)
        parts: list[bytes | memoryview] = []
        leads = []  # each row's leading cells
        start = 0
        while start < len(chunk):
            end = chunk.find(b"\n", start) % (len(chunk) + 1)  # the chunk's end, if there is no newline
            lead = start - 1
            for _ in range(n_leading):
                lead = chunk.index(separator, lead + 1, end)
            leads.append(chunk[start:lead])
            parts += b"inf", whole[lead : end - (chunk[end - 1] == ord("\r"))], separator
            start = end + 1
        column = pl.read_csv(
            b"".join(parts),
            has_header=False,
            separator="\n",
            eol_char=self.separator,
            quote_char=None,
            schema={"value": pl.Float32},
            null_values=self.blanks,
            decimal_comma=self.decimal == ",",
        )
        values = column.to_series().to_numpy().reshape(len(leads), len(self.numbers) + 1)
        rows = list(self._reader(iter(b"\n".join(leads).decode().split("\n"))))
        if not np.isinf(values[:, 0]).all() or len(rows) != len(leads) or set(map(len, rows)) != {n_leading}:
            raise ValueError("a row is ragged")
        return [pl.Series([row[position] for row in rows]) for position in self.text], values[:, 1:]

    def _cell_by_cell(self, chunk: bytes) -> Rows:
        """Parse any chunk with the csv module."""
        rows = []
        lines = []
        try:
            for line, row in self._rows(chunk):
                rows.append(row)
                lines.append(line)
        except RowError:
            self._numbers(rows, lines)  # an earlier fault comes first
            raise
        columns = [pl.Series([row[position] for row in rows], dtype=pl.String) for position in self.text]
        return columns, self._numbers(rows, lines)

    def _rows(self, chunk: bytes) -> Iterator[tuple[int, list[str]]]:
        """Yield the line on which each row ends, and its cells."""
        reader = self._reader(io.StringIO(self.source.decode(chunk), newline=""))
        line = 0
        try:
            for row in reader:
                if reader.line_num > line + 1 and any(map(self._runs_on, row)):
                    raise RowError(line + 1, STRAY_QUOTE)
                line = reader.line_num
                if not "".join(row).strip() or (len(row) == 1 and not is_content(row[0])):
                    continue
                if len(row) < self.least_cells or "".join(row[self.n_columns :]).strip():
                    raise RowError(
                        line,
                        f" has {len(row):,} cells, but the header has {self.n_columns:,}. "
                        "Mend the row, or download the file again if it was cut short.",
                    )
                yield line, row + [""] * (self.n_columns - len(row))
        except csv.Error as error:
            raise RowError(line + 1, STRAY_QUOTE) from error

    def _numbers(self, rows: list[list[str]], lines: list[int]) -> np.ndarray:
        flat = pl.Series([row[position] for row in rows for position in self.numbers], dtype=pl.String)
        flat = flat.str.strip_chars()
        signed_nan = flat.str.contains("(?i)^[-+]nan$")
        doubles, bad = cells.numbers(flat.set(signed_nan, "") if signed_nan.any() else flat, self.decimal)
        values = doubles.cast(pl.Float32)
        too_large = values[:bad].is_infinite().arg_true()
        bad = too_large[0] if len(too_large) else bad
        if bad is not None:
            bad_row, column = divmod(bad, len(self.numbers))
            raise RowError(lines[bad_row], flat[bad], self.numbers[column])
        # To match a tidy chunk bit for bit, a float64 halfway between two float32 is rounded from its text.
        is_halfway = doubles.to_numpy().view(np.uint64) % 2**29 == 2**28
        again = np.flatnonzero(is_halfway | signed_nan.to_numpy())
        from_text = flat.gather(again).str.replace(self.decimal, ".", literal=True).cast(pl.Float32, strict=False)
        values.scatter(again, from_text.fill_null(values.gather(again)))
        return values.to_numpy().reshape(len(rows), len(self.numbers))

    def _reader(self, lines: Iterator[str]) -> "csv._reader":  # type: ignore[name-defined]
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)


def is_content(line: str) -> bool:
    """Whether a line is neither blank nor a comment."""
    return bool(line.strip(" \t\r,;")) and not line.lstrip('"').startswith(("#", "!"))
