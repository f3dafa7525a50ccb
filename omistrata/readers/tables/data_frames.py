"""A pandas or Polars data frame, as the table that it would be if it were saved."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.errors import InputError
from omistrata.readers.tables.frame_table import FrameTable
from omistrata.readers.tables.table import NoRowsError, Rows, Table
from omistrata.storage.matrix import BLOCK_VALUES, block_rows


def is_data_frame(value: object) -> bool:
    """Whether a value is a pandas or a Polars data frame. It does not import pandas."""
    return isinstance(value, pl.DataFrame) or (hasattr(value, "iloc") and hasattr(value, "columns"))


def open_frame(place: str, frame: Any) -> Table:
    """A frame as a table. `place` names it in messages."""
    if not len(frame):
        raise NoRowsError(f"{place} has no rows.")
    table: Table
    if isinstance(frame, pl.DataFrame):
        table = FrameTable(place, frame.lazy(), frame.columns, [name.strip() for name in frame.columns])
    else:
        table = PandasTable(place, frame)
    table.in_memory = True
    return table


class PandasTable(Table):
    """A pandas frame, with its index in front. Numbers are taken in blocks, as there may be a million columns.

    Parameters
    ----------
    uri : str
        What to call it in messages.
    frame : pandas.DataFrame
    """

    def __init__(self, uri: str, frame: Any) -> None:
        self.uri = uri
        self.preamble = []
        self.header = _header(uri, frame)
        self._frame = frame
        self._n_levels = frame.index.nlevels
        first = frame.iloc[: 50 if frame.shape[1] < 10_000 else 5]
        rows = zip(zip(*_index_as_text(first)), first.to_numpy(object, na_value="").tolist())
        self.head = [[*ids, *map(_cell, values)] for ids, values in rows]

    def read(self, text: Sequence[int], numbers: Sequence[int] = (), skip: int = 0) -> Iterator[Rows]:
        step = max(1, BLOCK_VALUES // (len(text) + len(numbers)))
        for start in range(max(skip, 0), len(self._frame), step):
            rows = slice(start, start + step)
            yield [_as_text(self._column(column, rows)) for column in text], self._numbers(numbers, rows)

    def transposed(
        self, text: Sequence[int], numbers: Sequence[int], skip: int = 0
    ) -> tuple[list[pl.Series], Iterator[np.ndarray]]:
        rows, step = slice(skip, None), block_rows(len(self._frame))
        blocks = (self._numbers(numbers[start : start + step], rows).T for start in range(0, len(numbers), step))
        return [_as_text(self._column(column, rows)) for column in text], blocks

    def _column(self, column: int, rows: slice) -> Any:
        if column < self._n_levels:
            return self._frame.index[rows].get_level_values(column)
        return self._frame.iloc[rows, column - self._n_levels]

    def _numbers(self, columns: Sequence[int], rows: slice) -> np.ndarray:
        part = self._frame.iloc[rows].iloc[:, np.asarray(columns, int) - self._n_levels]
        are_numbers = all(dtype.kind in "biuf" for dtype in set(part.dtypes))
        if are_numbers and min(columns, default=self._n_levels) >= self._n_levels:
            with np.errstate(over="ignore"):
                values = part.to_numpy(np.float32, na_value=np.nan)
            if not np.isinf(values).any():
                return values
        return np.column_stack([self._parsed(column, rows) for column in columns])

    def _parsed(self, column: int, rows: slice) -> np.ndarray:
        text = _as_text(self._column(column, rows)).replace(["True", "False"], ["1", "0"])
        values, bad = cells.numbers(text, ".")
        if bad is not None:
            raise cells.not_a_number(
                f"{self.uri}, row {rows.start + bad + 1}, column {self.header[column]!r}", text[bad]
            )
        return values.cast(pl.Float32).to_numpy()


def text_columns(place: str, frame: Any) -> tuple[list[str], list[pl.Series]]:
    """A frame's header, and its columns as trimmed text that is empty where missing. A pandas index comes first."""
    if not isinstance(frame, pl.DataFrame):
        header = _header(place, frame)
        columns = [*_index_as_text(frame), *(_as_text(column) for _, column in frame.items())]
        first = int(header[0] == "index" and "index" in header[1:])  # `reset_index` has left only row numbers there
        return header[first:], columns[first:]
    whole_as_text = frame.with_columns(pl.selectors.integer().cast(pl.String))  # with nulls, pandas makes them floats
    return frame.columns, [_as_text(column) for _, column in whole_as_text.to_pandas().items()]


def _header(place: str, frame: Any) -> list[str]:
    if frame.columns.nlevels > 1:
        raise InputError(f'{place} has several levels of columns. Give one omics at a time, such as `frame["rna"]`.')
    names = ["index" if name is None else name for name in frame.index.names]
    return [str(name).strip() for name in (*names, *frame.columns.tolist())]


def _index_as_text(frame: Any) -> list[pl.Series]:
    return [_as_text(frame.index.get_level_values(level)) for level in range(frame.index.nlevels)]


def _cell(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value).strip()


def _as_text(column: Any) -> pl.Series:
    return pl.Series(column.astype("string").fillna("").tolist(), dtype=pl.String).str.strip_chars()
