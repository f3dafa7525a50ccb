"""The heatmap of each omics' leading markers, with patients in the order of their groups, under clinical bars.

Each strip is one image with a pixel for each cell, so the file stays small, and the text stays text.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from omistrata.report.figures import canvas, labels
from omistrata.report.figures.canvas import GREY
from omistrata.report.saved_run import Drawing

CLINICAL = "clinical_"  # the prefix of the bars' columns in `heatmap_patients`
# Lengths are in inches
WIDTH, ROW, BAR, TITLE, KEY_ROW = 5.0, 0.12, 0.15, 0.19, 0.14
SMALL = 7  # points
SATURATED = 2.5  # standard deviations
MISSING = (0.78, 0.78, 0.78)
LEVEL_COLOURS = ["#332288", "#DDCC77", "#882255", "#88CCEE", "#117733", "#CC6677", "#999933", "#AA4499"]  # Paul Tol's
NUMBER_COLOURS = ("Greens", "Purples", "Oranges")
OVER_LINES = {"facecolor": "white", "linewidth": 0, "pad": 1}

Key = tuple[str, list[tuple[str, Any]]]  # a title, and its labels with their colours


def heatmap(markers: pl.DataFrame, patients: pl.DataFrame, kind: str) -> Drawing:
    """Draw the tables `heatmap` and `heatmap_patients` of one grouping, whose groups are each a `kind`."""
    names = patients["group"].unique(maintain_order=True).to_list()
    colours = dict(zip(names, map(to_rgb, canvas.group_colours(names))))
    columns = [column for column in patients if column.name.startswith(CLINICAL) and column.count()]
    bars = [_bar(column, number) for number, column in enumerate(columns)]
    panels = markers.partition_by("omics", maintain_order=True)
    keys = [(kind, list(colours.items())), *_value_keys(panels), *(key for _, key in bars)]
    height = BAR * (1 + len(bars)) + ROW * markers.height + TITLE * len(panels)
    key_columns = _in_columns(keys, max(height, 3))
    height = max(height, *(_key_height(column) for column in key_columns))
    left = 0.15 + _width([kind, *markers["feature"], *(key[0] for _, key in bars)])
    right = sum(_key_width(column) for column in key_columns) + 0.2
    right = max(right, 1.17 * _width(markers["omics"].unique()) - WIDTH)
    axes = canvas.sheet(left + WIDTH + right, height + 0.35)

    _strip(axes, np.array([[colours[name] for name in patients["group"]]]), 0, BAR, [kind])
    for number, (pixels, (title, _)) in enumerate(bars, 1):
        _strip(axes, pixels[None], number * BAR + 0.02, BAR - 0.02, [title])
    top = BAR * (1 + len(bars))
    for panel in panels:
        top += TITLE
        _panel(axes, panel, top, colours)
        top += ROW * panel.height
    _mark_groups(axes, patients["group"], top)
    x = WIDTH + 0.25
    for column in key_columns:
        _draw_keys(axes, column, x)
        x += _key_width(column)
    axes.set(xlim=(-left, WIDTH + right), ylim=(height + 0.1, -0.25))
    by_patient = {f"{row['omics']}:{row['feature']}": row["values"] for row in markers.to_dicts()}
    values = pl.DataFrame(by_patient).select(pl.all().cast(pl.Float64).round_sig_figs(4).cast(pl.Float32))
    return Drawing(axes, patients.drop("group_size").hstack(values))


def _width(texts: Iterable[object]) -> float:
    return labels.width(map(labels.printable, texts), SMALL)


def _image(axes: Axes, pixels: np.ndarray, left: float, width: float, top: float, height: float) -> None:
    axes.imshow(pixels, extent=(left, left + width, top + height, top), aspect="auto", interpolation="none")


def _strip(axes: Axes, pixels: np.ndarray, top: float, row: float, names: list[str], grey: Any = ()) -> None:
    _image(axes, pixels, 0, WIDTH, top, row * len(pixels))
    for number, label in enumerate(names):
        style: Any = {"color": GREY, "style": "italic"} if number in grey else {}
        axes.text(
            -0.05, top + row * (number + 0.5), labels.printable(label), ha="right", va="center", size=SMALL, **style
        )


def _is_binary(values: np.ndarray) -> bool:
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _values(panel: pl.DataFrame) -> np.ndarray:
    return np.array(panel["values"].to_list(), float)


def _panel(axes: Axes, panel: pl.DataFrame, top: float, colours: dict[str, Any]) -> None:
    values = np.ma.masked_invalid(_values(panel))
    if _is_binary(values.data):
        pixels = colormaps["Greys"](0.03 + 0.9 * values.filled(0))
    else:
        bounds = np.nanpercentile(values.filled(np.nan), [1, 99], axis=1, keepdims=True)
        core = np.ma.clip(values, *bounds)  # so that one outlier does not bleach its row
        z = (values - core.mean(axis=1, keepdims=True)) / (core.std(axis=1, keepdims=True) + 1e-12)
        pixels = colormaps["RdBu_r"](0.5 + z.filled(0) / (2 * SATURATED))
    pixels[np.ma.getmaskarray(values), :3] = MISSING
    unsupported = (panel["fdr"] >= 0.05).arg_true().to_list()
    _strip(axes, pixels[..., :3], top, ROW, panel["feature"].to_list(), unsupported)
    _image(axes, np.array([[colours[name]] for name in panel["group"]]), WIDTH + 0.03, 0.07, top, ROW * panel.height)
    axes.text(0, top - 0.04, labels.printable(panel["omics"][0]), size=SMALL, weight="bold", bbox=OVER_LINES)


def _mark_groups(axes: Axes, groups: pl.Series, bottom: float) -> None:
    """Lines between the groups, and the names of those that have room."""
    runs = groups.rle().struct.unnest()
    widths = runs["len"].to_numpy() * WIDTH / len(groups)
    ends = widths.cumsum()
    axes.vlines(ends[:-1], 0, bottom, color="black", linewidth=0.5)
    for name, width, end in zip(runs["value"], widths, ends):
        if _width([name]) + 0.04 <= width:
            axes.text(end - width / 2, -0.04, labels.printable(name), ha="center", va="bottom", size=SMALL)


def _bar(column: pl.Series, number: int) -> tuple[np.ndarray, Key]:
    """The colour of each patient, and the key to them. A number is coloured by its rank."""
    if column.dtype.is_numeric():
        shades = colormaps[NUMBER_COLOURS[number % len(NUMBER_COLOURS)]]
        pixels = shades((column.rank() / column.count()).fill_null(0).to_numpy())[:, :3]
        entries = [(f"{column.quantile(share):.3g}", shades(share)[:3]) for share in (0.05, 0.5, 0.95)]
    else:
        levels = column.drop_nulls().unique().sort().to_list()
        few = np.roll(LEVEL_COLOURS, -3 * number).tolist()  # unlike the groups' colours, and those of the bar above
        entries = list(zip(levels, map(to_rgb, few if len(levels) <= len(few) else canvas.group_colours(levels))))
        pixels = np.array([dict(entries).get(level, MISSING) for level in column])
    pixels[column.is_null().to_numpy()] = MISSING
    return pixels, (column.name.removeprefix(CLINICAL), entries)


def _value_keys(panels: list[pl.DataFrame]) -> list[Key]:
    binary = [_is_binary(_values(panel)) for panel in panels]
    shades = [(f"{z:+g}" if z else "0", colormaps["RdBu_r"](0.5 + z / (2 * SATURATED))[:3]) for z in (2, 1, 0, -1, -2)]
    entries = [] if all(binary) else [(f"{label} SD", colour) for label, colour in shades]
    entries += [("present", colormaps["Greys"](0.93)[:3])] if any(binary) else []
    return [("value", [*entries, ("missing", MISSING)])]


def _key_height(keys: list[Key]) -> float:
    return sum(KEY_ROW * (len(entries) + 1.6) for _, entries in keys)


def _key_width(keys: list[Key]) -> float:
    return 0.3 + 1.1 * _width([label for title, entries in keys for label in (title, *dict(entries))])


def _in_columns(keys: list[Key], height: float) -> list[list[Key]]:
    columns = [keys[:1]]
    for key in keys[1:]:
        if _key_height([*columns[-1], key]) > height:
            columns.append([])
        columns[-1].append(key)
    return columns


def _draw_keys(axes: Axes, keys: list[Key], x: float) -> None:
    top = 0.0
    for title, entries in keys:
        axes.text(x, top + KEY_ROW / 2, labels.printable(title), va="center", size=SMALL, weight="bold")
        _image(axes, np.array([[colour] for _, colour in entries]), x, 0.12, top + KEY_ROW, KEY_ROW * len(entries))
        for row, (label, _) in enumerate(entries, 1):
            axes.text(x + 0.17, top + KEY_ROW * (row + 0.5), labels.printable(label), va="center", size=SMALL)
        top += _key_height([(title, entries)])
