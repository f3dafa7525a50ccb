"""Clinical tables. Every cell stays text until a study says what its column is for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from omistrata.errors import InputError, suggest
from omistrata.storage import cells, ids
from omistrata.storage.column_names import SAMPLE_COLUMNS
from omistrata.storage.open_table import open_table
from omistrata.storage.options import TableOptions

_PEOPLE = ("patient", "case", "subject", "participant", "donor", "individual")
PATIENT_COLUMNS = (
    *("patient_id", "bcr_patient_barcode", "case_submitter_id"),
    *(f"{who}{ending}" for ending in ("_id", "_identifier", "_barcode", "_number", "_no") for who in _PEOPLE),
)
ROW_NUMBERS = r"column \d+|Unnamed: 0|X|index|\.\.\.1"  # as R, pandas and this reader name them
FEWEST_NUMBERS = 12  # a column with fewer different values, and some text, is categories
MAX_CELLS = 50_000_000


@dataclass
class Clinical:
    place: str
    frame: pl.DataFrame  # text, null where missing
    decimal: str | None = None
    separator: str = "\t"

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column, whatever its case and punctuation."""
        for name in names:
            alike = [column for column in self.frame.columns if cells.plain(column) == cells.plain(name)]
            if name in alike or len(alike) == 1:
                return name if name in alike else alike[0]
        return None

    def text(self, name: str) -> pl.Series:
        if (column := self.find(name)) is None:
            raise InputError(f"{self.place} has no column {name!r}. {suggest(name, self.frame.columns)}")
        if f"{column} (again)" in self.frame.columns:
            raise InputError(f"{self.place} has two different columns named {column!r}. Rename one.")
        return self.frame[column]

    def is_numeric(self, name: str) -> bool:
        """Whether most values are numbers. The rest are then mistakes, which `numbers` names."""
        values = [value for value in self.text(name).drop_nulls() if value.casefold() not in cells.MISSING_NUMBER]
        words = sum(map(cells.is_text, values))
        return 2 * words < len(values) and (not words or len(set(values)) > FEWEST_NUMBERS)

    def numbers(self, name: str, samples: Sequence[str]) -> np.ndarray:
        text, place = self.text(name), f"{self.place}, column {name!r}"
        decimal = self.decimal or cells.decimal_mark(text.drop_nulls(), self.separator, place)
        values, bad = cells.numbers(
            text, decimal if text.str.contains(decimal, literal=True).any() or self.decimal else "."
        )
        if bad is not None:
            raise cells.not_a_number(f"{place}, sample {samples[bad]!r}", text[bad])
        return values.to_numpy()

    def take(self, rows: Sequence[int | None]) -> "Clinical":
        frame = self.frame.select(pl.all().gather(pl.Series(rows, dtype=pl.Int64)))
        return Clinical(self.place, frame, self.decimal, self.separator)

    def named_ids(self) -> list[str]:
        """The columns that are named like ids, likeliest first."""
        names = dict.fromkeys(map(cells.plain, (*SAMPLE_COLUMNS, *PATIENT_COLUMNS, "id")))
        return [column for name in names for column in self.frame.columns if cells.plain(column) == name]

    def id_columns(self) -> list[str]:
        """The columns that may hold sample ids."""
        return list(dict.fromkeys([*self.named_ids(), *self.frame.columns[:3]]))

    def patient_column(self) -> str | None:
        """A bare name such as `case` counts only if most of its values differ, as it may be a status."""
        found = {cells.plain(column): column for column in self.frame.columns[::-1]}
        named = [found[name] for name in map(cells.plain, PATIENT_COLUMNS) if name in found]
        bare = [found[who] for who in _PEOPLE if who in found and self.frame[found[who]].n_unique() > 4]
        return next(iter(named + bare), None)

    def keys(self, id_column: str | None) -> list[str]:
        """The columns on which to join another table: never row numbers, nor a column that just comes early."""
        others = [column for column in self.frame.columns if not self._counts_rows(column)]
        named = [found] if id_column and (found := self.find(id_column)) else []
        return [*named, *self.named_ids()] or others[:1]

    def _counts_rows(self, column: str) -> bool:
        return bool(re.fullmatch(ROW_NUMBERS, column)) and self.frame[column].str.contains(r"^\d+$").all()

    def possible_ids(self) -> list[str]:
        columns = [self.frame[name].drop_nulls().unique() for name in self.id_columns()]
        return [value for column in columns if 4 * len(column) >= self.frame.height for value in column]


