"""The error that users are meant to read, and the phrases its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can put right. The message names the place, the cause and the fix."""


def examples(values: Iterable[object], most: int = 4) -> str:
    """The first few values, quoted, for a message."""
    texts = [repr(str(value)) for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the known ones."""
    folded = {option.casefold(): option for option in known}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Choose from {examples(folded.values(), 12)}."
