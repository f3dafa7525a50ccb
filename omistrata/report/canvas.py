"""The look that all figures share. Margins are fixed, because fitting them takes longer than drawing."""

import io
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers tell apart. Past seven, dashes and markers differ too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000"]
GREY = "#767676"
RISK = {"low": COLOURS[0], "medium": COLOURS[3], "high": COLOURS[1]}
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "omistrata",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "legend.frameon": False,
}
LONGEST_LABEL = 38  # characters
LEGEND_ROWS = 20
CHARACTER_INCHES = 0.076


def short(text: object) -> str:
    """A label that is printable, and cut in the middle if it is too long for a figure."""
    label = "".join(character if character.isprintable() else " " for character in str(text))
    return label if len(label) <= LONGEST_LABEL else f"{label[: LONGEST_LABEL - 11]}…{label[-10:]}"


def room(labels: Sequence[object]) -> float:
    """The width in inches that the longest of these labels needs."""
    return CHARACTER_INCHES * max((len(short(label)) for label in labels), default=0)


def panel(
    width: float, height: float, x: str, y: str = "", left: float = 0.7, bottom: float = 0.5, right: float = 0.15
) -> Axes:
    """Axes of this size, labelled `x` and `y`, with these margins. All lengths are in inches."""
    whole = left + width + right, bottom + height + 0.15
    axes = Figure(whole).add_axes((left / whole[0], bottom / whole[1], width / whole[0], height / whole[1]))
    axes.set(xlabel=short(x) if len(x) > 60 else x, ylabel=y)
    axes.xaxis.set_label_coords(0.5, (0.2 - bottom) / height)
    axes.yaxis.set_label_coords((0.2 - left) / width, 0.5)
    axes.locator_params(nbins=5)
    return axes


def listing(labels: Sequence[object], x: str) -> Axes:
    """Axes with a named row for each label, the first on top."""
    axes = panel(3, 0.21 * len(labels) + 0.2, x, left=room(labels) + 0.25, right=0.3)
    axes.set(yticks=[], ylim=(len(labels) - 0.3, -0.7))
    for row, label in enumerate(labels):  # far quicker than ticks
        axes.text(-0.02, row, short(label), transform=axes.get_yaxis_transform(), ha="right", va="center")
    return axes


def with_legend(labels: Sequence[object], x: str, y: str) -> Axes:
    """Axes labelled `x` and `y`, with room on the right for a legend of `labels`."""
    shown = labels[:LEGEND_ROWS]
    return panel(3.2, max(3, 0.19 * len(shown)), x, y, right=room(shown) + 0.75 if shown else 0.15)


def legend(axes: Axes, handles: Sequence[Any], labels: Sequence[object]) -> None:
    """Add a legend to the right of `axes`."""
    # matplotlib hides a label that starts with an underscore, so a zero-width space goes first
    names = [short(label).replace("_", "\u200b_", str(label).startswith("_")) for label in labels[:LEGEND_ROWS]]
    axes.legend(handles[:LEGEND_ROWS], names, loc="upper left", bbox_to_anchor=(1, 1.02), labelspacing=0.35)


def line(number: int) -> dict[str, Any]:
    """The style of the line with this number, from 0."""
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": ["-", "--", ":", "-."][number // len(COLOURS) % 4]}


def group_colours(names: Sequence[str]) -> list[Any]:
    """A colour for each of some groups, which colours alone must tell apart."""
    if set(names) <= set(RISK):
        return [RISK[name] for name in names]
    many = [colormaps[name](number) for name in ("tab20", "tab20b") for number in (*range(0, 20, 2), *range(1, 20, 2))]
    palette = COLOURS if len(names) <= len(COLOURS) else many
    return [palette[number % len(palette)] for number in range(len(names))]


def dots(number: int) -> dict[str, Any]:
    """The style of the points with this number, from 0."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": "o^sXDv"[number % 6],
        "linestyle": "",
        "markeredgewidth": 0,
    }


def svg(axes: Axes) -> bytes:
    """The figure that holds `axes` as an SVG file, which has the same bytes every time."""
    buffer = io.BytesIO()
    axes.figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))  # type: ignore[union-attr]
    return buffer.getvalue()
