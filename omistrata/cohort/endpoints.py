"""Which survival endpoint a clinical column belongs to, by its name."""

import re
from collections.abc import Sequence
from functools import cache

from omistrata.cohort.cells import plain
from omistrata.cohort.clinical import ClinicalTable
from omistrata.errors import InputError

# Each endpoint's abbreviation, and its other spellings as `plain` names.
ENDPOINTS = {
    "os": ("overallsurvival",),
    "pfs": ("progressionfreesurvival", "progressionfree"),
    "pfi": (),
    "dfs": ("diseasefreesurvival", "diseasefree"),
    "dfi": (),
    "rfs": ("relapsefreesurvival", "relapsefree", "recurrencefreesurvival", "recurrencefree"),
    "efs": ("eventfreesurvival", "eventfree"),
    "dmfs": ("metastasisfreesurvival", "mfs"),
    "dss": ("diseasespecificsurvival", "css"),
}
END_AT_DEATH = {"os", "dss"}  # these share their time
# What follows or precedes an endpoint in a column's name, likeliest first.
TIME_WORDS = ("days", "months", "time", "timedays", "timemonths", "timeindays", "years", "timeyears", "weeks")
EVENT_WORDS = ("event", "status", "ind")
# Columns that name no endpoint. They are taken for overall survival.
TIMES = ("survival_time", "survival_months", "survival_days", "time", "days_to_death", "death_days_to")
EVENTS = ("status", "vital_status", "event")
FOLLOW_UPS = ("daystolastfollowup", "lastcontactdaysto", "daystolastcontact")


def endpoint_of(column: str) -> str | None:
    """The abbreviation of the endpoint that a column's name gives, if any.

    Examples
    --------
    >>> endpoint_of("PFS_MONTHS"), endpoint_of("vital_status"), endpoint_of("age")
    ('pfs', 'os', None)
    """
    if plain(column) == "vitalstatus":
        return "os"
    return next((name for name in ENDPOINTS if plain(column) in _names(name, (*TIME_WORDS, *EVENT_WORDS, ""))), None)


def time_column(clinical: ClinicalTable, endpoint: str) -> str | None:
    """The column that holds an endpoint's time. A bare `OS` is a time if it has many values."""
    bare = [name for name in _filled(clinical, _names(endpoint, [""])) if not _is_status(clinical, name)]
    named = [*_filled(clinical, _names(endpoint, TIME_WORDS)), *bare]
    generic = _filled(clinical, TIMES) if endpoint == "os" else []
    return next(iter(named + generic), None)


def event_column(clinical: ClinicalTable, endpoint: str) -> str | None:
    """The column that says whether an endpoint was reached."""
    bare = [name for name in _filled(clinical, _names(endpoint, [""])) if _is_status(clinical, name)]
    named = [*_filled(clinical, _names(endpoint, EVENT_WORDS)), *bare]
    generic = _filled(clinical, EVENTS) if endpoint == "os" else []
    return next(iter(named + generic), None)


def follow_up_columns(clinical: ClinicalTable) -> list[str]:
    """The columns that hold the days to the last contact, without the empty ones."""
    columns = [column for column in clinical.frame.columns if plain(column) in FOLLOW_UPS]
    return [column for column in columns if clinical.frame[column].is_not_null().any()]


def is_time(column: str) -> bool:
    """Whether a column is named like a survival time."""
    return plain(column) in _time_names()


@cache
def _time_names() -> set[str]:
    return {
        "overallsurvival",
        *map(plain, TIMES),
        *(name for endpoint in ENDPOINTS for name in _names(endpoint, TIME_WORDS)),
    }


def check_one_endpoint(times: list[str], event: str, clinical: ClinicalTable) -> None:
    """Refuse one endpoint's time with another's event.

    Endpoints such as PFS and DFS are often spelt for each other, so they pass unless the time has its own event.
    """
    of_time = endpoint_of(times[0])
    of_event = endpoint_of(event)
    if len(times) > 1 or not of_time or not of_event or of_time == of_event or {of_time, of_event} <= END_AT_DEATH:
        return
    own_event = event_column(clinical, of_time)
    if own_event or END_AT_DEATH & {of_time, of_event}:
        raise InputError(
            f"{clinical.place}: the time {times[0]!r} belongs to {of_time.upper()}, and the event {event!r} to "
            f"{of_event.upper()}. Take both from one endpoint{f', as with `event: {own_event}`' if own_event else ''}. "
            "If they do belong together, rename one."
        )


def is_death_day(column: str) -> bool:
    """Whether a column is named for the time of death alone, like `days_to_death`."""
    return "death" in plain(column) and not is_follow_up(column)


def is_follow_up(column: str) -> bool:
    """Whether a column is named for the last contact, like `days_to_last_follow_up`."""
    return bool(re.search("follow|contact|alive", plain(column)))


def _names(endpoint: str, words: Sequence[str]) -> list[str]:
    """The `plain` names that put one of `words` before or after a spelling of the endpoint."""
    spellings = (endpoint, *ENDPOINTS[endpoint])
    return [name for word in words for spelling in spellings for name in (spelling + word, word + spelling)]


def _filled(clinical: ClinicalTable, names: Sequence[str]) -> list[str]:
    """The columns that have one of these names and any value, in the order of `names`."""
    columns = {plain(column): column for column in clinical.frame.columns[::-1]}
    present = [columns[name] for name in map(plain, names) if name in columns]
    return [column for column in present if clinical.frame[column].is_not_null().any()]


def _is_status(clinical: ClinicalTable, column: str) -> bool:
    return clinical.frame[column].drop_nulls().n_unique() <= 4
