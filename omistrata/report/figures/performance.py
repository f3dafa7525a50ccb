"""Figures of how well held-out patients were predicted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from omistrata.report import wording
from omistrata.report.figures import canvas, labels
from omistrata.report.figures.canvas import COLOURS, GREY, GUIDE
from omistrata.report.saved_run import Drawing

MOST_CELL_LABELS = 40  # classes
LONGEST_TURNED = 1.4  # inches, of a label that is turned on its side
ROC_STEPS = 300  # along both axes together; smaller ones would not show


def intervals(rows: Sequence[tuple[str, dict[str, Any], bool]], x: str, zero: float | None = None) -> Drawing:
    """A row for each (label, interval, whether it is grey). A dotted line marks any `zero`."""
    notes = [wording.score(interval, signed=zero is not None) for _, interval, _ in rows]
    axes, places = canvas.listing([label for label, _, _ in rows], x, notes)
    for place, (_, interval, grey) in zip(places, rows):
        ends = np.array([interval["low"], interval["value"], interval["high"]], float)
        axes.plot(ends, [place] * 3, color=GREY if grey else COLOURS[0], marker="o", markevery=[1], markersize=5)
    if zero is not None:
        axes.axvline(zero, **GUIDE)
    data = [{"row": label} | {end: one[end] for end in ("value", "low", "high")} for label, one, _ in rows]
    return Drawing(axes, pl.DataFrame(data, infer_schema_length=None))


def confusion(counts: list[list[int]], names: list[str]) -> Drawing:
    """The confusion matrix, whose rows are the true classes. Columns are numbered where their names are long."""
    matrix, count = np.array(counts), len(names)
    rows = columns = [labels.wrapped(name) for name in names]
    if labels.width(columns) > LONGEST_TURNED:
        rows = [labels.wrapped(f"{number}. {name}", 50) for number, name in enumerate(names, 1)]
        columns = [str(number) for number in range(1, count + 1)]
    with_counts = count <= MOST_CELL_LABELS
    cell = max(2.6 / count, labels.width([matrix.max() if with_counts else count], 8) + 0.07, 0.2)
    upright = labels.width(columns) + 0.04 < cell
    width = cell * count
    height = max(cell, labels.LINE * max(map(labels.n_lines, rows)) + 0.04) * count
    bottom = 0.5 if upright else labels.width(columns) + 0.35
    axes = canvas.panel(width, height, "called", "true", left=labels.width(rows) + 0.4, bottom=bottom)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    axes.set(xticks=[], yticks=[])
    under, beside = axes.get_xaxis_transform(), axes.get_yaxis_transform()
    for number, (row, column) in enumerate(zip(rows, columns)):
        axes.text(-0.06 / width, number, row, transform=beside, ha="right", va="center")
        axes.text(number, -0.07 / height, column, transform=under, ha="center", va="top", rotation=90 * (not upright))
    for true, called in np.argwhere(matrix) if with_counts else ():
        colour = "white" if shares[true, called] > 0.55 else "black"
        axes.text(called, true, matrix[true, called], ha="center", va="center", size=8, color=colour)
    data = {"true": np.repeat(names, count), "called": np.tile(names, count), "patients": matrix.ravel()}
    return Drawing(axes, pl.DataFrame(data))


def roc(table: pl.DataFrame, per_class: dict[str, Any]) -> Drawing:
    """Each class against the rest, from `truth` and `p_CLASS`. Two classes need only one curve."""
    from sklearn.metrics import roc_curve

    styles = dict(zip(per_class, canvas.lines(list(per_class))))
    names = [name for name, one in per_class.items() if one["auc"]["value"] is not None and f"p_{name}" in table]
    names = names[1:] if len(per_class) == 2 else names
    texts = [f"{name}, AUC {per_class[name]['auc']['value']:.2f}" for name in names]
    axes = canvas.with_legend(texts, "1 − specificity", "sensitivity")
    axes.plot([0, 1], [0, 1], **GUIDE)
    handles, curves = [], []
    for name in names:
        false, true, _ = roc_curve((table["truth"] == name).to_numpy(), table[f"p_{name}"].to_numpy())
        _, shown = np.unique(np.nan_to_num(false + true) * ROC_STEPS // 2, return_index=True)
        shown = np.union1d(shown, [len(false) - 1])
        handles += axes.plot(false[shown], true[shown], **styles[name])
        curves.append(pl.DataFrame({"class": name, "false_positive_rate": false[shown], "sensitivity": true[shown]}))
    canvas.legend(axes, handles, texts)
    return Drawing(axes, pl.concat(curves) if curves else pl.DataFrame())


def calibration(table: pl.DataFrame, names: list[str]) -> Drawing:
    """Accuracy against the probability of the likeliest class, in up to ten bins of 30 or more patients."""
    known = [name for name in names if f"p_{name}" in table.columns]
    proba = np.column_stack([table[f"p_{name}"].to_numpy() for name in known])
    confidence = proba.max(axis=1)
    correct = np.array(known)[proba.argmax(axis=1)] == table["truth"].to_numpy()
    bins = np.array_split(np.argsort(confidence, kind="stable"), int(np.clip(len(confidence) // 30, 1, 10)))
    data = pl.DataFrame(
        {"patients": len(rows), "predicted": confidence[rows].mean(), "observed": correct[rows].mean()} for rows in bins
    )
    axes = canvas.with_legend([], "probability of the likeliest class", "share of patients in that class")
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.plot(data["predicted"], data["observed"], color=COLOURS[0], marker="o")
    return Drawing(axes, data)


def scatter(table: pl.DataFrame, x: str, y: str) -> Drawing:
    """Patients, from a table of `sample` and two numbers that would ideally be equal, labelled `x` and `y`."""
    sample, across, up = table.get_columns()
    axes = canvas.with_legend([], x, y)
    axes.plot(across, up, markersize=4, alpha=0.6, **canvas.dots(0))
    axes.axline((float(across[0]),) * 2, slope=1, **GUIDE)
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(scilimits=(-3, 4))
    return Drawing(axes, table, pl.DataFrame({"x": across, "y": up, "name": sample}))
