"""Labels are wrapped and measured, and never cut, so that no two collide or look alike."""

import textwrap
from collections.abc import Iterable
from functools import cache
from typing import Any

from omistrata.lazy import lazy_import

font_manager = lazy_import("matplotlib.font_manager")
ft2font = lazy_import("matplotlib.ft2font")

SIZE = 9  # points
LINE = 0.15  # inches, at that size
COLUMNS = 36  # characters on a line


def printable(text: object) -> str:
    """The text on one line, without control characters."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def wrapped(text: object, columns: int = COLUMNS) -> str:
    r"""The whole text, on as many lines as it needs.

    Examples
    --------
    >>> wrapped("stage IV against stage I", 16)
    'stage IV against\nstage I'
    """
    return textwrap.fill(printable(text), columns)


def n_lines(label: str) -> int:
    """How many lines a wrapped label has."""
    return label.count("\n") + 1


def width(labels: Iterable[object], size: float = SIZE) -> float:
    """The width in inches of the widest line of these labels, in the widest font that a browser may choose."""
    lines = (line for label in labels for line in str(label).split("\n"))
    return size / 72 * max((sum(map(_advance, line)) for line in lines), default=0)


@cache
def _font() -> Any:
    font = ft2font.FT2Font(font_manager.findfont("DejaVu Sans"))
    font.set_size(100, 72)
    return font


@cache
def _advance(character: str) -> float:
    """In ems. A character that the font lacks, as in Chinese, takes a whole one."""
    if not _font().get_char_index(ord(character)):
        return 1.0
    return _font().load_char(ord(character), ft2font.LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
