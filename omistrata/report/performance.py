"""Figures of how well held-out patients were predicted."""

import math
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from omistrata.explain.markers.groups import in_reading_order
from omistrata.report import canvas
from omistrata.report.canvas import COLOURS, GREY

MOST_CELL_LABELS = 20  # classes
MOST_TICKS = 45
MOST_POINTS = 2000
MOST_STEPS = 500  # of a survival curve; smaller ones would not show
MOST_BANDS = 3  # survival curves


def intervals(rows: dict[str, dict[str, Any]], x: str, grey: set[str], zero: float | None = None) -> Axes:
    """A row for each labelled interval. Those in `grey` are grey, and a dotted line marks any `zero`."""
    axes = canvas.listing(list(rows), x)
    for row, (label, interval) in enumerate(rows.items()):
        colour = GREY if label in grey else COLOURS[0]
        ends = np.array([interval["low"], interval["value"], interval["high"]], float)
        axes.plot(ends, [row] * 3, color=colour, marker="o", markevery=[1], markersize=5)
    if zero is not None:
        axes.axvline(zero, color=GREY, linewidth=0.8, linestyle=":")
    return axes


def confusion(counts: list[list[int]], names: list[str]) -> Axes:
    """The confusion matrix, whose rows are the true classes."""
    matrix = np.array(counts)
    size = float(np.clip(0.33 * len(names), 2.2, 7))
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    margin = canvas.room(names)
    upright = margin < size / len(names)
    axes = canvas.panel(size, size, "predicted", "true", left=margin + 0.55, bottom=0.5 if upright else margin + 0.45)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    labels = [canvas.short(name) for name in names]
    step = math.ceil(len(names) / MOST_TICKS)
    axes.set_xticks(range(0, len(names), step), labels[::step], rotation=0 if upright else 90)
    axes.set_yticks(range(0, len(names), step), labels[::step])
    for row, column in np.argwhere(matrix) if len(names) <= MOST_CELL_LABELS else ():
        axes.text(
            column,
            row,
            matrix[row, column],
            ha="center",
            va="center",
            size=8,
            color="white" if shares[row, column] > 0.55 else "black",
        )
    return axes


def roc(table: pl.DataFrame, per_class: dict[str, Any]) -> Axes:
    """Each class against the rest, from `truth` and `p_CLASS`. Two classes need only one curve."""
    from sklearn.metrics import roc_curve

    names = [
        name
        for name, scores in per_class.items()
        if scores["auc"]["value"] is not None and f"p_{name}" in table.columns
    ]
    names = names[1:] if len(per_class) == 2 else names
    labels = [f"{per_class[name]['auc']['value']:.2f}  {name}" for name in names]
    axes = canvas.with_legend(labels, "false positive rate", "true positive rate")
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    curves = [roc_curve((table["truth"] == name).to_numpy(), table[f"p_{name}"].to_numpy())[:2] for name in names]
    canvas.legend(axes, [axes.plot(*curve, **canvas.line(number))[0] for number, curve in enumerate(curves)], labels)
    return axes


