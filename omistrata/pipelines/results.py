"""A finished run, opened from its folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from omistrata.errors import InputError, suggest
from omistrata.storage import files
from omistrata.storage.run_folder import read_finished_manifest, read_output, replace_report

if TYPE_CHECKING:
    import pandas as pd


@dataclass(repr=False)
class Results:
    """A finished run or evaluation, as `run`, `evaluate` and `load` give it. Each file is verified as it is read.

    Attributes
    ----------
    folder : str
    manifest : dict
        The study, the software's versions, and the checksum of every output.
    metrics : dict
        The content of `metrics.json`.
    tasks : list of str

    Examples
    --------
    >>> import tempfile, omistrata
    >>> temporary = tempfile.TemporaryDirectory()
    >>> folder = temporary.name
    >>> _ = omistrata.simulate(folder, patients=50, omics={"rna": 30})
    >>> rna, clinical = {"rna": f"{folder}/rna.tsv"}, f"{folder}/clinical.tsv"
    >>> tasks = {"purity": {"type": "regression", "target": "purity"}}
    >>> study = {"omics": rna, "clinical": clinical, "tasks": tasks, "validation": {"folds": 2}, "explain": False}
    >>> results = omistrata.run(study, f"{folder}/run", engine="local")
    >>> results.tasks
    ['purity']
    >>> "predictions" in results.tables("purity")
    True
    >>> results.predictions("purity")["sample"].nunique()
    50
    >>> temporary.cleanup()
    """

    folder: str
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        """The folder and its tasks."""
        return f"Results({self.folder!r}, tasks={self.tasks})"

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """Scores with their intervals, under ``["tasks"][task]["methods"][method]``, and the cohort's summary."""
        return json.loads(read_output(self.folder, self.manifest, "metrics.json"))

    @property
    def tasks(self) -> list[str]:
        """The tasks' names."""
        return list(self.metrics["tasks"])

    def tables(self, task: str) -> list[str]:
        """The names of a task's tables."""
        if task not in self.tasks:
            raise InputError(f"{self.folder} has no task {task!r}. {suggest(task, self.tasks)}")
        file_names = [name.split("/")[2] for name in self.manifest["outputs"] if name.startswith(f"tasks/{task}/")]
        return [name.removesuffix(".parquet") for name in file_names if name.endswith(".parquet")]

    def table(self, task: str, name: str) -> "pd.DataFrame":
        """Read one of a task's tables.

        Parameters
        ----------
        task : str
        name : str
            One of ``tables(task)``.

        Returns
        -------
        pandas.DataFrame
        """
        return self._table(task, name).to_pandas()

    def predictions(self, task: str) -> "pd.DataFrame":
        """Each method's predictions for the held-out patients."""
        return self.table(task, "predictions")

    def biomarkers(self, task: str) -> "pd.DataFrame":
        """The features that each method's predictions rest on most."""
        return self.table(task, "biomarkers")

    def embeddings(self, task: str) -> "pd.DataFrame":
        """Each patient's latent coordinates, and their cluster in a clustering task."""
        return self.table(task, "embeddings")

    def predict(self, task: str, omics: dict[str, Any], **options: Any) -> "pd.DataFrame":
        """Apply this run's model to new patients.

        Parameters
        ----------
        task : str
        omics : dict
        **options
            As for `omistrata.predict`: `clinical`, `method`, `reasons` and `out`.

        Returns
        -------
        pandas.DataFrame
            A row for each patient.
        """
        from omistrata.pipelines.predict import predict  # reading tables needs no readers and no models

        return predict(self.folder, task, omics, **options)

    def report(self) -> str:
        """Redraw the report and its figures from the saved tables. Gives the page's address.

        A page or figure that someone has edited is kept under another name.
        """
        from omistrata.report.page import draw
        from omistrata.report.saved_run import SavedRun

        tables = {task: {name: self._table(task, name) for name in self.tables(task)} for task in self.tasks}
        replace_report(self.folder, self.manifest["key"], draw(SavedRun(self.manifest, self.metrics, tables)))
        return f"{self.folder}/report.html"

    def _table(self, task: str, name: str) -> pl.DataFrame:
        if name not in self.tables(task):
            raise InputError(f"The task {task!r} has no table {name!r}. {suggest(name, self.tables(task))}")
        return pl.read_parquet(read_output(self.folder, self.manifest, f"tasks/{task}/{name}.parquet"))


def load(run: files.Location) -> Results:
    """Open a finished run or evaluation.

    Parameters
    ----------
    run : str or path
        Its folder, which may be a URL such as ``s3://bucket/run``.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        If the folder holds no run, or one that has not finished.

    Examples
    --------
    >>> import tempfile, omistrata
    >>> temporary = tempfile.TemporaryDirectory()
    >>> folder = temporary.name
    >>> _ = omistrata.simulate(folder, patients=50, omics={"rna": 30})
    >>> rna, clinical = {"rna": f"{folder}/rna.tsv"}, f"{folder}/clinical.tsv"
    >>> tasks = {"purity": {"type": "regression", "target": "purity"}}
    >>> study = {"omics": rna, "clinical": clinical, "tasks": tasks, "validation": {"folds": 2}, "explain": False}
    >>> _ = omistrata.run(study, f"{folder}/run", engine="local")
    >>> omistrata.load(f"{folder}/run").tasks
    ['purity']
    >>> temporary.cleanup()
    """
    folder = files.absolute(run)
    return Results(folder, read_finished_manifest(folder))
