"""Figures of how well held-out patients were predicted."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from omistrata.report import canvas
from omistrata.report.canvas import COLOURS, GREY, RISK

MOST_CELL_LABELS = 20  # classes


def intervals(rows: dict[str, dict[str, Any]], x: str, grey: set[str], zero: float | None = None) -> Axes:
    axes = canvas.listing(list(rows), x)
    for at, (label, one) in enumerate(rows.items()):
        colour = GREY if label in grey else COLOURS[0]
        ends = np.array([one["low"], one["value"], one["high"]], float)
        axes.plot(ends, [at] * 3, color=colour, marker="o", markevery=[1], markersize=5)
    if zero is not None:
        axes.axvline(zero, color=GREY, linewidth=0.8, linestyle=":")
    return axes


def confusion(counts: list[list[int]], names: list[str]) -> Axes:
    matrix, size = np.array(counts), float(np.clip(0.33 * len(names), 2.2, 7))
    shares, margin = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1), canvas.room(names)
    upright = margin < size / len(names)
    axes = canvas.panel(size, size, "predicted", "true", margin + 0.55, 0.5 if upright else margin + 0.45)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    labels, step = [canvas.short(name) for name in names], -(-len(names) // 45)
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
    from sklearn.metrics import roc_curve

    names = [
        name for name, one in per_class.items() if one["auc"]["value"] is not None and f"p_{name}" in table.columns
    ]
    names = names[1:] if len(per_class) == 2 else names
    labels = [f"{per_class[name]['auc']['value']:.2f}  {name}" for name in names]
    axes = canvas.with_legend(labels, "false positive rate", "true positive rate")
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    curves = [roc_curve((table["truth"] == name).to_numpy(), table[f"p_{name}"].to_numpy())[:2] for name in names]
    canvas.legend(axes, [axes.plot(*curve, **canvas.line(at))[0] for at, curve in enumerate(curves)], labels)
    return axes


def calibration(table: pl.DataFrame, names: list[str]) -> Axes:
    known = [name for name in names if f"p_{name}" in table.columns]
    proba = np.column_stack([table[f"p_{name}"].to_numpy() for name in known])
    sure, right = proba.max(axis=1), np.array(known)[proba.argmax(axis=1)] == table["truth"].to_numpy()
    bins = np.array_split(np.argsort(sure, kind="stable"), int(np.clip(len(sure) // 30, 1, 10)))
    axes = canvas.with_legend([], "probability of the likeliest class", "share of patients in that class")
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    axes.plot([sure[rows].mean() for rows in bins], [right[rows].mean() for rows in bins], color=COLOURS[0], marker="o")
    return axes


def agreement(table: pl.DataFrame) -> Axes:
    axes, some = canvas.with_legend([], "true", "predicted"), table.gather_every(-(-table.height // 2000))
    axes.plot(some["truth"], some["predicted"], markersize=4, alpha=0.6, **canvas.dots(0))
    axes.axline((float(some["truth"][0]),) * 2, slope=1, color=GREY, linewidth=0.8, linestyle=":")
    return axes


def kaplan_meier(table: pl.DataFrame, unit: str) -> Axes:
    groups = {name: part for name in RISK if (part := table.filter(group=name)).height}
    axes = canvas.panel(4.4, 2.8, unit, "survival", left=1, bottom=0.75 + 0.18 * len(groups), right=0.3)
    axes.xaxis.set_label_coords(0.5, -0.1)
    end = float(table["time"].to_numpy().max()) or 1
    axes.set(xlim=(0, end), ylim=(0, 1.02))
    ticks, under = [tick for tick in axes.get_xticks() if 0 <= tick <= end], axes.get_xaxis_transform()
    axes.text(-0.07, -0.2, "at risk", transform=axes.transAxes, ha="right")
    for at, (name, part) in enumerate(groups.items()):
        drawn = pl.concat([part.filter(pl.col("events") > 0), part[[0, -1]]]).sort("time")
        axes.step(
            drawn["time"],
            drawn["survival"],
            where="post",
            color=RISK[name],
            linestyle=["-", "--", "-."][at],
            label=f"{name} risk",
        )
        axes.fill_between(
            drawn["time"], drawn["low"], drawn["high"], step="post", color=RISK[name], alpha=0.18, linewidth=0
        )
        height, counts = -0.265 - 0.064 * at, [*part["at_risk"], 0]
        axes.text(-0.07, height, name, transform=axes.transAxes, ha="right", color=RISK[name])
        for tick in ticks:
            axes.text(tick, height, f"{counts[np.searchsorted(part['time'], tick)]:.0f}", transform=under, ha="center")
    axes.legend(loc="lower left")
    return axes


def forest(table: pl.DataFrame) -> Axes:
    rows = {}
    for row in table.iter_rows(named=True):
        label = row["level"] if row["variable"] == "risk group" else f"{row['variable']} {row['level']}"
        ends = np.log2(np.clip([row["hazard_ratio"], row["low"], row["high"]], 1 / 128, 128))
        rows["adjusted: " * (row["model"] == "multivariate") + label] = dict(zip(("value", "low", "high"), ends))
    axes = intervals(rows, "hazard ratio", set(), zero=0)
    axes.locator_params(axis="x", integer=True)
    axes.xaxis.set_major_formatter(lambda power, _: f"{2**power:.3g}")
    return axes
