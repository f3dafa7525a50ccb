"""A finished run, opened from its folder."""

import io
import json
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import polars as pl

from omistrata.errors import InputError, suggest
from omistrata.storage import files
from omistrata.storage.run_folder import read_finished_manifest, read_output, replace_report

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from mudata import MuData

    from omistrata.report.saved_run import SavedRun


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
        """The folder, the cohort, and each method's primary score."""
        from omistrata.pipelines.notebook.summary import as_text

        return as_text(self.folder, self.metrics)

    def _repr_html_(self) -> str:
        from omistrata.pipelines.notebook.summary import as_html

        return as_html(self.folder, self.metrics)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """Scores with their intervals, under ``["tasks"][task]["methods"][method]``, and the cohort's summary."""
        return json.loads(read_output(self.folder, self.manifest, "metrics.json"))

    @property
    def tasks(self) -> list[str]:
        """The tasks' names."""
        return list(self.metrics["tasks"])

    def scores(self) -> "pd.DataFrame":
        """The primary score of each method and reference, with its 95% interval, in each cohort that was scored."""
        from omistrata.pipelines.notebook.summary import primary_scores

        return pl.DataFrame(primary_scores(self.metrics), infer_schema_length=None).to_pandas()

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
        return self.polars_table(task, name).to_pandas()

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

        replace_report(self.folder, self.manifest["key"], draw(self._saved_run(self.tasks)))
        return f"{self.folder}/report.html"

    def figures(self, task: str | None = None) -> list[str]:
        """The names of the report's figures, such as "subtype/methods"; or only those of one task."""
        from omistrata.report.page import named_figures

        names = [name for name, _ in named_figures(self._saved_run([task] if task else self.tasks))]
        return [name for name in names if not task or name.startswith(f"{task}/")]

    def figure(self, name: str) -> "Figure":
        """Draw one of the report's figures anew, to show, change or save. pyplot does not know of it.

        Parameters
        ----------
        name : str
            One of `figures`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from omistrata.report.page import named_figures

        task = name.partition("/")[0]
        drawn = dict(named_figures(self._saved_run([task] if task in self.tasks else self.tasks)))
        if name not in drawn:
            raise InputError(f"{self.folder} has no figure {name!r}. {suggest(name, drawn)}")
        vars(drawn[name])["_repr_png_"] = partial(_png, drawn[name])  # a notebook shows figures only once pyplot is in
        return drawn[name]

    def to_mudata(self, method: str | None = None, *, values: bool = True) -> "MuData":
        """The patients with their predictions, embeddings and markers, in the slots where scanpy and muon look.

        Parameters
        ----------
        method : str, optional
            For the tasks that have it. By default, and in the others, the first.
        values : bool, default True
            Whether to fill each omics' X from the run's shards. If those are gone, X is None, with a warning.

        Returns
        -------
        mudata.MuData
        """
        from omistrata.pipelines.notebook.export import to_mudata

        return to_mudata(self, method, values)

    def _saved_run(self, tasks: list[str]) -> "SavedRun":
        from omistrata.report.saved_run import SavedRun

        tables = {task: {name: self.polars_table(task, name) for name in self.tables(task)} for task in tasks}
        metrics = self.metrics | {"tasks": {task: self.metrics["tasks"][task] for task in tasks}}
        return SavedRun(self.manifest, metrics, tables)

    def polars_table(self, task: str, name: str) -> pl.DataFrame:
        """As `table`, as a Polars frame."""
        if name not in self.tables(task):
            raise InputError(f"The task {task!r} has no table {name!r}. {suggest(name, self.tables(task))}")
        return pl.read_parquet(read_output(self.folder, self.manifest, f"tasks/{task}/{name}.parquet"))


def _png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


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
