"""A run as the report reads it: its manifest, its metrics and its tables."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl


class Plot(NamedTuple):
    """A drawn figure: the end of its file's name, its caption, and its matplotlib Axes."""

    name: str
    caption: str
    axes: Any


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
    """

    label: str
    task: dict[str, Any]
    settings: dict[str, Any]
    task_tables: dict[str, pl.DataFrame]

    @property
    def scores(self) -> dict[str, Any]:
        """The method's part of metrics.json."""
        return self.task["methods"][self.label]

    def table(self, name: str) -> pl.DataFrame:
        """The method's rows of a table, which are none if the run has no such table."""
        table = self.task_tables.get(name)
        return pl.DataFrame() if table is None else table.filter(pl.col("method") == self.label)

    def held_out(self) -> pl.DataFrame:
        """Each held-out patient's prediction in the first repeat, beside their outcome."""
        first_repeat = self.table("predictions").unique("sample", keep="first", maintain_order=True)
        return first_repeat.join(self.task_tables["outcomes"], "sample", maintain_order="left")
