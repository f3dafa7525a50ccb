"""A data frame as a table: a Parquet file, or an object from R. Polars copes with a column for each feature."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.errors import InputError
from omistrata.readers.tables.table import NoRowsError, Rows, Table
from omistrata.storage import files
from omistrata.storage.matrix import BLOCK_VALUES

BATCH_VALUES = 16 * BLOCK_VALUES


def open_parquet(uri: str) -> "FrameTable":
    """Open a Parquet file. One that is not on the local disk is held in memory."""
    scan = pl.scan_parquet(uri if files.is_on_disk(uri) else files.read(uri), glob=False)
    with _messages(uri):
        schema = scan.collect_schema()
    # pandas saves its index last; ids and annotations belong first.
    columns = sorted(schema, key=lambda name: name != "__index_level_0__")
    if sum(kind == pl.String for kind in schema.values()) == 1:
        columns.sort(key=lambda name: schema[name] != pl.String)
    return FrameTable(uri, scan, columns, header=columns)


class FrameTable(Table):
    """A data frame, read in batches of rows or of columns.

    Parameters
    ----------
    uri : str
    scan : polars.LazyFrame
    columns : list of str
        Its columns, in the table's order.
    header : list of str
        What the user calls each of them. These names may repeat.
    """

    def __init__(self, uri: str, scan: pl.LazyFrame, columns: list[str], header: list[str]) -> None:
        self.uri = uri
        self.preamble = []
        self.header = header
        self._scan = scan
        self._columns = columns
        with _messages(uri):
            first = scan.head(50 if len(columns) < 10_000 else 5).collect()[columns]
            self._n_rows = scan.select(pl.len()).collect().item()
        first = first.cast({pl.Boolean: pl.Int8})
        self.head = [["" if cell is None else str(cell).strip() for cell in row] for row in first.rows()]
        if not self.head:
            raise NoRowsError(f"{uri} has no rows.")

    def read(self, text: Sequence[int], numbers: Sequence[int] = (), skip: int = 0) -> Iterator[Rows]:
        names = [self._columns[column] for column in (*text, *numbers)]
        step = max(1, BATCH_VALUES // len(names) // (8 if len(names) < 8 else 1))
        for start in range(max(skip, 0), self._n_rows, step):
            with _messages(self.uri):
                frame = self._scan.select(names).slice(start, step).collect()
                columns = [frame[name].cast(pl.String) for name in names[: len(text)]]
            values = (
                self._numbers(frame[names[len(text) :]], numbers, start) if numbers else np.empty((frame.height, 0))
            )
            yield [column.fill_null("").str.strip_chars() for column in columns], values

    def transposed(
        self, text: Sequence[int], numbers: Sequence[int], skip: int = 0
    ) -> tuple[list[pl.Series], Iterator[np.ndarray]]:
        def blocks() -> Iterator[np.ndarray]:
            step = max(1, BATCH_VALUES // self._n_rows)
            for start in range(0, len(numbers), step):
                batch = numbers[start : start + step]
                with _messages(self.uri):
                    frame = self._scan.select([self._columns[column] for column in batch]).slice(skip).collect()
                yield self._numbers(frame, batch, skip).T

        return [column[skip:] for column in self.text(text)], blocks()

    def _numbers(self, frame: pl.DataFrame, numbers: Sequence[int], start: int) -> np.ndarray:
        def refuse(row: int, column: int) -> InputError:
            place = f"{self.uri}, row {start + row + 1}, column {self.header[numbers[column]]!r}"
            return cells.not_a_number(place, str(frame[row, column]))

        frame = frame.clone()  # copies no data
        for column, kind in enumerate(frame.dtypes):
            if not kind.is_numeric() and kind != pl.Boolean:
                parsed, bad = cells.numbers(frame.to_series(column).cast(pl.String).str.strip_chars(), ".")
                if bad is not None:
                    raise refuse(bad, column)
                frame.replace_column(column, parsed)
        values = frame.cast(pl.Float32).to_numpy()
        if np.isinf(values).any():
            raise refuse(*np.argwhere(np.isinf(values))[0].tolist())
        return values


@contextmanager
def _messages(uri: str) -> Iterator[None]:
    with files.reaching(uri):
        try:
            yield
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{uri} cannot be read as a table: {error}") from error
