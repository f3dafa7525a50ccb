"""A clinical table. Every cell stays text until a study says what its column is for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.cohort.column_names import SAMPLE_COLUMNS, field_name
from omistrata.errors import InputError, suggest

_PEOPLE = ("patient", "case", "subject", "participant", "donor", "individual")
PATIENT_COLUMNS = (
    *("patient_id", "bcr_patient_barcode", "case_submitter_id", "cases.submitter_id", "cases.case_id"),
    *(f"{who}{ending}" for ending in ("_id", "_identifier", "_barcode", "_number", "_no") for who in _PEOPLE),
)
PORTAL_SAMPLE_COLUMNS = ("geo_accession", "samples.submitter_id", "submitter_id.samples", "sample_submitter_id")
ROW_NUMBERS = r"column \d+|Unnamed: 0|X|index|\.\.\.1"  # as R, pandas and this reader name them
FEWEST_NUMBERS = 12  # a column with fewer different values, and some text, is categories


def category_key(value: str) -> str:
    """What the spellings of one category share.

    Examples
    --------
    >>> category_key("Positive"), category_key("2.0")
    ('positive', '2')
    """
    return _whole(value).lower()


def _whole(value: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", value)


@dataclass
class ClinicalTable:
    """A clinical table, as text.

    Methods find a column whatever its case and punctuation, and with or without a portal's prefix or suffix.

    Attributes
    ----------
    place : str
        The file, for messages.
    frame : polars.DataFrame of str
        Null where a value is missing. A second, different column of one name is called `NAME (again)`.
    decimal : {".", ","} or None
        The decimal mark, or None to find it for each column.
    separator : str
        Of the file's columns.
    notes : list of str
        What was done to its rows in reading it.
    """

    place: str
    frame: pl.DataFrame
    decimal: str | None = None
    separator: str = "\t"
    notes: list[str] = field(default_factory=list)

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column, however it is spelt."""
        for name in names:
            alike = [column for column in self.frame.columns if cells.plain(column) == cells.plain(name)]
            alike = alike or self._same_field(name)
            if name in alike or len(alike) == 1:
                return name if name in alike else alike[0]
        return None

    def _same_field(self, name: str) -> list[str]:
        """The columns that are `name` with a prefix or suffix, or without its own. Empty ones give way."""
        plain, bare = cells.plain(name), field_name(name)
        alike = [column for column in self.frame.columns if field_name(column) == plain or cells.plain(column) == bare]
        return [column for column in alike if self.frame[column].is_not_null().any()] or alike

    def text(self, name: str) -> pl.Series:
        """A column's cells, null where missing. Raises `InputError` if no column, or more than one, has the name."""
        if (column := self.find(name)) is None:
            raise InputError(f"{self.place} has no column {name!r}. {suggest(name, self.frame.columns)}")
        if f"{column} (again)" in self.frame.columns:
            raise InputError(f"{self.place} has two different columns named {column!r}. Rename one.")
        return self.frame[column]

    def is_numeric(self, name: str) -> bool:
        """Whether most values are numbers. The rest are then mistakes, which `numbers` names."""
        values = [value for value in self.text(name).drop_nulls() if value.casefold() not in cells.MISSING_NUMBER]
        n_words = sum(map(cells.is_text, values))
        return 2 * n_words < len(values) and (not n_words or len(set(values)) > FEWEST_NUMBERS)

    def numbers(self, name: str, samples: Sequence[str]) -> np.ndarray:
        """Parse a column as numbers.

        Parameters
        ----------
        name : str
        samples : sequence of str, of length n_rows
            The id of each row, for messages.

        Returns
        -------
        ndarray of float64, of shape (n_rows,)
            NaN where missing.
        """
        text = self.text(name)
        place = f"{self.place}, column {name!r}"
        decimal = self.decimal or cells.decimal_mark(text.drop_nulls(), self.separator, place)
        if not self.decimal and not text.str.contains(decimal, literal=True).any():
            decimal = "."
        values, bad = cells.numbers(text, decimal)
        if bad is not None:
            raise cells.not_a_number(f"{place}, sample {samples[bad]!r}", text[bad])
        return values.to_numpy()

    def categories(self, name: str) -> np.ndarray:
        """A column's text, empty where missing. `2.0` is `2`, and spellings that differ in case take the commonest."""
        values = [_whole(value or "") for value in self.text(name)]
        rarest_first = sorted(Counter(values).items(), key=lambda item: item[::-1])
        commonest = {value.casefold(): value for value, _ in rarest_first}
        return np.array([commonest[value.casefold()] for value in values], str)

    def those_present(self, name: str, values: list[str]) -> list[str]:
        """Those of `values` that the column holds, in any case."""
        present = {value.casefold() for value in self.categories(name).tolist()}
        return [value for value in values if value.casefold() in present]

    def take(self, rows: Sequence[int | None]) -> "ClinicalTable":
        """The table of these rows. None gives a row of missing values."""
        frame = self.frame.select(pl.all().gather(pl.Series(rows, dtype=pl.Int64)))
        return replace(self, frame=frame)

    def named_ids(self) -> list[str]:
        """The columns that are named like ids, likeliest first."""
        names = dict.fromkeys(map(cells.plain, (*PORTAL_SAMPLE_COLUMNS, *SAMPLE_COLUMNS, *PATIENT_COLUMNS, "id")))
        return [column for name in names for column in self.frame.columns if cells.plain(column) == name]

    def id_columns(self) -> list[str]:
        """The columns that may hold sample ids."""
        return list(dict.fromkeys([*self.named_ids(), *self.frame.columns[:3]]))

    def patient_column(self) -> str | None:
        """The column that says which patient a sample is from, if there is one.

        A bare name such as `case` counts only if it has more than four values, as it may be a status.
        """
        by_plain_name = {cells.plain(column): column for column in self.frame.columns[::-1]}
        named = [by_plain_name[name] for name in map(cells.plain, PATIENT_COLUMNS) if name in by_plain_name]
        bare = [
            by_plain_name[who]
            for who in _PEOPLE
            if who in by_plain_name and self.frame[by_plain_name[who]].n_unique() > 4
        ]
        return next(iter(named + bare), None)

    def keys(self, id_column: str | None) -> list[str]:
        """The columns on which to join another table: never row numbers, nor a column that just comes early."""
        others = [column for column in self.frame.columns if not self.counts_rows(column)]
        named = [chosen] if id_column and (chosen := self.find(id_column)) else []
        return [*named, *self.named_ids()] or others[:1]

    def counts_rows(self, column: str) -> bool:
        """Whether a column is the row numbers of R or pandas."""
        return bool(re.fullmatch(ROW_NUMBERS, column)) and self.frame[column].str.contains(r"^\d+$").all()

    def possible_ids(self) -> list[str]:
        """The values that may be sample ids: those of each of `id_columns` that is varied enough."""
        columns = [self.frame[name].drop_nulls().unique() for name in self.id_columns()]
        return [value for column in columns if 4 * len(column) >= self.frame.height for value in column]
