"""Score a frozen model on an external cohort."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from omistrata import __version__
from omistrata.cohort.renaming import rename_classes
from omistrata.errors import InputError, examples, suggest
from omistrata.evaluation.task_results import TaskResults
from omistrata.pipelines import outputs
from omistrata.pipelines.inference.aligning import Alignment
from omistrata.pipelines.inference.cohort import Say
from omistrata.pipelines.inference.inputs import read_new_patients
from omistrata.pipelines.inference.scoring import population_of, score_cohort
from omistrata.pipelines.results import Results, load
from omistrata.preprocessing.cohort_effects.aligner import Align
from omistrata.storage import files, ownership
from omistrata.storage.records import digest
from omistrata.storage.run_folder import RunFolder
from omistrata.storage.saved_model import SavedModel
from omistrata.study.parsing import validated
from omistrata.study.task import Task, with_columns
from omistrata.threads import one_core_each

COLUMNS = ("target", "time", "start", "time_unit", "event", "event_value")


def evaluate(
    run: files.Location,
    task: str | None,
    omics: Mapping[str, Any],
    clinical: Any,
    out: files.Location,
    *,
    columns: Mapping[str, Any] | None = None,
    classes: Mapping[str, str | None] | None = None,
    align: Align | None = None,
    same_case_mix: bool = False,
    gene_ids: files.Location | None = None,
    overwrite: bool = False,
    warn: Say = warnings.warn,
) -> Results:
    """Score every method of a task, and its frozen baseline, on an external cohort. Nothing is refitted.

    Patients who have no usable omics are left out, and counted as `no_call`. Patients whom the model was trained on
    are left out too; if there are no others, they are scored, and the report says so.

    A clustering assigns the patients, tests whether each cluster is reproduced, and repeats its clinical associations.

    Parameters
    ----------
    run : str or path
        A run's folder, or a model's own.
    task : str or None
        May be None where there is only one.
    omics : dict
        As for `predict`.
    clinical : path, list of paths, dict of study-file keys or data frame
        The outcome, and any covariates. For a clustering, it may be None.
    out : str or path
        A folder for the metrics, tables and report.
    columns : dict, optional
        Replaces the task's `target`, `time`, `start`, `time_unit`, `event` or `event_value`, where this cohort has
        others. Times are converted where the model's unit and this cohort's are both known.
    classes : dict, optional
        For a class of this cohort, the model's name for it, or None to leave its patients out.
    align : {"auto", "cohort", "sample", "none"}, optional
        How to bring omics from another platform or batch to the training scale. By default they are refused, unless
        the study set `align`. Under "cohort", and under "auto" for a cohort that needs it, a patient's result depends
        on the other patients.
    same_case_mix : bool, default False
        Vouches that a cohort holds the same kinds of patient as in training, so that this is not checked.
    gene_ids : str or path, optional
        HGNC's table, through which symbols, former symbols, Ensembl and Entrez ids match.
    overwrite : bool, default False
        Whether `out` may replace a different evaluation.
    warn : callable, default warnings.warn
        Is given the text of whatever needs attention.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        As `predict` does, and if no patient can be scored.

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
    >>> _ = omistrata.simulate(f"{folder}/new", patients=60, omics={"rna": 30}, seed=1)
    >>> external = {"rna": f"{folder}/new/rna.tsv"}, f"{folder}/new/clinical.tsv"
    >>> evaluation = omistrata.evaluate(f"{folder}/run", "purity", *external, f"{folder}/evaluation")
    >>> evaluation.metrics["tasks"]["purity"]["patients"]
    60
    >>> temporary.cleanup()
    """
    saved = SavedModel.find(run, task)
    out = files.absolute(out)
    settings = _external_settings(saved, columns or {})
    if files.is_within(saved.folder, out):
        raise InputError(f"{out} holds the model itself. Write the evaluation to another folder.")
    if classes and not settings.task_type.categorical:
        raise InputError(f"`classes` does not apply to a {settings.type} task.")
    if settings.scored_columns and clinical is None:
        raise InputError(f"Give a clinical table that has the outcome, {examples(settings.scored_columns)}.")
    models = saved.models()
    align = align or saved.header.get("align") or "none"
    alignment = Alignment(align, same_case_mix, list(models.values()), population=population_of(saved, settings))
    with one_core_each():
        inference = read_new_patients(
            saved,
            saved.all_read,
            omics,
            clinical,
            warn=warn,
            outcome_columns=settings.scored_columns,
            annotated=not settings.task_type.supervised,
            alignment=alignment,
            gene_ids=gene_ids,
        )
        if classes:
            renamed = rename_classes(inference.cohort.clinical, settings.outcome_columns, classes)
            inference = replace(inference, cohort=replace(inference.cohort, clinical=renamed))
        for column in settings.outcome_columns if columns else ():
            inference.cohort.clinical.text(column)  # raises if a column is misspelt, which a clustering would pass over
        results = score_cohort(saved, models, settings, inference)
    read = ownership.files_named([*omics.values(), clinical, gene_ids])
    _write(
        results,
        outputs.describe_cohort(inference.cohort, inference.omics_references),
        settings,
        saved,
        out,
        overwrite,
        read,
    )
    return load(out)


def _external_settings(saved: SavedModel, columns: Mapping[str, Any]) -> Task:
    """The task, with the external cohort's names for its outcome."""
    for key in columns:
        if key not in COLUMNS:
            raise InputError(f"{key!r} is not an outcome's key. {suggest(key, COLUMNS)}")
    return validated(Task, with_columns(saved.header["settings"], columns), "evaluate")


def _write(
    results: TaskResults,
    cohort: dict[str, Any],
    settings: Task,
    saved: SavedModel,
    out: str,
    overwrite: bool,
    read: Any,
) -> None:
    """`read` names the input files, which must not be replaced."""
    task = saved.header["task"]
    manifest = outputs.provenance() | {"evaluates": saved.folder, "splits": 1, "stage_seconds": {}}
    manifest["study"] = {"tasks": {task: settings.model_dump(mode="json", exclude={"methods"})}}
    clinical = ["outcomes"] if settings.task_type.supervised else ["cross_tables", "kaplan_meier"]
    patients = [table.to_dicts() for name in (*clinical, "predictions") for table in results.tables.get(name, ())]
    key = digest((__version__, saved.header["models"], patients))  # tells this evaluation from another in the folder
    folder = RunFolder(out, key, overwrite, inputs=read, evaluation=True)
    folder.inspect()
    folder.claim(manifest)
    folder.publish(manifest, outputs.result_files(manifest, cohort, {task: results}))
