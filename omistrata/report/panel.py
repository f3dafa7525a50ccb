"""A panel's formula in words and tables, and its score against size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from omistrata.report import wording
from omistrata.report.saved_run import Drawing, Plot, SavedMethod
from omistrata.report.tables.table import Table

Rows = list[dict[str, str]]


@dataclass
class PanelSection:
    """What the page shows of a panel: an `opening`, the `steps` of its formula, and its `tables`."""

    opening: str
    steps: list[str]
    tables: list[Table]

    @classmethod
    def of(cls, method: SavedMethod) -> "PanelSection | None":
        """None for any other method, and in an evaluation."""
        if not (features := method.table("panel")).height:
            return None
        covariates, constants = method.table("panel_covariates"), method.table("panel_constants")
        intercepts = [name for name in features.columns if name.startswith("intercept")]
        shown = features.drop(*intercepts, "transform", "total", "by_sample")
        picked = pl.format("{}% of folds", _percent("picked")).alias("picked")
        tables = {
            "features": _as_text(shown.select("feature", pl.exclude("feature")).with_columns(picked)),
            "intercepts": _as_text(features.select(intercepts).head(1)),
            "covariates": _as_text(covariates),
            "constants": _as_text(constants),
            "sizes": list(map(_size_row, method.table("panel_sizes").to_dicts())),
        }
        return cls(
            opening=f"The panel of {features.height} feature{'s' * (features.height > 1)}, fitted on all patients. "
            "Each fold picked its own, so the scores are those of the procedure. panel.parquet has every digit.",
            steps=[
                *_normalisation_steps(features),
                *_score_steps(features, has_covariates=bool(covariates.height)),
                _output_step(constants["name"].to_list() if constants.height else []),
            ],
            tables=[
                Table(f"panel-{name}", f"The panel's {name}.", list(rows[0]), [list(row.values()) for row in rows])
                for name, rows in tables.items()
                if rows
            ],
        )


def size_plots(method: SavedMethod) -> Iterator[Plot]:
    """The held-out score against the panel's size, where the size was chosen."""
    from omistrata.report.figures import canvas

    if not (table := method.table("panel_sizes")).height:
        return
    name = wording.score_name(table["score"][0])
    size, low, value, high = (table[column].cast(float).to_numpy() for column in ("size", "low", "value", "high"))
    axes = canvas.panel(3.6, 2.4, "features", f"held-out {name}")
    axes.fill_between(size, low, high, color=canvas.COLOURS[0], alpha=0.15, linewidth=0)
    axes.plot(size, value, color=canvas.COLOURS[0], marker="o", markersize=4)
    axes.axvline(table.filter("chosen")["size"][0], color=canvas.COLOURS[1], linestyle="--", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks(size, [f"{one:.0f}" for one in size])
    axes.minorticks_off()
    caption = (
        f"Held-out {name} of panels of each size, with 95% intervals. The dashed line is the final panel's size. "
        "It was chosen on inner folds, and not from this curve, whose highest point is a little too good."
    )
    yield Plot("sizes", caption, Drawing(axes, table))


def _normalisation_steps(features: pl.DataFrame) -> Iterator[str]:
    for row in features.unique("omics", keep="first", maintain_order=True).to_dicts():
        omics, value = row["omics"], "the value"
        if row["total"] is not None:
            count = "count / length" if row["transform"] == "tpm" else "count"
            value = f"log₂(1 + {row['total']:.6g} × {count} / T), where T is the sum of {count} over its features below"
        elif row["transform"] == "log":
            value = "log₂(1 + value)"
        by_sample = " Then subtract the mean of the patient's x over those features, and divide by their SD (with n)."
        yield f"For {omics}, x is {value}.{by_sample if row['by_sample'] else ''}"


def _score_steps(features: pl.DataFrame, has_covariates: bool) -> Iterator[str]:
    yield "Keep each x between low and high. For an omics that was not measured, x is the typical value."
    if features["centre"].is_not_null().any():
        yield "Where a feature has a centre, replace x by asinh((x − centre) / spread)."
    yield "The score is the intercept plus the sum of weight × x."
    if has_covariates:
        yield (
            "Add weight × value for each covariate that is a number (kept between low and high; typical if missing), "
            "and the weight of each level that the patient has."
        )


def _output_step(constants: list[str]) -> str:
    if any(name.startswith("call_weight") for name in constants):
        return (
            "Each class has its own score. Its probability is exp(score) over the sum of exp(score) for all classes, "
            "and the call is the class with the greatest probability × call weight."
        )
    if "cut_point_1" in constants:
        return (
            "The score is the risk, and the cut points divide the risk groups. Survival to a time is "
            "exp(−hazard × exp(score)), where that time's hazard is listed. A stratum that is listed has its own."
        )
    value = "log factor × exp(score) − log shift" if "log_shift" in constants else "the score"
    return f"The prediction is {value}, kept between lowest and highest."


def _percent(column: str) -> pl.Expr:
    return (100 * pl.col(column)).round().cast(int)


def _size_row(row: dict[str, Any]) -> dict[str, str]:
    return {
        "size": f"{row['size']}{', the final panel' if row['chosen'] else ''}",
        f"held-out {wording.score_name(row['score'])}": wording.score(row),
        "folds that chose it": str(row["folds"]),
        "inner loss of the final fit": f"{row['inner_loss']:.4f}",
    }


def _as_text(table: pl.DataFrame) -> Rows:
    """Without the method's name, and without the columns that are empty."""
    kept = [column.name for column in table if column.name != "method" and column.is_not_null().any()]
    return [{_heading(name): _cell(row[name]) for name in kept} for row in table.to_dicts()]


def _heading(column: str) -> str:
    return column.replace("_", ", ", 1)


def _cell(value: Any) -> str:
    if value is None:
        return "–"
    return f"{value:.5g}" if isinstance(value, float) else str(value)
