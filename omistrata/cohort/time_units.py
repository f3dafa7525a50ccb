"""An external cohort's survival times, in the unit of the model that is scored on them."""

import re
from dataclasses import replace

import polars as pl

from omistrata.cohort.cohort import Cohort

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
SPELLINGS = {"days": "days?", "weeks": "weeks?|wks?", "months": "months?|mos?|mths?", "years": "years?|yrs?"}


def unit_of(column: str) -> str | None:
    """The unit that a column's name states, as `OS_MONTHS` and `daysToDeath` do. In `os_5_years` it is a horizon."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", column)).lower()
    stated = [unit for unit, spelt in SPELLINGS.items() if re.search(rf"(?<!\d )\b(os|pfs|dfs)?({spelt})\b", words)]
    return stated[0] if len(stated) == 1 else None


def shared_unit(columns: list[str]) -> str | None:
    """The unit that the names of all these columns state."""
    units = {unit_of(column) for column in columns}
    return units.pop() if len(units) == 1 else None


def convert_times(cohort: Cohort, columns: list[str], unit: str | None) -> tuple[Cohort, list[str]]:
    """The cohort with each of `columns` whose name states another unit converted to `unit`, and a note on each."""
    clinical, notes = cohort.clinical, []
    for column in columns:
        if unit and (theirs := unit_of(column)) and theirs != unit:
            times = clinical.numbers(column, cohort.samples) * DAYS[theirs] / DAYS[unit]
            text = pl.Series(clinical.text(column).name, times, nan_to_null=True).cast(pl.String)
            text = text.str.replace(".", clinical.decimal or ".", literal=True)
            clinical = replace(clinical, frame=clinical.frame.with_columns(text))
            notes.append(f"converted {column!r} from {theirs} to {unit}, the unit of the model's times")
    return replace(cohort, clinical=clinical), notes
