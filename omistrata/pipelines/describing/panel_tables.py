"""The tables of a panel: its formula, what each fold picked, and the score against size."""

from collections import Counter
from typing import Any

import polars as pl

from omistrata.methods.panel_formula import formula_tables
from omistrata.models.panel.fitting import size_label
from omistrata.models.predictor import Model
from omistrata.pipelines.training.fit import TableRows
from omistrata.preprocessing.new_samples.reference import OmicsReference

NUMBERS = ("length", "total", "low", "typical", "high", "centre", "spread")  # columns that may hold only nulls


def panel_tables(
    label: str,
    model: Model,
    references: dict[str, OmicsReference],
    rows_by_split: list[TableRows],
    task_metrics: dict[str, Any],
) -> list[tuple[str, pl.DataFrame]]:
    """The tables that need the saved model or all folds.

    Parameters
    ----------
    label : str
    model : Model
        The exported panel.
    references : dict of str to OmicsReference
        Of its features.
    rows_by_split : list of dict
        The rows that each split's fit gave, by table.
    task_metrics : dict
        The task's part of metrics.json.
    """
    tables = formula_tables(model, references)
    of_folds = [rows["panel_folds"] for rows in rows_by_split if rows["panel_folds"][0]["fold"] != "final"]
    picks = Counter((row["omics"], row["feature"]) for rows in of_folds for row in rows)
    tables["panel"] = [row | {"picked": picks[row["omics"], row["feature"]] / len(of_folds)} for row in tables["panel"]]
    tables["panel_sizes"] = _sizes(rows_by_split, task_metrics["methods"][label], task_metrics["primary"])
    return [(name, _frame([{"method": label} | row for row in rows])) for name, rows in tables.items() if rows]


def _sizes(rows_by_split: list[TableRows], scores: dict[str, Any], primary: str) -> list[dict[str, Any]]:
    """Each size's score on the held-out patients, beside the final fit's inner loss and choice."""
    tried = [row for rows in rows_by_split for row in rows.get("panel_search", ())]
    chosen = Counter(row["size"] for row in tried if row["chosen"] and row["fold"] != "final")
    return [
        {"size": row["size"], "score": primary}
        | scores.get("members", {}).get(size_label(row["size"]), {}).get(primary, {})
        | {"folds": chosen[row["size"]], "inner_loss": row["inner_loss"], "chosen": row["chosen"]}
        for row in tried
        if row["fold"] == "final"
    ]


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.with_columns(
        pl.col(name).cast(pl.Float64 if name in NUMBERS else pl.String)
        for name, dtype in table.schema.items()
        if dtype == pl.Null
    )
