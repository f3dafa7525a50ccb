"""Calendar dates in a clinical table, as they are usually spelt."""

import polars as pl

from omistrata.cohort.cells import MISSING_NUMBER
from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError, examples

DATE = r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}([ T].*)?"  # what looks like one, in any spelling
# Each spelling's pattern and format, once the time of day is gone and every separator is a hyphen
_PLAIN = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"(19|20)\d\d(0[1-9]|1[0-2])\d\d": "%Y%m%d",
    r"\d{4}-[a-z]{3}-\d\d?": "%Y-%b-%d",
    r"\d\d?-[a-z]{3}-\d{4}": "%d-%b-%Y",
    r"\d\d?-[a-z]{3}-\d\d": "%d-%b-%y",
    r"[a-z]{3}-\d\d?-\d{4}": "%b-%d-%Y",
}
_DAY_FIRST = {r"\d\d?-\d\d?-\d{4}": "%d-%m-%Y", r"\d\d?-\d\d?-\d\d": "%d-%m-%y", r"\d{4}(19|20)\d\d": "%d%m%Y"}
_MONTH_FIRST = {r"\d\d?-\d\d?-\d{4}": "%m-%d-%Y", r"\d\d?-\d\d?-\d\d": "%m-%d-%y", r"\d{4}(19|20)\d\d": "%m%d%Y"}
_DAY_COUNT = r"^[1-5]\d{4}$"  # as Excel, SAS and R store a date; their origins cancel in a duration
_TIDYING = {
    r"[ t]\d\d?:\d\d.*$": "",  # the time of day
    r"^(\d{5,8})[.,]\d+$": "$1",  # a date that was saved as a float
    r"^(\d{7})$": "0$1",  # and so lost its leading zero
    r"(\d)(st|nd|rd|th)\b": "$1",
    r"([a-z]{3})[a-z]*": "-$1-",
    r"[-/., ]+": "-",
    r"^-([a-z])": "$1",
}


def days_since(start: str, ends: list[str], cohort: Cohort) -> pl.DataFrame:
    """The days from each patient's date in `start` to their date in each of `ends`.

    Whether the day or the month comes first is decided once, from all the dates in these columns.

    Parameters
    ----------
    start : str
    ends : list of str
        Columns of the clinical table.
    cohort : Cohort

    Returns
    -------
    polars.DataFrame of float
        A column for each of `ends`, null where either date is missing.

    Raises
    ------
    InputError
        If a cell is no date, or the dates could be read in two ways.
    """
    columns = [start, *ends]
    written = pl.concat([cohort.clinical.text(column) for column in columns])
    text = written.str.to_lowercase()
    text = text.set(text.is_in(MISSING_NUMBER).fill_null(False), None)
    for pattern, replacement in _TIDYING.items():
        text = text.str.replace_all(pattern, replacement)
    day_counts = text.set(~text.str.contains(_DAY_COUNT).fill_null(False), None).cast(pl.Float64)
    readings = [_days(text, _PLAIN | _DAY_FIRST), _days(text, _PLAIN | _MONTH_FIRST), day_counts]
    days, rival, _ = sorted(readings, key=pl.Series.null_count)
    size = len(cohort.samples)
    if len(unread := (days.is_null() & text.is_not_null()).arg_true()):
        column, row = divmod(unread[0], size)
        raise InputError(
            f"{cohort.clinical.place}, column {columns[column]!r}, sample {cohort.samples[row]!r}: "
            f"{written[unread[0]][:60]!r} is not a whole date, or is not spelt like the others. With `start`, "
            f"{examples(columns)} must all hold dates, such as 2015-03-12, or NA."
        )
    if rival.null_count() == days.null_count() and len(unclear := days.ne_missing(rival).arg_true()):
        raise InputError(
            f"{cohort.clinical.place}, column {columns[unclear[0] // size]!r}: in {written[unclear[0]]!r} the day "
            "or the month could come first, and no other date tells. Write the dates as year-month-day."
        )
    return pl.DataFrame({end: days.slice(number * size, size) - days.head(size) for number, end in enumerate(ends, 1)})


def _days(text: pl.Series, formats: dict[str, str]) -> pl.Series:
    """The days since 1970, null where no format fits."""
    dates = [
        text.set(~text.str.contains(f"^{pattern}$").fill_null(False), None).str.to_date(form, strict=False)
        for pattern, form in formats.items()
    ]
    return pl.select(pl.coalesce(dates).cast(pl.Int32).cast(pl.Float64)).to_series()
