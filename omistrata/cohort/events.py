"""Which values of a clinical column mean an event, and which mean censoring."""

import re

from omistrata.cohort.cells import plain
from omistrata.errors import InputError, examples, suggest

EVENT = {"1", "true", "yes", "dead", "deceased", "died", "death", "event", "recurred", "progressed"}
CENSORED = {"0", "false", "no", "alive", "living", "censored", "diseasefree", "noevent"}


def event_values(column: str, values: list[str], given: list[str] | None, table: str) -> list[str]:
    """Those of an event column's `values` that mean an event: the `given` ones, or those that plainly say so."""
    place = f"{table}, column {column!r}"
    if given:
        wanted = {value.casefold() for value in given}
        for value in wanted - {value.casefold() for value in values}:
            raise InputError(f"{place} never holds the `event_value` {value!r}. {suggest(value, values)}")
        return [value for value in values if value.casefold() in wanted]
    words = {
        value: plain(value[0] if re.match(r"[01]:", value) else value) if value[0] != "-" else "" for value in values
    }
    reversible = re.search("cnsr|cens|alive|living|survived|survivor|free$|^survival$", plain(column)) and any(
        len(word) < 4 or word in ("true", "false") for word in words.values()
    )
    if reversible or not set(words.values()) <= EVENT | CENSORED:
        raise InputError(
            f"{place} holds {examples(values, 6)}, which does not plainly say event or censored. "
            "Set `event_value` in the task to the value that means an event."
        )
    return [value for value, word in words.items() if word in EVENT]
