"""The error that users are meant to read, and the phrases its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can put right. The message names the place, the cause and the fix."""


def examples(values: Iterable[object], most: int = 4) -> str:
    """Quote the first few values, for a message.

    Parameters
    ----------
    values : iterable
    most : int
        How many to show. The rest are counted.

    Examples
    --------
    >>> examples(["TP53", "MYC", "EGFR"], most=2)
    "'TP53', 'MYC' and 1 more"
    """
    texts = [repr(str(value)) for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def suggest(name: str, known: Iterable[str]) -> str:
    """Write a sentence that points from a mistyped name to the closest known one, or else lists them.

    Examples
    --------
    >>> suggest("subtpe", ["age", "subtype"])
    "Did you mean 'subtype'?"
    """
    folded = {option.casefold(): option for option in known}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Choose from {examples(folded.values(), 12)}."
