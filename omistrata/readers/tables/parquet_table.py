"""A user's Parquet file as a table. Polars reads it, as it copes with a column for each feature."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.errors import InputError
from omistrata.readers.tables.table import Rows, Table
from omistrata.storage import files
from omistrata.storage.matrix import BLOCK_VALUES

BATCH_VALUES = 16 * BLOCK_VALUES


class ParquetTable(Table):
    """A Parquet file, read in batches of rows or of columns. A remote one is downloaded whole."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.preamble = []
        self._scan = pl.scan_parquet(files.read(uri) if files.is_remote(uri) else uri, glob=False)
        with self._messages():
            schema = self._scan.collect_schema()
            # pandas saves its index last; ids and annotations belong first.
            self.header = sorted(schema, key=lambda name: name != "__index_level_0__")
            if sum(kind == pl.String for kind in schema.values()) == 1:
                self.header.sort(key=lambda name: schema[name] != pl.String)
            first = self._scan.head(50 if len(schema) < 10_000 else 5).collect()[self.header]
            self._n_rows = self._scan.select(pl.len()).collect().item()
        first = first.cast({pl.Boolean: pl.Int8})
        self.head = [["" if cell is None else str(cell).strip() for cell in row] for row in first.rows()]
        if not self.head:
            raise InputError(f"{uri} has no rows.")

    def read(self, text: Sequence[int], numbers: Sequence[int] = (), skip: int = 0) -> Iterator[Rows]:
        names = [self.header[column] for column in (*text, *numbers)]
        step = max(1, BATCH_VALUES // len(names) // (8 if len(names) < 8 else 1))
        for start in range(skip, self._n_rows, step):
            with self._messages():
                frame = self._scan.select(names).slice(start, step).collect()
                columns = [frame[name].cast(pl.String) for name in names[: len(text)]]
            values = self._numbers(frame[names[len(text) :]], start) if numbers else np.empty((frame.height, 0))
            yield [column.fill_null("").str.strip_chars() for column in columns], values

    def transposed(self, text: Sequence[int], numbers: Sequence[int]) -> tuple[list[pl.Series], Iterator[np.ndarray]]:
        def blocks() -> Iterator[np.ndarray]:
            step = max(1, BATCH_VALUES // self._n_rows)
            for start in range(0, len(numbers), step):
                with self._messages():
                    frame = self._scan.select(
                        [self.header[column] for column in numbers[start : start + step]]
                    ).collect()
                yield self._numbers(frame, 0).T

        return self.text(text), blocks()

    def _numbers(self, frame: pl.DataFrame, start: int) -> np.ndarray:
        def refuse(row: int, column: int) -> InputError:
            place = f"{self.uri}, row {start + row + 1}, column {frame.columns[column]!r}"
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
    def _messages(self) -> Iterator[None]:
        with files.reaching(self.uri):
            try:
                yield
            except pl.exceptions.PolarsError as error:
                raise InputError(f"{self.uri} cannot be read as a Parquet table: {error}") from error
