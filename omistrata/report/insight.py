"""Figures of what a model learnt, and how."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from omistrata.report import canvas
from omistrata.report.canvas import COLOURS, GREY, RISK

MOST_CANDIDATES = 40


def patient_map(table: pl.DataFrame, by: str) -> Axes:
    table = table.drop_nulls(["tsne_1", by])
    if table[by].dtype.is_numeric():
        table = table.with_columns(
            pl.format("quartile {}", (4 * (pl.col(by).rank("ordinal") - 1) // pl.len()) + 1).alias(by)
        )
    names = table[by].unique().sort().to_list()
    risks = by == "risk_group"
    names = [name for name in RISK if name in names] if risks else names
    axes = canvas.with_legend(names, "t-SNE 1", "t-SNE 2")
    axes.set(xticks=[], yticks=[])
    handles = []
    for at, name in enumerate(names):
        part, look = table.filter(pl.col(by) == name), canvas.dots(at)
        look["color"] = RISK[name] if risks else look["color"]
        handles += axes.plot(part["tsne_1"], part["tsne_2"], markersize=4.5, alpha=0.8, **look)
    canvas.legend(axes, handles, names)
    return axes


def ranks(search: pl.DataFrame) -> Axes:
    """Core consistency at each CP rank in the final fit, at the penalty with the least inner loss."""
    table = search.filter(part="factors").sort("rank", "loss").unique("rank", keep="first", maintain_order=True)
    axes, shown = (
        canvas.with_legend([], "CP rank", "CORCONDIA (%)"),
        table["corcondia"].cast(float).fill_nan(None).clip(0, 100),
    )
    axes.plot(table["rank"], shown, color=COLOURS[0], marker="o", clip_on=False)
    axes.set(ylim=(0, 100), xticks=table["rank"])
    for rank in search.filter(part="factors", chosen=True)["rank"]:
        axes.axvline(rank, color=COLOURS[1], linestyle="--")
    return axes


def candidates(search: pl.DataFrame) -> Axes:
    table = search.sort("chosen", "loss", descending=[True, False]).head(MOST_CANDIDATES).sort("part", "loss")
    numbers = pl.col("settings").str.replace_all(r"[a-zA-Z_]+=", "")
    axes = canvas.listing(
        table.select(pl.format("{}: {}", "part", numbers)).to_series().to_list(),
        "inner loss above the best of its part",
    )
    excess = table.select(pl.col("loss") - pl.col("loss").min().over("part")).to_series().to_numpy()
    for at, rows in enumerate((~table["chosen"].to_numpy(), table["chosen"].to_numpy())):
        axes.plot(excess[rows], np.flatnonzero(rows), markersize=6, **canvas.dots(at))
    return axes


def curves(table: pl.DataFrame) -> Axes:
    parts = table.partition_by("omics", "latent", maintain_order=True)
    labels = [f"{part['omics'][0]} ({part['latent'][0]})" for part in parts]
    axes, handles = canvas.with_legend(labels, "epoch", "share of variance not explained"), []
    for at, part in enumerate(parts):
        colour = COLOURS[at % len(COLOURS)]
        handles += axes.plot(
            part["epoch"], part["validation"], color=colour, marker=canvas.dots(at)["marker"], markevery=[-1]
        )
        axes.plot(part["epoch"], part["training"], color=colour, linestyle=":", linewidth=1)
    canvas.legend(axes, handles, labels)
    return axes


def biomarkers(table: pl.DataFrame) -> Axes:
    return _bars(
        [f"{row['feature']} ({row['omics']})" for row in table.iter_rows(named=True)],
        table["importance"].to_numpy(),
        "mean |SHAP value|",
    )


def enrichment(table: pl.DataFrame) -> Axes:
    labels = [f"{row['description'] or row['gene_set']} ({row['omics']})" for row in table.iter_rows(named=True)]
    axes = _bars(labels, -np.log10(table["fdr"].to_numpy() + 1e-300), "−log₁₀ FDR")
    axes.axvline(-np.log10(0.05), color=GREY, linewidth=0.8, linestyle=":")
    return axes


def _bars(labels: list[str], values: np.ndarray, x: str) -> Axes:
    axes = canvas.listing(labels, x)
    axes.hlines(range(len(values)), 0, values, color=COLOURS[0], linewidth=9)
    axes.set_xlim(left=0)
    return axes
