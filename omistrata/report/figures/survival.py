"""Kaplan-Meier curves, hazard ratios, and the calibration of survival probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from omistrata.explain.markers.groups import in_reading_order
from omistrata.report import wording
from omistrata.report.figures import canvas, labels
from omistrata.report.figures.canvas import COLOURS, GUIDE
from omistrata.report.saved_run import Drawing

WIDTH, HEIGHT, ROW = 3.9, 2.7, 0.18  # inches
MOST_STEPS = 400  # of a curve, and censor marks on it; more would not show
MOST_BANDS = 3  # curves
WIDEST_RATIO = 128


def kaplan_meier(
    table: pl.DataFrame, time: str, name: str, results: Sequence[str], patients: pl.DataFrame | None = None
) -> Drawing:
    """Each group's curve with its censor marks, over the numbers at risk, whose rows are the legend too.

    Parameters
    ----------
    table : polars.DataFrame
        The rows of `kaplan_meier`.
    time : str
        The label of the time axis.
    name : str
        Names a group, as "{} risk" does.
    results : sequence of str
        Lines to set above the curves: hazard ratios and p.
    patients : polars.DataFrame, optional
        The `sample`, `group` and `time` of the censored patients, by which to name the marks.
    """
    groups = {group: table.filter(group=group) for group in in_reading_order(table["group"].unique().to_list())}
    left = max(labels.width(map(name.format, groups)) + 0.7, 0.9)
    above = "\n".join(labels.wrapped(line, 62) for line in results)
    top = 0.2 + labels.LINE * labels.n_lines(above)
    axes = canvas.panel(WIDTH, HEIGHT, time, "survival probability", left, 0.85 + ROW * len(groups), 0.35, top)
    axes.xaxis.set_label_coords(0.5, -0.27 / HEIGHT)
    axes.yaxis.set_label_coords(-0.42 / WIDTH, 0.5)
    axes.text(-0.4 / WIDTH, 1 + 0.12 / HEIGHT, above, transform=axes.transAxes, va="bottom")
    end = float(table["time"].to_numpy().max()) or 1
    axes.set(xlim=(0, 1.01 * end), ylim=(0, 1.02))
    axes.text((0.08 - left) / WIDTH, -0.66 / HEIGHT, "number at risk", transform=axes.transAxes, va="center")
    shown = []
    for number, (style, (group, part)) in enumerate(zip(canvas.lines(list(groups)), groups.items())):
        shown.append(_curve(axes, part, style, end, band=len(groups) <= MOST_BANDS))
        height = -(0.66 + ROW * (number + 1)) / HEIGHT
        swatch = (np.array([0.08, 0.36]) - left) / WIDTH
        axes.plot(swatch, [height] * 2, transform=axes.transAxes, clip_on=False, **style)
        axes.text((0.41 - left) / WIDTH, height, name.format(group), transform=axes.transAxes, va="center")
        _at_risk(axes, part, height, end)
    data = pl.concat(shown).select("group", "time", "survival", "low", "high", "at_risk", "events", "censored")
    if patients is None:
        return Drawing(axes, data)
    marks = data.join(patients, ["group", "time"], maintain_order="left_right").group_by(
        "group", x="time", y="survival", maintain_order=True
    )
    return Drawing(axes, data, marks.agg(name=pl.col("sample").head(5).str.join(", ") + ": censored"))


def _curve(axes: Axes, part: pl.DataFrame, style: dict[str, Any], end: float, band: bool) -> pl.DataFrame:
    """Draw one group, and give the rows that were drawn."""
    is_step = (pl.col("survival") * MOST_STEPS).floor().is_first_distinct() | (pl.col("time") == pl.col("time").max())
    censored = pl.col("censored") > 0
    is_mark = censored & pl.when(censored).then((pl.col("time") * MOST_STEPS / end).floor()).is_first_distinct()
    steps, marks = part.filter(is_step), part.filter(is_mark)
    axes.step(steps["time"], steps["survival"], where="post", **style)
    axes.plot(marks["time"], marks["survival"], "|", color=style["color"], markersize=5, markeredgewidth=0.7)
    if band:
        edges = steps["time"], steps["low"], steps["high"]
        axes.fill_between(*edges, step="post", color=style["color"], alpha=0.15, linewidth=0)
    return part.filter(is_step | is_mark)


def _at_risk(axes: Axes, part: pl.DataFrame, height: float, end: float) -> None:
    counts = np.append(part["at_risk"].to_numpy(), 0)
    for tick in (tick for tick in axes.get_xticks() if 0 <= tick <= 1.01 * end):
        count = counts[np.searchsorted(part["time"].to_numpy(), tick)]
        axes.text(tick, height, f"{count:.0f}", transform=axes.get_xaxis_transform(), ha="center", va="center")


def calibration(table: pl.DataFrame, time_unit: str) -> Drawing:
    """Observed against predicted survival from the `calibration` table, with a line for each time."""
    times = table["time"].unique(maintain_order=True).to_list()
    texts = [f"at {time:g} {time_unit}".strip() for time in times]
    axes = canvas.with_legend(texts, "predicted survival", "observed survival")
    axes.plot([0, 1], [0, 1], **GUIDE)
    handles = []
    for time, style in zip(times, canvas.lines(texts)):
        part = table.filter(time=time)
        axes.vlines(part["predicted"], part["low"], part["high"], color=style["color"], linewidth=0.8, alpha=0.5)
        handles += axes.plot(part["predicted"], part["observed"], marker="o", markersize=4, **style)
    canvas.legend(axes, handles, texts)
    return Drawing(axes, table)


def forest(table: pl.DataFrame) -> Drawing:
    """The hazard ratios of the `cox` table, on a log scale."""
    rows = table.to_dicts()
    names = [f"{row['variable']}: {row['level']}{', adjusted' * (row['model'] == 'multivariate')}" for row in rows]
    axes, places = canvas.listing(names, "hazard ratio", [wording.hazard_ratio(row) for row in rows])
    ends = np.log2(table.select("low", "hazard_ratio", "high").to_numpy().clip(1 / WIDEST_RATIO, WIDEST_RATIO))
    for place, row, three in zip(places, rows, ends):
        style: dict[str, Any] = canvas.dots(int(row["model"] == "multivariate")) | {"linestyle": "-"}
        axes.plot(three, [place] * 3, markevery=[1], markersize=6, **style)
    axes.axvline(0, **GUIDE | {"color": COLOURS[-1]})
    axes.locator_params(axis="x", integer=True, nbins=4)
    axes.xaxis.set_major_formatter(lambda power, _: f"{2**power:.3g}" if power >= 0 else f"1/{2**-power:.3g}")
    return Drawing(axes, table)
