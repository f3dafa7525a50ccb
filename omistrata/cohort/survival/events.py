"""Which values of a clinical column mean an event, and which mean censoring."""

import re

from omistrata.cohort.cells import plain
from omistrata.errors import InputError, examples, suggest

EVENT = {"1", "true", "yes", "dead", "deceased", "died", "death", "event", "recurred", "progressed"}
CENSORED = {"0", "false", "no", "alive", "living", "censored", "diseasefree", "noevent"}


def event_values(column: str, values: list[str], given: list[str] | None, table: str) -> list[str]:
    """Find the values of an event column that mean an event.

    Parameters
    ----------
    column : str
    values : list of str
        Its distinct values, without the missing one.
    given : list of str or None
        The task's `event_value`. Without it, each value must plainly say event or censored.
    table : str
        The file, for messages.

    Returns
    -------
    list of str
        Some of `values`.

    Examples
    --------
    >>> event_values("OS_STATUS", ["0:LIVING", "1:DECEASED"], None, "clinical.tsv")
    ['1:DECEASED']
    """
    place = f"{table}, column {column!r}"
    if given:
        wanted = {value.casefold() for value in given}
        for value in wanted - {value.casefold() for value in values}:
            raise InputError(f"{place} never holds the `event_value` {value!r}. {suggest(value, values)}")
        return [value for value in values if value.casefold() in wanted]
    words = {value: _status_word(value) for value in values}
    # In a column such as `censored` or `alive`, a 1 or a yes may mean that there was no event.
    named_for_censoring = re.search("cnsr|cens|alive|living|survived|survivor|free$|^survival$", plain(column))
    reversible = named_for_censoring and any(len(word) < 4 or word in ("true", "false") for word in words.values())
    if reversible or not set(words.values()) <= EVENT | CENSORED:
        raise InputError(
            f"{place} holds {examples(values, 6)}, which does not plainly say event or censored. "
            "Set `event_value` in the task to the value that means an event."
        )
    return [value for value, word in words.items() if word in EVENT]


def _status_word(value: str) -> str:
    if value.startswith("-"):  # `plain` would make 1 of -1
        return ""
    return value[0] if re.match(r"[01]:", value) else plain(value)  # cBioPortal writes 1:DECEASED
