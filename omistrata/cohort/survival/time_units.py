"""An external cohort's survival times, in the unit of the model that is scored on them."""

import re
from dataclasses import replace

import polars as pl

from omistrata.cohort.cohort import Cohort

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
SPELLINGS = {"days": "days?", "weeks": "weeks?|wks?", "months": "months?|mos?|mths?", "years": "years?|yrs?"}


def unit_of(column: str) -> str | None:
    """The time unit that a column's name states, if it states exactly one.

    Examples
    --------
    >>> unit_of("OS_MONTHS"), unit_of("daysToDeath")
    ('months', 'days')
    >>> unit_of("os_5_years") is None  # a horizon
    True
    """
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", column)).lower()
    stated = [unit for unit, spelt in SPELLINGS.items() if re.search(rf"(?<!\d )\b(os|pfs|dfs)?({spelt})\b", words)]
    return stated[0] if len(stated) == 1 else None


def shared_unit(columns: list[str]) -> str | None:
    """The unit that the names of all these columns state."""
    units = {unit_of(column) for column in columns}
    return units.pop() if len(units) == 1 else None


def convert_times(cohort: Cohort, units: dict[str, str | None], unit: str | None) -> tuple[Cohort, list[str]]:
    """Convert the time columns that are in another unit.

    Parameters
    ----------
    cohort : Cohort
    units : dict of str to str or None
        Each time column's own unit, where it is known.
    unit : {"days", "weeks", "months", "years"} or None
        The model's time unit. If it is unknown, nothing is converted.

    Returns
    -------
    cohort : Cohort
        With the converted values under the same column names.
    notes : list of str
        One for each converted column.
    """
    clinical = cohort.clinical
    notes = []
    for column, stated in units.items():
        if unit and stated and stated != unit:
            times = clinical.numbers(column, cohort.samples) * DAYS[stated] / DAYS[unit]
            text = pl.Series(clinical.text(column).name, times, nan_to_null=True).cast(pl.String)
            text = text.str.replace(".", clinical.decimal or ".", literal=True)
            clinical = replace(clinical, frame=clinical.frame.with_columns(text))
            notes.append(f"converted {column!r} from {stated} to {unit}, the unit of the model's times")
    return replace(cohort, clinical=clinical), notes
