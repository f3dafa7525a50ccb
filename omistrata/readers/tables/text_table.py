"""Delimited text. Polars parses each chunk; the csv module takes over an untidy one, and names its faults."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.errors import InputError
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.table import Rows, Table
from omistrata.readers.tables.text_lines import TextLines
from omistrata.threads import cores, in_order

HEAD_ROWS = 50
HEAD_BYTES = 2**22
MANY_NUMBERS = 64  # in a row; from here on, they are quicker to parse as one long column
GEO_BEGIN, GEO_END = "!series_matrix_table_begin", b"!series_matrix_table_end"


class TextTable(Table):
    r"""Delimited text, whose separator, header line and decimal mark are found from its first lines.

    Parameters
    ----------
    source : TextLines
    options : TableOptions

    Examples
    --------
    >>> table = TextTable(TextLines("rna.csv", content=b"gene;P1;P2\nTP53;0,5;NA"), TableOptions())
    >>> [(ids.to_list(), values.tolist()) for (ids,), values in table.read([0], [1, 2])]
    [(['TP53'], [[0.5, nan]])]
    """

    def __init__(self, source: TextLines, options: TableOptions) -> None:
        self.uri = source.uri
        self._source = source
        self._decimal = options.decimal
        lines = self._first_lines(options.header_line or 0)
        body = [line for line in lines[(options.header_line or 1) - 1 :] if _is_content(line)]
        self.separator = _separator(body or lines)
        rows = [self._split(line) for line in lines]
        n_columns = Counter(len(self._split(line)) for line in body[::-1] or lines).most_common(1)[0][0]
        header_row = options.header_line - 1 if options.header_line else _header_row(lines, rows, n_columns)
        if header_row is None or header_row >= len(rows) or n_columns < 2:
            raise InputError(
                f"{self.uri}: found no header with columns separated by tabs, commas or semicolons. "
                "If there is one, set `header_line` for this file in the study."
            )
        self.preamble = lines[:header_row]
        self._start = header_row + 1
        header = rows[header_row]
        header[0] = header[0].lstrip("# ")
        below = [row for row in rows[header_row + 1 :] if any(row) and len(row) > 1]
        if below and len(header) + 1 == n_columns:  # R leaves out the corner; a stray separator adds an end
            header = ["", *header] if any(row[-1] for row in below) else [*header, ""]
        self.header = header
        self.head = [(row + [""] * len(header))[: len(header)] for row in below]
        if not self.head:
            raise InputError(f"{self.uri} has a header but no rows.")

    def read(self, text: Sequence[int], numbers: Sequence[int] = (), skip: int = 0) -> Iterator[Rows]:
        first_cells = [row[column] for row in self.head[skip:] for column in numbers[:2000]]
        decimal = self._decimal or cells.decimal_mark(first_cells, self.separator, self.uri)
        blanks = sorted({"NA"} | {cell for cell in first_cells if cell and cell.casefold() in cells.MISSING_NUMBER})
        start = self._start + skip
        n_columns = len(self.header)
        numbers_end_rows = len(numbers) >= MANY_NUMBERS and max(text) < numbers[0] == n_columns - len(numbers)
        fast_parsers = [self._as_one_column, self._by_column] if numbers_end_rows else [self._by_column]

        def parse(part: tuple[int, bytes]) -> Rows:
            index, chunk = part
            for parser in fast_parsers:
                with suppress(pl.exceptions.PolarsError, ValueError, csv.Error):
                    columns, values = parser(text, numbers, decimal, blanks, chunk)
                    if not np.isinf(values).any():
                        return columns, values
            return self._cell_by_cell(text, numbers, decimal, start, index, chunk)

        for columns, values in in_order(parse, enumerate(self._whole_chunks(start)), min(cores(), 8)):
            columns = [column.fill_null("").str.strip_chars() for column in columns]
            for cell in (cell for column in columns for cell in column.filter(column.str.contains("\n", literal=True))):
                if cell.count(self.separator) >= n_columns - 1:
                    raise InputError(
                        f"{self.uri}: a stray quote before {cell[:30]!r} runs on into later rows. Remove it."
                    )
            used = np.logical_or.reduce([(column != "").to_numpy() for column in columns])
            if not used.all():
                used |= ~np.isnan(values).all(axis=1)
                columns, values = [column.filter(used) for column in columns], values[used]
            yield columns, values

    def _whole_chunks(self, start: int) -> Iterator[bytes]:
        chunk = b""
        for chunk in self._source.chunks(start):
            yield chunk
        if GEO_BEGIN in self.preamble and GEO_END not in chunk[-200:]:
            raise InputError(f"{self.uri} is truncated: its closing line is missing. Download it again.")

    def _by_column(
        self, text: Sequence[int], numbers: Sequence[int], decimal: str, blanks: list[str], chunk: bytes
    ) -> Rows:
        """Parse a tidy chunk with Polars, column by column. Raises ValueError for what Polars would let pass."""
        numeric = set(numbers)
        frame = pl.read_csv(
            chunk,
            has_header=False,
            separator=self.separator,
            schema={
                str(position): pl.Float32 if position in numeric else pl.String for position in range(len(self.header))
            },
            null_values=blanks if numbers else None,
            decimal_comma=decimal == ",",
        )
        # Polars pads a short row, and would take an id such as "NA" for a missing one.
        padded = frame.to_series(-1).has_nulls()
        if padded and chunk.count(self.separator.encode()) != frame.height * (frame.width - 1):
            raise ValueError("a row may be short")
        columns = [frame.to_series(position) for position in text]
        if numbers and any(column.has_nulls() for column in columns):
            raise ValueError("an id may be lost")
        values = frame[:, list(numbers)].to_numpy(order="c") if numbers else np.empty((frame.height, 0))
        return columns, values

    def _as_one_column(
        self, text: Sequence[int], numbers: Sequence[int], decimal: str, blanks: list[str], chunk: bytes
    ) -> Rows:
        """Where numbers end each row, parse them all as one column, which comes out in row order.

        An infinity stands in for each row's leading cells, so a ragged row puts one out of place.
        """
        n_leading = numbers[0]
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
            null_values=blanks,
            decimal_comma=decimal == ",",
        )
        values = column.to_series().to_numpy().reshape(len(leads), len(numbers) + 1)
        rows = list(self._reader(iter(b"\n".join(leads).decode().split("\n"))))
        if not np.isinf(values[:, 0]).all() or len(rows) != len(leads) or set(map(len, rows)) != {n_leading}:
            raise ValueError("a row is ragged")
        return [pl.Series([row[position] for row in rows]) for position in text], values[:, 1:]

    def _cell_by_cell(
        self, text: Sequence[int], numbers: Sequence[int], decimal: str, start: int, index: int, chunk: bytes
    ) -> Rows:
        """Parse any chunk with the csv module, and name the line of a fault. It is chunk `index` after line `start`."""

        def place(line: int) -> str:
            before = sum(part.count(b"\n") for part in islice(self._source.chunks(start), index))
            return f"{self.uri}, line {start + before + line}"

        n_columns = len(self.header)
        rows = []
        lines = []  # the line on which each row ends
        needed = max(position for position, name in enumerate(self.header) if name or position == 0) + 1
        reader = self._reader(io.StringIO(self._source.decode(chunk), newline=""))
        try:
            for row in reader:
                if not "".join(row).strip() or (len(row) == 1 and not _is_content(row[0])):
                    continue
                if len(row) < needed or "".join(row[n_columns:]).strip():
                    raise InputError(
                        f"{place(reader.line_num)} has {len(row):,} cells, but the header has {n_columns:,}. "
                        "Mend the row, or download the file again if it was cut short."
                    )
                rows.append(row + [""] * (n_columns - len(row)))
                lines.append(reader.line_num)
        except csv.Error as error:
            raise InputError(f"{place(lines[-1] + 1 if lines else 1)}: a quote is never closed.") from error
        flat = pl.Series([row[position] for row in rows for position in numbers], dtype=pl.String).str.strip_chars()
        values, bad = cells.numbers(flat, decimal)
        values = values.cast(pl.Float32)
        if bad is None:
            bad = next(iter(values.is_infinite().arg_true()), None)  # too large for float32
        if bad is not None:
            bad_row, column = divmod(bad, len(numbers))
            raise cells.not_a_number(f"{place(lines[bad_row])}, column {self.header[numbers[column]]!r}", flat[bad])
        columns = [pl.Series([row[position] for row in rows], dtype=pl.String) for position in text]
        return columns, values.to_numpy().reshape(len(rows), len(numbers))

    def _reader(self, lines: Iterator[str]) -> "csv._reader":  # type: ignore[name-defined]
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    def _split(self, line: str) -> list[str]:
        return [cell.strip() for cell in _cells(line, self.separator)] or [""]

    def _first_lines(self, header_line: int) -> list[str]:
        lines: list[str] = []
        n_rows = n_bytes = 0
        for chunk in self._source.chunks(size=2**14):
            new_lines = self._source.decode(chunk).removesuffix("\n").split("\n")
            lines += [line.rstrip("\r") for line in new_lines]
            n_rows += sum(map(_is_content, new_lines))
            n_bytes += len(chunk)
            if n_rows > header_line + (HEAD_ROWS if n_bytes < HEAD_BYTES else 3) or len(lines) > 10**5:
                break
        if not any(line.strip() for line in lines):
            raise InputError(f"{self.uri} is empty.")
        return lines


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):  # a cell too long for any table: this is not the separator
        return list(chain(*csv.reader([line], delimiter=separator, skipinitialspace=True)))
    return [line]


def _is_content(line: str) -> bool:
    return bool(line.strip(" \t\r,;")) and not line.lstrip('"').startswith(("#", "!"))


def _separator(lines: list[str]) -> str:
    """A tab if most lines have one; otherwise the mark that splits the most lines alike."""
    lines = lines[:1] + lines[1:][-20:]
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t"

    def agreement(mark: str) -> int:
        cell_counts = Counter(len(_cells(line, mark)) for line in lines if mark in line)
        return max((count for n_columns, count in cell_counts.items() if n_columns > 1), default=0)

    best = max(";,|", key=agreement)
    return best if 3 * agreement(best) >= len(lines) else " "


def _header_row(lines: list[str], rows: list[list[str]], n_columns: int) -> int | None:
    """The first row that is about as full as the table: titles and comments are not."""
    if rows[0][0] in ("#1.2", "#1.3"):  # GCT
        return 2
    if GEO_BEGIN in lines:
        return lines.index(GEO_BEGIN) + 1
    filled = max(sum(map(bool, row[1:])) for line, row in zip(lines, rows) if _is_content(line) or row is rows[0])

    def is_full(row: list[str]) -> bool:
        named = sum(map(bool, row[1:] if len(row) >= n_columns or n_columns == 2 else row))
        return named >= max(1, 0.6 * min(filled, n_columns - 1))

    for position, (line, row) in enumerate(zip(lines, rows)):
        if _is_content(line) and is_full(row):
            # A header may itself start with "#". cBioPortal's comments above its header are as full, and are not one.
            commented = position > 0 and lines[position - 1].startswith("#") and len(rows[position - 1]) == n_columns
            cbioportal_ids = {"patientid", "sampleid"} & set(map(cells.plain, row[:100]))
            return position - 1 if commented and all(rows[position - 1]) and not cbioportal_ids else position
    return None
