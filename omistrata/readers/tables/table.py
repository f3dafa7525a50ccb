"""A table of any file type: its header, its first rows, and a stream of the rest."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from omistrata.cohort.cells import is_text, plain
from omistrata.errors import InputError
from omistrata.storage.streaming import chunks

Rows = tuple[list[pl.Series], np.ndarray]  # trimmed text columns, and float32 numbers as rows × columns


class NoRowsError(InputError):
    """A table has nothing but its header."""


class Table(ABC):
    """A table whose header and first rows are in memory. Columns are given by position.

    Attributes
    ----------
    uri : str
    header : list of str
    head : list of list of str
        The first rows, each with as many cells as the header.
    preamble : list of str
        The lines above the header.
    separator : str
    in_memory : bool
        Whether it is a data frame, which by custom has a row for each patient.
    """

    uri: str
    header: list[str]
    head: list[list[str]]
    preamble: list[str]
    separator: str = "\t"
    in_memory: bool = False

    @abstractmethod
    def read(self, text: Sequence[int], numbers: Sequence[int] = (), skip: int = 0) -> Iterator[Rows]:
        """Stream some columns in chunks of rows. Empty rows are left out.

        Parameters
        ----------
        text : sequence of int
            The columns to give as trimmed text.
        numbers : sequence of int
            The columns to parse.
        skip : int
            Rows to pass over below the header. With -1, a text file has no header, and every line is a row.

        Yields
        ------
        text : list of polars.Series
        values : ndarray of float32, of shape (n_rows, len(numbers))
            NaN where missing.
        """

    def find(self, *names: str) -> int | None:
        """The position of the first of `names` that is a column, whatever its case and punctuation."""
        columns = self._plain_header
        return next((columns.index(name) for name in map(plain, names) if name in columns), None)

    @cached_property
    def _plain_header(self) -> list[str]:
        return [plain(column) for column in self.header[:1000]]

    def first_cells(self, column: int) -> list[str]:
        """A column's cells in `head`."""
        return [row[column] for row in self.head]

    def holds_text(self, column: int) -> bool:
        """Whether most of a column's first cells, blanks aside, are words and not numbers."""
        cells = [cell for cell in self.first_cells(column) if cell]
        return 2 * sum(map(is_text, cells)) > len(cells)

    def text(self, columns: Sequence[int]) -> list[pl.Series]:
        """Read whole columns as trimmed text."""
        parts = [part for part, _ in self.read(columns)]
        return [pl.concat(column) for column in zip(*parts)]

    def transposed(
        self, text: Sequence[int], numbers: Sequence[int], skip: int = 0
    ) -> tuple[list[pl.Series], Iterator[np.ndarray]]:
        """Read a table whose features are columns. The numbers wait in a temporary file.

        Parameters
        ----------
        text, numbers, skip
            As for `read`.

        Returns
        -------
        text : list of polars.Series
            Whole columns.
        blocks : iterator of ndarray of float32, of shape (n_block_columns, n_rows)
            Successive columns of `numbers`.
        """
        parts = []

        def values() -> Iterator[np.ndarray]:
            for part, numbers_of_part in self.read(text, numbers, skip):
                parts.append(part)
                yield numbers_of_part

        blocks = chunks.transposed(values())
        return [pl.concat(column) for column in zip(*parts)], blocks

    def below(self, skip: int) -> Self:
        """The same table, with the first `skip` rows left out of `head`."""
        table = copy.copy(self)
        table.head = self.head[skip:]
        return table
