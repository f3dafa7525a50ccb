"""Which survival endpoint a clinical column belongs to, by its name."""

import re
from collections.abc import Sequence
from functools import cache

from omistrata.cohort.cells import plain
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.column_names import field_name, undecorated
from omistrata.errors import InputError

# Each endpoint's abbreviation, and its other spellings as `plain` names.
ENDPOINTS = {
    "os": ("overallsurvival", "overall"),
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
TIME_WORDS = (
    *("days", "months", "time", "timedays", "timemonths", "timeindays", "years", "timeyears", "weeks"),
    *("timeinmonths", "inmonths", "indays", "inyears", "month", "mo", "yrs", "followuptime", "delay"),
)
EVENT_WORDS = ("event", "status", "ind", "indicator")
# Columns that name no endpoint. They are taken for overall survival.
TIMES = (
    *(f"survival{word}" for word in TIME_WORDS),
    *("days_to_death", "death_days_to", "futime", "time"),
)
EVENTS = ("vital_status", "survival_status", "fustat", "status", "event", "death", "dead", "deceased")
VAGUE = {"time", "futime", "fustat", "status", "event"}  # of those, the ones that could be of any endpoint
FOLLOW_UPS = ("daystolastfollowup", "lastcontactdaysto", "daystolastcontact", "daystolastknownalive")
VISITS = ("daystofollowup",)
# What a column of dates is named for, likeliest first.
STARTS = ("diagnosis", "dx", "surgery", "randomization", "randomisation", "enrollment", "enrolment")
ENDS = ("death", "lastfollowup", "lastcontact", "lastseen", "lastvisit", "followup", "deathorlastfollowup")


def endpoint_of(column: str) -> str | None:
    """The abbreviation of the endpoint that a column's name gives, if any.

    Examples
    --------
    >>> endpoint_of("PFS_MONTHS"), endpoint_of("vital_status"), endpoint_of("age")
    ('pfs', 'os', None)
    """
    return next(filter(None, map(_endpoints_by_name().get, _spellings(column))), None)


@cache
def _endpoints_by_name() -> dict[str, str]:
    words = (*TIME_WORDS, *EVENT_WORDS, "")
    return {"vitalstatus": "os"} | {name: endpoint for endpoint in ENDPOINTS for name in _names(endpoint, words)}


def survival_columns(clinical: ClinicalTable) -> dict[str, tuple[str, str]]:
    """The time and the event of each endpoint that has both.

    A bare `time` or `status` is taken for overall survival, unless another endpoint lacks just that column.
    """
    found = {name: (time_column(clinical, name), event_column(clinical, name)) for name in ENDPOINTS}
    for side, column in enumerate(found["os"]):
        wanted_elsewhere = any(pair[1 - side] and not pair[side] for pair in found.values())
        if column and wanted_elsewhere and VAGUE.intersection(_spellings(column)):
            found["os"] = None, None
    return {name: (time, event) for name, (time, event) in found.items() if time and event}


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
    return _filled(clinical, FOLLOW_UPS) or _filled(clinical, VISITS)


def date_columns(clinical: ClinicalTable) -> tuple[str | None, list[str]]:
    """The column of the dates at which follow-up starts, and those of death and the last contact."""
    starts, ends = (
        _filled(clinical, [form.format(name) for name in names for form in ("date{}", "dateof{}", "{}date")])
        for names in (STARTS, ENDS)
    )
    return next(iter(starts), None), ends


def is_time(column: str) -> bool:
    """Whether a column is named like a survival time."""
    return bool(_time_names().intersection(_spellings(column)))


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
    filled = [column.name for column in clinical.frame if column.null_count() < len(column)]
    columns = {name: column for column in filled[::-1] for name in _spellings(column)}
    return list(dict.fromkeys(columns[name] for name in map(plain, names) if name in columns))


def _spellings(column: str) -> tuple[str, str]:
    """A column's `plain` name with and without a remark, as in `OS (months)` and `dfs event (1: relapse)`."""
    return field_name(column), plain(re.sub(r"\(.*\)(?<!\(again\))", "", undecorated(column)))


def _is_status(clinical: ClinicalTable, column: str) -> bool:
    return clinical.frame[column].drop_nulls().n_unique() <= 4
