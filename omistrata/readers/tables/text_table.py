"""Delimited text: its separator, its header, and the places of its faults."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from omistrata.cohort import cells
from omistrata.errors import InputError
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.row_parser import RowError, RowParser, is_content
from omistrata.readers.tables.table import NoRowsError, Rows, Table
from omistrata.readers.tables.text_lines import TextLines, count_lines
from omistrata.storage import files
from omistrata.threads import cores, in_order

HEAD_ROWS = 50
HEAD_BYTES = 2**22
CLOSING_BYTES = 200  # GEO's closing line is within this many of the end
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
        body = [line for line in lines[(options.header_line or 1) - 1 :] if is_content(line)]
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
        header = rows[header_row]
        header[0] = header[0].lstrip("# ")
        filled = [line for line, row in enumerate(rows) if any(row) and len(row) > 1]
        below = [rows[line] for line in filled if line > header_row]
        self._row_ends = [header_row + 1, *(line + 1 for line in filled if line > header_row)]
        # In a file without a header, what passed for a title may be an id whose value is blank.
        lone_ids = (line for line in filled if is_content(lines[line]) and " " not in rows[line][0])
        self._first_line = min(header_row, next(lone_ids, header_row))
        if below and len(header) + 1 == n_columns:  # R leaves out the corner; a stray separator adds an end
            header = ["", *header] if any(row[-1] for row in below) else [*header, ""]
        self.header = header
        self.head = [(row + [""] * len(header))[: len(header)] for row in below]
        if not self.head:
            raise NoRowsError(f"{self.uri} has a header but no rows.")

    def read(self, text: Sequence[int], numbers: Sequence[int] = (), skip: int = 0) -> Iterator[Rows]:
        parser = self.parser(text, numbers, skip)

        def parse(numbered: tuple[int, bytes]) -> Rows:
            index, chunk = numbered
            try:
                return parser.parse(chunk)
            except RowError as fault:
                lines_before = sum(map(count_lines, islice(self._chunks(parser, skip), index)))
                raise self.located(fault, skip, lines_before) from None

        yield from in_order(parse, enumerate(self._chunks(parser, skip)), min(cores(), 8))

    def parser(self, text: Sequence[int], numbers: Sequence[int], skip: int) -> RowParser:
        """The parser of some columns. The arguments are as for `read`."""
        first_cells = [row[column] for row in self.head[max(skip, 0) :] for column in numbers[:2000]]
        blanks = {"NA"} | {cell for cell in first_cells if cell and cell.casefold() in cells.MISSING_NUMBER}
        return RowParser(
            source=self._source,
            separator=self.separator,
            decimal=self._decimal or cells.decimal_mark(first_cells, self.separator, self.uri),
            blanks=sorted(blanks),
            n_columns=len(self.header),
            least_cells=next((column for column in range(len(self.header))[::-1] if self.header[column]), 0) + 1,
            text=text,
            numbers=numbers,
        )

    def body(self, skip: int) -> range | None:
        """The positions of the bytes after the header and `skip` rows, or None if they can only be read in order."""
        body = self._source.bytes_after(self._above(skip))
        if body and GEO_BEGIN in self.preamble:
            self._check_closed(files.read_ranges([(self.uri, body[-CLOSING_BYTES:].start, body.stop)])[0])
        return body

    def located(self, fault: RowError, skip: int, lines_before: int) -> InputError:
        """The message for a fault in a chunk that starts `lines_before` lines below the header and `skip` rows."""
        place = f"{self.uri}, line {self._above(skip) + lines_before + fault.line}"
        if fault.column is None:
            return InputError(place + fault.text)
        return cells.not_a_number(f"{place}, column {self.header[fault.column]!r}", fault.text)

    def _above(self, skip: int) -> int:
        """The number of lines above the first row that is read."""
        known = min(skip, len(self._row_ends) - 1)
        return self._first_line if skip < 0 else self._row_ends[known] + skip - known

    def _chunks(self, parser: RowParser, skip: int) -> Iterator[bytes]:
        ending = b""
        for chunk in self._source.chunks(self._above(skip), rest_of_row=parser.rest_of_row):
            ending = (ending + chunk[-CLOSING_BYTES:])[-CLOSING_BYTES:]
            yield chunk
        self._check_closed(ending)

    def _check_closed(self, ending: bytes) -> None:
        if GEO_BEGIN in self.preamble and GEO_END not in ending:
            raise InputError(f"{self.uri} is truncated: its closing line is missing. Download it again.")

    def _split(self, line: str) -> list[str]:
        return [cell.strip() for cell in _cells(line, self.separator)] or [""]

    def _first_lines(self, header_line: int) -> list[str]:
        lines: list[str] = []
        n_rows = n_bytes = 0
        for chunk in self._source.chunks(size=2**14):
            new_lines = self._source.decode(chunk).removesuffix("\n").split("\n")
            lines += [line.rstrip("\r") for line in new_lines]
            n_rows += sum(map(is_content, new_lines))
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
    filled = max(sum(map(bool, row[1:])) for line, row in zip(lines, rows) if is_content(line) or row is rows[0])

    def is_full(row: list[str]) -> bool:
        named = sum(map(bool, row[1:] if len(row) >= n_columns or n_columns == 2 else row))
        return named >= max(1, 0.6 * min(filled, n_columns - 1))

    for position, (line, row) in enumerate(zip(lines, rows)):
        if is_content(line) and is_full(row):
            # A header may itself start with "#". cBioPortal's comments above its header are as full, and are not one.
            commented = position > 0 and lines[position - 1].startswith("#") and len(rows[position - 1]) == n_columns
            cbioportal_ids = {"patientid", "sampleid"} & set(map(cells.plain, row[:100]))
            return position - 1 if commented and all(rows[position - 1]) and not cbioportal_ids else position
    return None
