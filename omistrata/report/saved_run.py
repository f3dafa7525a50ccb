"""A run as the report reads it: its manifest, its metrics and its tables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl


class Drawing(NamedTuple):
    """Matplotlib Axes, the `data` that they show, and the `x`, `y` and `name` of any `points` that are patients."""

    axes: Any
    data: pl.DataFrame
    points: pl.DataFrame | None = None


class Plot(NamedTuple):
    """A figure: the end of its file's name, its caption, and what was drawn."""

    name: str
    caption: str
    drawing: Drawing


@dataclass
class SavedRun:
    """What a run or an evaluation saved.

    Attributes
    ----------
    manifest, metrics : dict
        The content of manifest.json and metrics.json.
    tables : dict of str to dict of str to polars.DataFrame
        By task, and then by the table's name.
    """

    manifest: dict[str, Any]
    metrics: dict[str, Any]
    tables: dict[str, dict[str, pl.DataFrame]]

    def __post_init__(self) -> None:
        if self.manifest["study"].get("cohorts"):  # an id may recur in another cohort
            self.tables = {
                task: {name: with_full_ids(one) for name, one in by_name.items()}
                for task, by_name in self.tables.items()
            }

    def method(self, task: str, label: str) -> "SavedMethod":
        """The results of the method `label` on a task."""
        return SavedMethod(label, self.metrics["tasks"][task], self.manifest["study"]["tasks"][task], self.tables[task])


def with_full_ids(table: pl.DataFrame) -> pl.DataFrame:
    """A table of patients from several cohorts, with "cohort/sample" as each `sample`."""
    if "sample" not in table.columns:
        return table
    return table.with_columns(sample=pl.concat_str("cohort", "sample", separator="/")).drop("cohort")


@dataclass
class SavedMethod:
    """The results of one method on one task.

    Attributes
    ----------
    label : str
    task : dict
        The task's part of metrics.json.
    settings : dict
        The task's keys in the study file.
    task_tables : dict of str to polars.DataFrame
        The task's tables, with the rows of all its methods.
    cohort : str
        The name of an external cohort, if the results are from one.
    """

    label: str
    task: dict[str, Any]
    settings: dict[str, Any]
    task_tables: dict[str, pl.DataFrame]
    cohort: str = ""

    @property
    def scores(self) -> dict[str, Any]:
        """The method's part of metrics.json."""
        return self.task["methods"][self.label]

    @property
    def is_first(self) -> bool:
        """Whether the study names this method first. The verdict is of that one, and not of the best."""
        return self.label == next(iter(self.task["methods"]))

    def table(self, name: str) -> pl.DataFrame:
        """The method's rows of a table, if the run has it. One that belongs to no method goes with the first."""
        table = self.task_tables.get(name)
        if table is None or "method" in table:
            return pl.DataFrame() if table is None else table.filter(pl.col("method") == self.label)
        return table if self.is_first else table.clear()

    def in_cohort(self, cohort: str) -> "SavedMethod":
        """The results in an external cohort, under the names that the task's own have."""
        tables = {}
        for name, table in self.task_tables.items():
            if name.startswith("external"):
                is_its = (
                    pl.col("sample").str.starts_with(f"{cohort}/") if "sample" in table else pl.col("cohort") == cohort
                )
                tables[name.removeprefix("external_") if name != "external" else "predictions"] = table.filter(is_its)
        return replace(self, task=self.task["external"][cohort], task_tables=tables, cohort=cohort)

    @property
    def whom(self) -> str:
        """What kind of patients were scored, as in "616 held-out patients"."""
        if self.task.get("training_patients"):
            return "training"
        return "external" if self.cohort else "held-out"

    def scope(self) -> str:
        """A sentence for a caption, on which of the patients and repeats `held_out` holds."""
        count, everyone, predictions = self.held_out.height, self.task["patients"], self.table("predictions")
        if self.cohort:
            return f"It shows {count:,} patients of the external cohort {self.cohort}."
        if count < everyone:
            return f"It shows the subset of {count:,} {self.whom} patients, of {everyone:,}."
        n_folds = self.held_out["fold"].n_unique()
        pooled = f", pooled over {n_folds} folds" if n_folds > 1 else ""
        repeats = f", in the first of {predictions['repeat'].n_unique()} repeats" if "repeat" in predictions else ""
        return f"It shows {count:,} {self.whom} patients{pooled}{repeats}."

    @cached_property
    def held_out(self) -> pl.DataFrame:
        """Each held-out patient's prediction in the first repeat, beside their outcome."""
        first_repeat = self.table("predictions").unique("sample", keep="first", maintain_order=True)
        outcomes = self.task_tables.get("outcomes")
        return first_repeat if outcomes is None else first_repeat.join(outcomes, "sample", maintain_order="left")
