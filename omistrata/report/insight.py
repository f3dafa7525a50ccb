"""Figures of what a model learnt, and how."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from omistrata.report import canvas
from omistrata.report.canvas import COLOURS, GREY

MOST_CANDIDATES = 40


def tsne(table: pl.DataFrame, by: str, colours: dict[str, str] | None = None) -> Axes:
    """Patients at `tsne_1` and `tsne_2`, coloured by the column `by`. Numbers are cut into quartiles."""
    table = table.drop_nulls(["tsne_1", by])
    if table[by].dtype.is_numeric():
        table = table.with_columns(
            pl.format("quartile {}", (4 * (pl.col(by).rank("ordinal") - 1) // pl.len()) + 1).alias(by)
        )
    names = table[by].unique().sort().to_list()
    if colours:
        names = [name for name in colours if name in names]
    axes = canvas.with_legend(names, "t-SNE 1", "t-SNE 2")
    axes.set(xticks=[], yticks=[])
    handles = []
    for number, name in enumerate(names):
        part = table.filter(pl.col(by) == name)
        style: dict[str, Any] = canvas.dots(number) | ({"color": colours[name]} if colours else {})
        handles += axes.plot(part["tsne_1"], part["tsne_2"], markersize=4.5, alpha=0.8, **style)
    canvas.legend(axes, handles, names)
    return axes


def ranks(search: pl.DataFrame) -> Axes:
    """Core consistency at each CP rank in the final fit, at the penalty with the least inner loss."""
    table = search.filter(part="factors").sort("rank", "loss").unique("rank", keep="first", maintain_order=True)
    axes = canvas.with_legend([], "CP rank", "CORCONDIA (%)")
    consistency = table["corcondia"].cast(float).fill_nan(None).clip(0, 100)
    axes.plot(table["rank"], consistency, color=COLOURS[0], marker="o", clip_on=False)
    axes.set(ylim=(0, 100), xticks=table["rank"])
    for rank in search.filter(part="factors", chosen=True)["rank"]:
        axes.axvline(rank, color=COLOURS[1], linestyle="--")
    return axes


def candidates(search: pl.DataFrame) -> Axes:
    """The inner loss of a search's best candidates, from the `search` table."""
    finished = search.drop_nulls("loss")
    table = finished.sort("chosen", "loss", descending=[True, False]).head(MOST_CANDIDATES).sort("part", "loss")
    numbers = pl.col("settings").str.replace_all(r"[a-zA-Z_]+=", "")
    axes = canvas.listing(
        table.select(pl.format("{}: {}", "part", numbers)).to_series().to_list(),
        "inner loss above the best of its part",
    )
    excess = table.select(pl.col("loss") - pl.col("loss").min().over("part")).to_series().to_numpy()
    for number, rows in enumerate((~table["chosen"].to_numpy(), table["chosen"].to_numpy())):
        axes.plot(excess[rows], np.flatnonzero(rows), markersize=6, **canvas.dots(number))
    return axes


def curves(table: pl.DataFrame) -> Axes:
    """Training and validation loss by epoch, from the `curves` table."""
    parts = table.partition_by("omics", "latent", maintain_order=True)
    labels = [f"{part['omics'][0]} ({part['latent'][0]})" for part in parts]
    axes = canvas.with_legend(labels, "epoch", "share of variance not explained")
    handles = []
    for number, part in enumerate(parts):
        colour = COLOURS[number % len(COLOURS)]
        handles += axes.plot(
            part["epoch"], part["validation"], color=colour, marker=canvas.dots(number)["marker"], markevery=[-1]
        )
        axes.plot(part["epoch"], part["training"], color=colour, linestyle=":", linewidth=1)
    canvas.legend(axes, handles, labels)
    return axes


def biomarkers(table: pl.DataFrame) -> Axes:
    """The importance of each row of the `biomarkers` table."""
    return _bars(
        [f"{row['feature']} ({row['omics']})" for row in table.iter_rows(named=True)],
        table["importance"].to_numpy(),
        "mean |SHAP value|",
    )


def enrichment(table: pl.DataFrame) -> Axes:
    """The FDR of each row of the `enrichment` table."""
    labels = [f"{row['description'] or row['gene_set']} ({row['omics']})" for row in table.iter_rows(named=True)]
    axes = _bars(labels, -np.log10(table["fdr"].to_numpy() + 1e-300), "−log₁₀ FDR")
    axes.axvline(-np.log10(0.05), color=GREY, linewidth=0.8, linestyle=":")
    return axes


def _bars(labels: list[str], values: np.ndarray, x: str) -> Axes:
    axes = canvas.listing(labels, x)
    axes.hlines(range(len(values)), 0, values, color=COLOURS[0], linewidth=9)
    axes.set_xlim(left=0)
    return axes
