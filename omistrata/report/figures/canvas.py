"""The look that all figures share. Margins come from the labels' widths, as a fitted layout is far slower."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from omistrata.report.figures import labels
from omistrata.report.figures.labels import LINE

# Okabe and Ito's colours, which colour-blind readers tell apart. Past seven, dashes and markers differ too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000"]
GREY = "#767676"
RISK = {"low": COLOURS[0], "medium": COLOURS[3], "high": COLOURS[1]}
GUIDE: Any = {"color": GREY, "linewidth": 0.8, "linestyle": ":"}
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "omistrata",
    "text.parse_math": False,
    "font.size": labels.SIZE,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "legend.frameon": False,
}


def panel(
    width: float,
    height: float,
    x: str,
    y: str = "",
    left: float = 0.75,
    bottom: float = 0.5,
    right: float = 0.25,
    top: float = 0.15,
) -> Axes:
    """Axes of this size, labelled `x` and `y`, with these margins. All lengths are in inches."""
    x = labels.wrapped(x, int(14 * width))
    under = bottom + LINE * (labels.n_lines(x) - 1)
    whole = left + width + right, under + height + top
    axes = Figure(whole).add_axes((left / whole[0], under / whole[1], width / whole[0], height / whole[1]))
    axes.set(xlabel=x, ylabel=y)
    axes.xaxis.set_label_coords(0.5, (0.2 - bottom) / height)
    axes.yaxis.set_label_coords((0.18 - left) / width, 0.5)
    axes.locator_params(nbins=5)
    return axes


def sheet(width: float, height: float) -> Axes:
    """Bare axes that fill a figure, in inches from its top left corner."""
    axes = Figure((width, height)).add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set(xlim=(0, width), ylim=(height, 0))
    return axes


def listing(names: Sequence[object], x: str, notes: Sequence[str] = ()) -> tuple[Axes, np.ndarray]:
    """Axes with a named row for each name, the first on top, and the rows' places. `notes` go on their right."""
    texts = [labels.wrapped(name) for name in names]
    heights = np.array([LINE * labels.n_lines(text) + 0.06 for text in texts])
    places = heights.cumsum() - heights / 2
    left, right = labels.width(texts) + 0.3, labels.width(notes) + 0.35
    axes = panel(2.4 if notes else 3, heights.sum() + 0.1, x, left=left, right=right)
    axes.set(yticks=[], ylim=(heights.sum() + 0.05, -0.05))
    axes.locator_params(axis="x", nbins=3 if notes else 4)
    for side, column, align in ((-0.03, texts, "right"), (1.05, notes, "left")):
        for place, text in zip(places, column):  # far quicker than ticks
            axes.text(side, place, text, transform=axes.get_yaxis_transform(), ha=align, va="center")
    return axes, places


def with_legend(names: Sequence[object], x: str, y: str) -> Axes:
    """Axes labelled `x` and `y`, with room on the right for a legend of all the `names`."""
    texts = [labels.wrapped(name) for name in names]
    height = sum(LINE * labels.n_lines(text) + 0.035 for text in texts)
    return panel(3.2, max(3, height), x, y, right=labels.width(texts) + 0.7 if texts else 0.25)


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[object]) -> None:
    """Add a legend to the right of `axes`."""
    # matplotlib hides a label that starts with an underscore, so a zero-width space goes first
    texts = [labels.wrapped(name).replace("_", "\u200b_", str(name).startswith("_")) for name in names]
    axes.legend(handles, texts, loc="upper left", bbox_to_anchor=(1, 1.02), labelspacing=0.35)


def group_colours(names: Sequence[str]) -> list[Any]:
    """A colour for each of some groups, which is the same in every figure of them."""
    if set(names) <= set(RISK):
        return [RISK[name] for name in names]
    many = [colormaps[name](number) for name in ("tab20", "tab20b") for number in (*range(0, 20, 2), *range(1, 20, 2))]
    palette = COLOURS if len(names) <= len(COLOURS) else many
    return [palette[number % len(palette)] for number in range(len(names))]


def lines(names: Sequence[str]) -> list[dict[str, Any]]:
    """The style of each group's line."""
    return [
        {"color": colour, "linestyle": ["-", "--", "-."][number % 3]}
        for number, colour in enumerate(group_colours(names))
    ]


def dots(number: int, colour: Any = None) -> dict[str, Any]:
    """The style of the points with this number, from 0."""
    colour = colour or COLOURS[number % len(COLOURS)]
    return {"color": colour, "marker": "o^sXDv"[number % 6], "linestyle": "", "markeredgewidth": 0}


def shares_of_figure(axes: Axes, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Where points lie, as shares of the figure's width and height from its top left corner."""
    axes.autoscale_view()
    shares = (axes.transData - axes.figure.transFigure).transform(np.c_[x, y])
    return np.c_[shares[:, 0], 1 - shares[:, 1]]


def svg(axes: Axes) -> bytes:
    """The figure that holds `axes` as an SVG file, which has the same bytes every time."""
    buffer = io.BytesIO()
    axes.figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))  # type: ignore[union-attr]
    return buffer.getvalue()