def read_clinical(uris: Sequence[str], options: TableOptions, id_column: str | None = None) -> Clinical:
    """One table, or several joined on the id they share, such as cBioPortal's patient and sample files."""
    tables = sorted((_read_one(uri, options) for uri in uris), key=lambda table: not table.find("sample_id"))
    joined = tables[0]
    for table in tables[1:]:
        joined = _join(joined, table, id_column)
    return joined


def as_clinical(place: str, columns: dict[str, pl.Series]) -> Clinical:
    frame = pl.DataFrame(columns).select(
        pl.when(~pl.all().str.to_lowercase().is_in(cells.MISSING)).then(pl.all().str.normalize("NFC"))
    )
    return Clinical(place, frame)


def frame_as_clinical(frame: Any) -> Clinical:
    """A pandas data frame, with ids in its index or in a column."""
    if not hasattr(frame, "index"):
        raise InputError(
            f"The clinical table must be a path or a pandas data frame, and is a {type(frame).__module__} one."
        )
    columns = {str(frame.index.name or "index"): frame.index.to_series(), **{str(name): frame[name] for name in frame}}
    text = {
        name: pl.Series(column.astype("string").fillna("").str.strip().tolist(), dtype=pl.String)
        for name, column in columns.items()
    }
    return replace(as_clinical("the clinical data frame", text), decimal=".")


def _read_one(uri: str, options: TableOptions) -> Clinical:
    table = open_table(uri, options)
    parts, size = [], 0
    for part, _ in table.read(range(len(table.header))):
        parts.append(part)
        if (size := size + len(part) * len(part[0])) > MAX_CELLS:
            raise InputError(f"{uri} has over {MAX_CELLS:,} cells, the limit for a clinical table.")
    header, columns = table.header, [pl.concat(column) for column in zip(*parts)]
    transposed = cells.plain(header[0]) in ("attribname", "hybridizationref")
    transposed |= ids.share_like_samples(header[1:]) > 0.5 > ids.share_like_samples(columns[0].to_list())
    if options.patients_in == "columns" or (transposed and not options.patients_in):
        rows = np.array([header, *zip(*columns)], dtype=object)
        header, columns = ["sample", *rows[1:, 0]], [pl.Series(list(row[1:])) for row in rows]
    named: dict[str, pl.Series] = {}
    for at, (name, column) in enumerate(zip(header, columns)):
        name = name or f"column {at + 1}"
        if (column != "").any() or name in header:
            named[name if named.get(name, column).equals(column) else f"{name} (again)"] = column
    clinical = as_clinical(uri, named)
    clinical.decimal, clinical.separator = options.decimal, table.separator
    return clinical


def _join(left: Clinical, right: Clinical, id_column: str | None) -> Clinical:
    def keys(table: Clinical, column: str, by_patient: bool) -> list[str | None]:
        return [value and (ids.patient if by_patient else ids.spelling)(value) for value in table.frame[column]]

    def matches(ours: str, theirs: str, by_patient: bool) -> list[int | None]:
        listed = keys(right, theirs, by_patient)
        rows = {key: row for row, key in enumerate(listed) if key}
        unique = len(rows) == sum(map(bool, listed))
        return [rows.get(key or "") if unique else None for key in keys(left, ours, by_patient)]

    ways = [(a, b, loose) for loose in (False, True) for a in left.keys(id_column) for b in right.keys(id_column)]
    rows = max((matches(*way) for way in ways), key=lambda found: len(set(found) - {None}), default=[])
    if not set(rows) - {None}:
        raise InputError(
            f"{left.place} and {right.place} share no column of ids that each row of the latter has once. Set "
            "`id_column`."
        )
    frame = left.frame
    for column in right.take(rows).frame:
        if column.name not in frame.columns:
            frame = frame.with_columns(column)
        elif column.name not in left.keys(id_column) and (frame[column.name] != column).any():
            frame = frame.with_columns(column.alias(f"{column.name} (again)"))
        else:
            frame = frame.with_columns(frame[column.name].fill_null(column))
    return Clinical(f"{left.place} with {right.place.rsplit('/', 1)[-1]}", frame, left.decimal, left.separator)
