"""Each patient's survival time, from columns that may hold dates, gaps and contradictions."""

import re
from dataclasses import dataclass

import numpy as np

from omistrata.cohort.cells import plain
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.survival import endpoints
from omistrata.cohort.survival.dates import days_since
from omistrata.cohort.survival.time_units import DAYS
from omistrata.errors import InputError, examples

MOST_NEGATIVE = 0.1  # the share of times that can be slips; more is a column that means something else
FEWEST_TO_JUDGE = 5  # patients, before a pattern in their times is taken as a fault
MOST_UNEVEN_LOSS = 0.5  # the difference between events and censored patients in the share that lacks a time

_YEAR, _MONTH, _DAY = r"(19[5-9]|20[0-9])\d", r"(0[1-9]|1[0-2])", r"([0-2]\d|3[01])"
DATE_FORMS = (
    rf"{_YEAR}({_MONTH}{_DAY}?)?(\.\d+)?",  # 2015, 201503, 20150312
    rf"[0-3]?\d[0-3]\d{_YEAR}(\.0+)?",  # 12032015
    r"[34]\d{4}(\.\d+)?",  # Excel's days since 1900: over 82 years, as a duration
    r"([6-9]\d{8}|1\d{9})(\d{3})?(\.0+)?",  # Unix time
    r"\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}([ T].*)?",
)


@dataclass
class FollowUpTimes:
    """Survival times, as read from the clinical table.

    Attributes
    ----------
    values : ndarray of shape (n_patients,)
        In the columns' own unit. NaN where a patient has none that can be used.
    left_out : list of str
        Notes that name the patients whose times cannot be right.
    """

    values: np.ndarray
    left_out: list[str]


def read_times(
    columns: list[str],
    event_column: str,
    status: np.ndarray,
    event: np.ndarray,
    cohort: Cohort,
    start: str | None = None,
    unit: str | None = None,
) -> FollowUpTimes:
    """Take each patient's time from the first of `columns` that is filled.

    Parameters
    ----------
    columns : list of str
        The task's time columns.
    event_column : str
    status : ndarray of str, shape (n_patients,)
        The text of the event column, empty where it is missing.
    event : ndarray of bool, shape (n_patients,)
    cohort : Cohort
    start : str, optional
        A column of dates. With it, `columns` hold dates too, and times are the durations between them.
    unit : str, default "days"
        Of those durations.

    Returns
    -------
    FollowUpTimes

    Raises
    ------
    InputError
        If the times are dates without a `start`, many are negative, or their absence depends on the event.
    """
    clinical = cohort.clinical
    samples = np.array(cohort.samples)
    place = f"{clinical.place}, column {examples(columns)}"
    censored = (status != "") & ~event
    values = _durations(columns, cohort, start, unit or "days")
    time = np.full(len(samples), np.nan)
    for column in columns:
        time = np.where(np.isnan(time), values[column], time)
    faults = {}
    death = next(filter(endpoints.is_death_day, columns), None)
    if death and _is_vital_status(event_column, status) and any(map(endpoints.is_follow_up, columns)):
        has_death_day = ~np.isnan(values[death])
        time = np.where(has_death_day, values[death], time)
        faults[f"dead without {death!r}"] = event & ~has_death_day & ~np.isnan(time)
        faults[f"alive with {death!r}"] = censored & has_death_day
    negative = time < 0
    faults[f"a negative time in {examples(columns)}"] = negative
    if negative.sum() > max(1, MOST_NEGATIVE * np.count_nonzero(~np.isnan(time))):
        raise InputError(
            f"{place}: the time of {examples(samples[negative])} "
            f"is negative ({time[negative][0]:g}). Correct it, or write NA."
        )
    time = np.where(np.any(list(faults.values()), axis=0), np.nan, time)
    faults = {reason: affected for reason, affected in faults.items() if affected.any()}
    notes = [
        f"left out of survival {affected.sum():,} patients: {reason} ({examples(samples[affected])})"
        for reason, affected in faults.items()
    ]
    _check_even_loss(np.isnan(time[censored]), np.isnan(time[event]), place, notes)
    return FollowUpTimes(time, notes)


def _durations(columns: list[str], cohort: Cohort, start: str | None, unit: str) -> dict[str, np.ndarray]:
    if start:
        return {days.name: days.to_numpy() / DAYS[unit] for days in days_since(start, columns, cohort)}
    for column in columns:
        _check_not_dates(column, cohort)
    return {column: cohort.clinical.numbers(column, cohort.samples) for column in columns}


def _is_vital_status(column: str, status: np.ndarray) -> bool:
    """Whether to be censored is to be alive. For another endpoint, a patient may be censored at death."""
    words = {plain(value).lstrip("01") for value in np.unique(status).tolist()} - {""}
    by_words = bool(words) and words <= {"alive", "living", "dead", "deceased", "died"}
    return by_words or endpoints.endpoint_of(column) == "os" or plain(column).endswith("vitalstatus")


def _check_not_dates(column: str, cohort: Cohort) -> None:
    cells = cohort.clinical.text(column).drop_nulls().unique(maintain_order=True)
    if len(cells) < 3:
        return
    forms = list(DATE_FORMS)
    if re.search(r"(?<![a-z])date|Date|DATE", column):
        forms.append(r"[12]\d{4}(\.\d+)?")  # the days since 1960 or 1970 of SAS, Stata and R
    if any(cells.str.contains(f"^({form})$").sum() >= 0.9 * len(cells) for form in forms):
        raise InputError(
            f"{cohort.clinical.place}, column {column!r} holds dates, such as {examples(cells.head(2))}, and `time` "
            "needs durations. Name the column of the dates at which follow-up starts, such as diagnosis, as `start`."
        )


def _check_even_loss(censored_lack: np.ndarray, events_lack: np.ndarray, place: str, notes: list[str]) -> None:
    """Leaving out patients because of how they fared would bias every estimate of survival."""
    for lack, others, who, fix in (
        (censored_lack, events_lack, "censored patients", "last follow-up"),
        (events_lack, censored_lack, "patients with an event", "event"),
    ):
        if not len(lack) or not len(others) or others.all():
            continue
        uneven = lack.all() or lack.mean() - others.mean() > MOST_UNEVEN_LOSS
        if uneven and lack.sum() >= FEWEST_TO_JUDGE:
            raise InputError(
                f"{place}: {lack.sum():,} of the {len(lack):,} {who} lack a time that can be used, so survival "
                f"among the rest would be biased. List under `time` a column that holds the time of their {fix}."
                + "".join(f"\n  {note}" for note in notes)
            )
