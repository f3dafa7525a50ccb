"""A table whose cells are text, and how it fits on a screen and on paper."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from omistrata.report.figures import labels
from omistrata.report.tables.cells import cell

FIRST_ROWS = 12  # of a searchable table
LONGEST_UNBROKEN = 26  # characters. A longer cell wraps, and a shorter one never does, so no number is split
# In print, as page.css sets it. Lengths are in inches, and A4 is the narrower paper
PRINTED_POINTS, PRINTED_WIDTH, PADDING, WRAPPED_WIDTH = 7.5, 7.0, 0.08, 1.25


@dataclass
class Table:
    """A captioned table.

    Attributes
    ----------
    name : str
        The end of its CSV file's name.
    caption : str
    headings : sequence of str
    rows : sequence of sequence of str
    searchable : bool
        If so, the page shows its first rows, and holds the rest for the script.
    filters : list of (str, int, str)
        Choices of rows: a label, and the text that a column must have.
    """

    name: str
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    searchable: bool = False
    filters: list[tuple[str, int, str]] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, caption: str, frame: pl.DataFrame, by: str | None = None) -> "Table":
        """A searchable table of a data frame. The values of the column `by` become its filters."""
        frame = frame.drop(column.name for column in frame if not column.count())
        rows = list(zip(*(map(cell, column.to_list()) for column in frame)))
        values = frame[by].unique(maintain_order=True) if by else ()
        filters = [(f"{by} {value}", frame.columns.index(str(by)), value) for value in values]
        return cls(name, caption, frame.columns, rows, searchable=True, filters=filters)

    @property
    def shown(self) -> Sequence[Sequence[str]]:
        """The rows that the page shows at first."""
        return self.rows[:FIRST_ROWS] if self.searchable else self.rows

    def printed_parts(self) -> list[list[int]]:
        """The columns of each part in which the table fits on paper. The first column is in every part."""
        rows = self.rows[: 10 * FIRST_ROWS] if self.searchable else self.rows
        widths = [_printed_width(heading, (row[at] for row in rows)) for at, heading in enumerate(self.headings)]
        parts = [[0]]
        for column in range(1, len(widths)):
            if parts[-1][1:] and sum(widths[other] for other in (*parts[-1], column)) > PRINTED_WIDTH:
                parts.append([0])
            parts[-1].append(column)
        return parts


def _printed_width(heading: str, cells: Iterable[str]) -> float:
    words = heading.split() if len(heading) <= LONGEST_UNBROKEN else [heading]
    widths = [1.17 * _least_width(word) for word in words]  # headings are bold, and wrap between words
    return PADDING + max([0, *widths, *map(_least_width, set(cells))])


def _least_width(text: str) -> float:
    return WRAPPED_WIDTH if len(text) > LONGEST_UNBROKEN else labels.width([labels.printable(text)], PRINTED_POINTS)
