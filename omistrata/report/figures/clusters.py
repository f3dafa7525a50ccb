"""Figures of the evidence for clusters."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from omistrata.report.figures import canvas, labels
from omistrata.report.saved_run import Drawing


def eigenvalues(evidence: pl.DataFrame) -> Drawing:
    """Each k's eigenvalue, over the band of the cohorts without clusters."""
    axes = _by_k(evidence, "eigenvalue", "eigenvalue of the graph")
    k, mean, sd = (evidence[name].to_numpy() for name in ("k", "null_mean", "null_sd"))
    axes.fill_between(k, mean - 2 * sd, mean + 2 * sd, color=canvas.GREY, alpha=0.35, linewidth=0)
    return Drawing(axes, evidence)


def gap_scores(evidence: pl.DataFrame) -> Drawing:
    """The score by which k is chosen."""
    return Drawing(_by_k(evidence, "gap_score", "gap score"), evidence)


def consensus(table: pl.DataFrame) -> Drawing:
    """The matrix, with a line between clusters."""
    axes = canvas.panel(3.2, 3.2, "patients, by cluster", left=0.3, right=0.9)
    image = axes.imshow(np.array(table["consensus"].to_list()), cmap="Blues", vmin=0, vmax=1, interpolation="none")
    ends = table["cluster"].rle().struct.field("len").cum_sum().to_numpy()[:-1] - 0.5
    for lines in (axes.hlines, axes.vlines):
        lines(ends, -0.5, table.height - 0.5, color=canvas.GREY, linewidth=0.4)
    axes.set(xticks=[], yticks=[])
    axes.figure.colorbar(image, axes.inset_axes((1.04, 0, 0.04, 1)), label="share of subsamples")
    pairs = pl.col("consensus").list.to_struct(fields=[f"patient_{number + 1}" for number in range(table.height)])
    return Drawing(axes, table.with_columns(pairs).unnest("consensus"))


def silhouettes(table: pl.DataFrame) -> Drawing:
    """Each patient's width, falling within each cluster."""
    axes = canvas.panel(3.2, 3, "patients, by cluster", "silhouette width")
    start = 0
    ordered = table.sort(pl.col("cluster").cast(int), -pl.col("silhouette"))
    clusters = ordered.partition_by("cluster")
    for members, colour in zip(clusters, canvas.group_colours([members["cluster"][0] for members in clusters])):
        widths = np.quantile(members["silhouette"].to_numpy(), np.linspace(1, 0, 60))
        places = np.linspace(start, start + members.height, len(widths))
        axes.fill_between(places, widths, color=colour, linewidth=0)
        if 3.2 * members.height / table.height > labels.width([members["cluster"][0]]) + 0.02:
            axes.text(places.mean(), -0.05, members["cluster"][0], ha="center", transform=axes.get_xaxis_transform())
        start += members.height
    axes.set(xticks=[], xlim=(0, start))
    return Drawing(axes, ordered)


def _by_k(evidence: pl.DataFrame, column: str, label: str) -> Axes:
    axes = canvas.panel(3.2, 2.4, "number of clusters, k", label)
    axes.plot(evidence["k"], evidence[column].cast(float), marker="o", markersize=3, color=canvas.COLOURS[0])
    axes.axvline(evidence.filter("chosen")["k"][0], color=canvas.GREY, linestyle="--", linewidth=0.8)
    axes.locator_params(axis="x", integer=True)
    return axes