def calibration(table: pl.DataFrame, names: list[str]) -> Axes:
    """Accuracy against the probability of the likeliest class, in up to ten bins of 30 or more patients."""
    known = [name for name in names if f"p_{name}" in table.columns]
    proba = np.column_stack([table[f"p_{name}"].to_numpy() for name in known])
    confidence = proba.max(axis=1)
    correct = np.array(known)[proba.argmax(axis=1)] == table["truth"].to_numpy()
    bins = np.array_split(np.argsort(confidence, kind="stable"), int(np.clip(len(confidence) // 30, 1, 10)))
    axes = canvas.with_legend([], "probability of the likeliest class", "share of patients in that class")
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    axes.plot(
        [confidence[rows].mean() for rows in bins],
        [correct[rows].mean() for rows in bins],
        color=COLOURS[0],
        marker="o",
    )
    return axes


def agreement(table: pl.DataFrame) -> Axes:
    """The column `predicted` against `truth`."""
    axes = canvas.with_legend([], "true", "predicted")
    shown = table.gather_every(math.ceil(table.height / MOST_POINTS))
    axes.plot(shown["truth"], shown["predicted"], markersize=4, alpha=0.6, **canvas.dots(0))
    axes.axline((float(shown["truth"][0]),) * 2, slope=1, color=GREY, linewidth=0.8, linestyle=":")
    return axes


def kaplan_meier(table: pl.DataFrame, time_label: str, legend: str = "{} risk") -> Axes:
    """Each group's curve from the `kaplan_meier` table, above the numbers at risk. Many curves have no bands."""
    groups = {name: table.filter(group=name) for name in in_reading_order(table["group"].unique().to_list())}
    colours, few = canvas.group_colours(list(groups)), len(groups) <= MOST_BANDS
    margins = {"left": 1, "bottom": 0.75 + 0.18 * len(groups), "right": 0.3 if few else 1.4}
    axes = canvas.panel(4.4, 2.8, time_label, "survival", **margins)
    axes.xaxis.set_label_coords(0.5, -0.1)
    end = float(table["time"].to_numpy().max()) or 1
    axes.set(xlim=(0, end), ylim=(0, 1.02))
    ticks = [tick for tick in axes.get_xticks() if 0 <= tick <= end]
    under = axes.get_xaxis_transform()
    axes.text(-0.07, -0.2, "at risk", transform=axes.transAxes, ha="right")
    for number, (name, part) in enumerate(groups.items()):
        steps = part.filter(pl.col("events") > 0)
        finest = (pl.col("survival") * MOST_STEPS).floor().is_first_distinct()
        drawn = pl.concat([steps.filter(finest), part[[0, -1]]]).sort("time")
        axes.step(
            drawn["time"],
            drawn["survival"],
            where="post",
            color=colours[number],
            linestyle=["-", "--", "-."][number % 3],
            label=legend.format(name),
        )
        if few:
            band = drawn["time"], drawn["low"], drawn["high"]
            axes.fill_between(*band, step="post", color=colours[number], alpha=0.18, linewidth=0)
        height = -0.265 - 0.064 * number
        counts = [*part["at_risk"], 0]
        axes.text(-0.07, height, name, transform=axes.transAxes, ha="right", color=colours[number])
        for tick in ticks:
            axes.text(tick, height, f"{counts[np.searchsorted(part['time'], tick)]:.0f}", transform=under, ha="center")
    axes.legend(loc="lower left" if few else "upper left", bbox_to_anchor=None if few else (1, 1.02))
    return axes


def survival_calibration(table: pl.DataFrame, time_unit: str) -> Axes:
    """Observed against predicted survival from the `calibration` table, with a line for each time."""
    times = table["time"].unique(maintain_order=True).to_list()
    labels = [f"at {time:g} {time_unit}".strip() for time in times]
    axes = canvas.with_legend(labels, "predicted survival", "observed survival")
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    lines = []
    for number, time in enumerate(times):
        part, style = table.filter(time=time), canvas.line(number)
        axes.vlines(part["predicted"], part["low"], part["high"], color=style["color"], linewidth=0.8, alpha=0.5)
        lines += axes.plot(part["predicted"], part["observed"], marker="o", markersize=4, **style)
    canvas.legend(axes, lines, labels)
    return axes


def forest(table: pl.DataFrame) -> Axes:
    """The hazard ratios of the `cox` table, on a log scale."""
    rows = {}
    for row in table.iter_rows(named=True):
        label = row["level"] if row["variable"] == "risk group" else f"{row['variable']} {row['level']}"
        ends = np.log2(np.clip([row["hazard_ratio"], row["low"], row["high"]], 1 / 128, 128))
        rows["adjusted: " * (row["model"] == "multivariate") + label] = dict(zip(("value", "low", "high"), ends))
    axes = intervals(rows, "hazard ratio", set(), zero=0)
    axes.locator_params(axis="x", integer=True)
    axes.xaxis.set_major_formatter(lambda power, _: f"{2**power:.3g}")
    return axes
