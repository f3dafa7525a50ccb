"""A finished run, opened from its folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from omistrata.errors import InputError, suggest
from omistrata.storage import files
from omistrata.storage.run_folder import read_manifest, read_output, replace_report

if TYPE_CHECKING:
    import pandas as pd


@dataclass(repr=False)
class Results:
    folder: str
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        return f"Results({self.folder!r}, tasks={self.tasks})"

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return json.loads(read_output(self.folder, self.manifest, "metrics.json"))

    @property
    def tasks(self) -> list[str]:
        return list(self.metrics["tasks"])

    def tables(self, task: str) -> list[str]:
        """The names of a task's tables."""
        if task not in self.tasks:
            raise InputError(f"{self.folder} has no task {task!r}. {suggest(task, self.tasks)}")
        own = [name.split("/")[2] for name in self.manifest["outputs"] if name.startswith(f"tasks/{task}/")]
        return [name.removesuffix(".parquet") for name in own if name.endswith(".parquet")]

    def table(self, task: str, name: str) -> "pd.DataFrame":
        return self._table(task, name).to_pandas()

    def predictions(self, task: str) -> "pd.DataFrame":
        return self.table(task, "predictions")

    def biomarkers(self, task: str) -> "pd.DataFrame":
        return self.table(task, "biomarkers")

    def embeddings(self, task: str) -> "pd.DataFrame":
        return self.table(task, "embeddings")

    def predict(self, task: str, omics: dict[str, Any], **options: Any) -> "pd.DataFrame":
        """See `omistrata.predict`."""
        from omistrata.pipelines.predict import predict

        return predict(self.folder, task, omics, **options)

    def report(self) -> str:
        """Redraw the report and its figures from the saved tables. Gives the page's address.

        A page or figure that someone has edited is kept under another name.
        """
        from omistrata.report.page import SavedRun, draw

        tables = {task: {name: self._table(task, name) for name in self.tables(task)} for task in self.tasks}
        replace_report(self.folder, self.manifest["key"], draw(SavedRun(self.manifest, self.metrics, tables)))
        return f"{self.folder}/report.html"

    def _table(self, task: str, name: str) -> pl.DataFrame:
        if name not in self.tables(task):
            raise InputError(f"The task {task!r} has no table {name!r}. {suggest(name, self.tables(task))}")
        return pl.read_parquet(read_output(self.folder, self.manifest, f"tasks/{task}/{name}.parquet"))


def load(run: files.Location) -> Results:
    """Open a finished run."""
    folder = files.absolute(run)
    if not (manifest := read_manifest(folder))["finished"]:
        raise InputError(f"The run in {folder} is not finished. Give the same command again to resume it.")
    return Results(folder, manifest)
