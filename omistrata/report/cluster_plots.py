"""Figures of the evidence for clusters."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from omistrata.report import canvas


def eigenvalues(evidence: pl.DataFrame) -> Axes:
    """Each k's eigenvalue, over the band of the cohorts without clusters."""
    axes = _by_k(evidence, "eigenvalue", "eigenvalue of the graph")
    k, mean, sd = (evidence[name].to_numpy() for name in ("k", "null_mean", "null_sd"))
    axes.fill_between(k, mean - 2 * sd, mean + 2 * sd, color=canvas.GREY, alpha=0.35, linewidth=0)
    return axes


def gap_scores(evidence: pl.DataFrame) -> Axes:
    """The score by which k is chosen."""
    return _by_k(evidence, "gap_score", "gap score")


def consensus(table: pl.DataFrame) -> Axes:
    """The matrix, with a line between clusters."""
    axes = canvas.panel(3.2, 3.2, "patients, by cluster", left=0.3, right=0.9)
    image = axes.imshow(np.array(table["consensus"].to_list()), cmap="Blues", vmin=0, vmax=1, interpolation="none")
    ends = table["cluster"].rle().struct.field("len").cum_sum().to_numpy()[:-1] - 0.5
    for lines in (axes.hlines, axes.vlines):
        lines(ends, -0.5, table.height - 0.5, color=canvas.GREY, linewidth=0.4)
    axes.set(xticks=[], yticks=[])
    axes.figure.colorbar(image, axes.inset_axes((1.04, 0, 0.04, 1)), label="share of subsamples")
    return axes


def silhouettes(table: pl.DataFrame) -> Axes:
    """Each patient's width, falling within each cluster."""
    axes = canvas.panel(3.2, 3, "patients, by cluster", "silhouette width")
    start = 0
    ordered = table.sort(pl.col("cluster").cast(int), -pl.col("silhouette"))
    for number, members in enumerate(ordered.partition_by("cluster")):
        widths = np.quantile(members["silhouette"].to_numpy(), np.linspace(1, 0, 60))
        places = np.linspace(start, start + members.height, len(widths))
        axes.fill_between(places, widths, color=canvas.line(number)["color"], linewidth=0)
        if members.height > table.height / 25:
            axes.text(places.mean(), -0.05, members["cluster"][0], ha="center", transform=axes.get_xaxis_transform())
        start += members.height
    axes.set(xticks=[], xlim=(0, start))
    return axes


def _by_k(evidence: pl.DataFrame, column: str, label: str) -> Axes:
    axes = canvas.panel(3.2, 2.4, "number of clusters, k", label)
    axes.plot(evidence["k"], evidence[column].cast(float), marker="o", markersize=3, **canvas.line(0))
    axes.axvline(evidence.filter("chosen")["k"][0], color=canvas.GREY, linestyle="--", linewidth=0.8)
    axes.locator_params(axis="x", integer=True)
    return axes
