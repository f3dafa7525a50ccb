"""Figures of what a model learnt, and how."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from omistrata.explain.markers.groups import in_reading_order
from omistrata.report import wording
from omistrata.report.figures import canvas
from omistrata.report.figures.canvas import COLOURS, GUIDE
from omistrata.report.saved_run import Drawing

MOST_CANDIDATES = 40


def tsne(table: pl.DataFrame, by: str) -> Drawing:
    """Patients at `tsne_1` and `tsne_2`, coloured by the column `by`. Numbers are cut into quartiles."""
    if table[by].dtype.is_numeric():
        quartile = 4 * (pl.col(by).rank("min") - 1) // pl.len() + 1
        table = table.with_columns(pl.format("quartile {}", quartile).alias(by))
    names = in_reading_order(table[by].unique().to_list())
    axes = canvas.with_legend(names, "t-SNE 1", "t-SNE 2")
    axes.set(xticks=[], yticks=[])
    axes.yaxis.set_label_coords(-0.04, 0.5)
    axes.xaxis.set_label_coords(0.5, -0.04)
    handles = []
    for number, (name, colour) in enumerate(zip(names, canvas.group_colours(names))):
        part = table.filter(pl.col(by) == name)
        handles += axes.plot(part["tsne_1"], part["tsne_2"], markersize=4.5, alpha=0.8, **canvas.dots(number, colour))
    canvas.legend(axes, handles, names)
    return Drawing(axes, table, table.select(x="tsne_1", y="tsne_2", name=pl.format("{}: {}", "sample", by)))


def ranks(search: pl.DataFrame) -> Drawing:
    """Core consistency at each CP rank in the final fit, at the penalty with the least inner loss."""
    table = search.filter(part="factors").sort("rank", "loss").unique("rank", keep="first", maintain_order=True)
    axes = canvas.with_legend([], "CP rank", "CORCONDIA (%)")
    consistency = table["corcondia"].cast(float).fill_nan(None).clip(0, 100)
    axes.plot(table["rank"], consistency, color=COLOURS[0], marker="o", clip_on=False)
    axes.set(ylim=(0, 100))
    axes.locator_params(axis="x", integer=True)
    for rank in search.filter(part="factors", chosen=True)["rank"]:
        axes.axvline(rank, color=COLOURS[1], linestyle="--")
    return Drawing(axes, table.select("rank", "corcondia"))


def candidates(search: pl.DataFrame) -> Drawing:
    """The inner loss of a search's best candidates, from the `search` table."""
    best = search.drop_nulls("loss").sort("chosen", "loss", descending=[True, False], maintain_order=True)
    table = best.head(MOST_CANDIDATES).sort("part", "loss", maintain_order=True)
    names = [f"{part}: {settings}" for part, settings in table.select("part", "settings").rows()]
    axes, places = canvas.listing(names, "inner loss above the best of its part")
    excess = table.select(pl.col("loss") - pl.col("loss").min().over("part")).to_series().to_numpy()
    for number, rows in enumerate((~table["chosen"].to_numpy(), table["chosen"].to_numpy())):
        axes.plot(excess[rows], places[rows], markersize=6, **canvas.dots(number))
    return Drawing(axes, table.select("part", "settings", "loss", "chosen"))


def curves(table: pl.DataFrame) -> Drawing:
    """Training and validation loss by epoch, from the `curves` table."""
    parts = table.partition_by("omics", "latent", maintain_order=True)
    names = [f"{part['omics'][0]} ({part['latent'][0]})" for part in parts]
    axes = canvas.with_legend(names, "epoch", "share of variance not explained")
    handles = []
    for number, (part, colour) in enumerate(zip(parts, canvas.group_colours(names))):
        marker = canvas.dots(number)["marker"]
        handles += axes.plot(part["epoch"], part["validation"], color=colour, marker=marker, markevery=[-1])
        axes.plot(part["epoch"], part["training"], color=colour, linestyle=":", linewidth=1)
    canvas.legend(axes, handles, names)
    return Drawing(axes, table.select("omics", "latent", "epoch", "training", "validation"))


def biomarkers(table: pl.DataFrame) -> Drawing:
    """The importance of each row of the `biomarkers` table."""
    data = table.select("feature", "omics", "importance")
    names = [f"{feature} ({omics})" for feature, omics, _ in data.rows()]
    return Drawing(_bars(names, data["importance"].to_numpy(), "mean |SHAP value|"), data)


def enrichment(table: pl.DataFrame) -> Drawing:
    """The FDR of each row of the `enrichment` table."""
    data = table.select("gene_set", "description", "omics", "fdr")
    names = [f"{wording.gene_set(name, description)} ({omics})" for name, description, omics, _ in data.rows()]
    axes = _bars(names, -np.log10(data["fdr"].to_numpy() + 1e-300), "−log₁₀ FDR")
    axes.axvline(-np.log10(0.05), **GUIDE)
    return Drawing(axes, data)


def _bars(names: list[str], values: np.ndarray, x: str) -> Axes:
    axes, places = canvas.listing(names, x)
    axes.hlines(places, 0, values, color=COLOURS[0], linewidth=9)
    axes.set_xlim(left=0)
    return axes
