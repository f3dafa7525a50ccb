"""Score a frozen model on an external cohort."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata import __version__
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples, suggest
from omistrata.evaluation.grouping import group_copies
from omistrata.evaluation.predictions import HeldOut
from omistrata.evaluation.schemes import find_groups
from omistrata.evaluation.splits import Split
from omistrata.evaluation.task_results import ScoredCohort, TaskResults, evaluate_task
from omistrata.models.outputs import Columns, take_rows
from omistrata.models.predictor import Model
from omistrata.pipelines import outputs
from omistrata.pipelines.inference.cohort import InferenceCohort, Say
from omistrata.pipelines.inference.inputs import read_new_patients
from omistrata.pipelines.results import Results, load
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.new_samples.signatures import signatures
from omistrata.preprocessing.projection import ModelInputs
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
    overwrite: bool = False,
    warn: Say = warnings.warn,
) -> Results:
    """Score every method of a task, and its frozen baseline, on an external cohort. Nothing is refitted.

    Patients who have no usable omics are left out, and counted as `no_call`. Patients whom the model was trained on
    are left out too; if there are no others, they are scored, and the report says so.

    Parameters
    ----------
    run : str or path
        A run's folder, or a model's own.
    task : str or None
        May be None where there is only one.
    omics : dict
        As for `predict`.
    clinical : path, list of paths, dict of study-file keys or data frame
        The outcome, and any covariates.
    out : str or path
        A folder for the metrics, tables and report.
    columns : dict, optional
        Replaces the task's `target`, `time`, `start`, `time_unit`, `event` or `event_value`, where this cohort has
        others. Times are converted where the model's unit and this cohort's are both known.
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
        As `predict` does, and if the task has no outcome or no patient can be scored.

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
    with one_core_each():
        inference = read_new_patients(
            saved, saved.all_read, omics, clinical, warn=warn, outcome_columns=settings.outcome_columns
        )
        evaluation = _score(saved, settings, inference)
    _write(evaluation, saved, out, overwrite, read=ownership.files_named([*omics.values(), clinical]))
    return load(out)


@dataclass(frozen=True)
class _Selection:
    """Who and what is scored."""

    labels: Labels  # known only for the patients who are scored
    methods: list[str]  # those that anyone has omics for
    n_no_call: int
    all_from_training: bool = False


@dataclass(frozen=True)
class _Evaluation:
    settings: Task
    task_results: TaskResults
    cohort_summary: dict[str, Any]
    key: str  # tells this evaluation from another in the same folder


def _external_settings(saved: SavedModel, columns: Mapping[str, Any]) -> Task:
    """The task, with the external cohort's names for its outcome."""
    for key in columns:
        if key not in COLUMNS:
            raise InputError(f"{key!r} is not an outcome's key. {suggest(key, COLUMNS)}")
    settings = validated(Task, with_columns(saved.header["settings"], columns), "evaluate")
    if not settings.task_type.supervised:
        raise InputError("A clustering task has no outcome to score. Use `predict` to place new patients.")
    return settings


def _score(saved: SavedModel, settings: Task, inference: InferenceCohort) -> _Evaluation:
    """Read the outcome, choose the patients, apply every model to them, and score those predictions."""
    models = {name: saved.model(name) for name in saved.header["models"]}
    first_model = next(iter(models.values()))
    inference.check_covariates(first_model)
    labels = _read_labels(saved, settings, inference.cohort, first_model)
    cohort = inference.cohort.noting(labels.left_out)

    inputs = {name: inference.inputs(model, saved.omics_of(name)) for name, model in models.items()}
    selection = _with_calls(labels, {name: inputs[name] for name in saved.methods}, inference.warn)
    selection = _without_training_patients(selection, inference)

    split = Split(1, 1, np.empty(0, int), np.flatnonzero(selection.labels.known))

    def predictions(name: str, ablated: list[str]) -> dict[Split, HeldOut]:
        return {split: _held_out(inference, models[name], inputs[name], split.test, ablated, saved.coverage)}

    methods = {}
    for name in selection.methods:
        methods[name] = predictions(name, [omics for omics in saved.omics_of(name) if omics in cohort.modalities])
    references = {name: predictions(name, []) for name in models if name not in saved.methods}
    if not inputs["baseline"].has_omics.any():  # only a panel's features were measured
        del references["baseline"]

    scored = ScoredCohort(
        task_type=settings.task_type,
        samples=cohort.samples,
        labels=selection.labels,
        covariates=inference.covariates,
        groups=group_copies(cohort, find_groups(cohort, None)),
        seed=0,
    )
    task_results = _with_caveats(evaluate_task(scored, methods, references), selection)
    predicted = [by_split[split].columns for by_split in methods.values()]
    key = digest((__version__, saved.header["models"], cohort.samples, selection.labels, predicted))
    return _Evaluation(settings, task_results, outputs.describe_cohort(cohort, inference.omics_references), key)


def _read_labels(saved: SavedModel, settings: Task, cohort: Cohort, model: Model) -> Labels:
    trained_as = validated(Task, saved.header["settings"], "evaluate")
    labels = settings.read_external_labels(trained_as, cohort, model.outputs)
    if not labels.known.any():
        raise InputError("No patient with omics has the outcome in the clinical table.")
    return labels


def _with_calls(labels: Labels, inputs: dict[str, ModelInputs], warn: Say) -> _Selection:
    """The methods that can call anyone, and the patients whom all of those can call, so that scores compare."""
    called = {name: method_inputs.has_omics & labels.known for name, method_inputs in inputs.items()}
    methods = [name for name in called if called[name].any()]
    if not methods:
        raise InputError("No patient with the outcome has omics that the model can use.")
    known = np.all([called[name] for name in methods], axis=0)
    if not known.any():
        raise InputError(f"No patient has omics for each of the methods {examples(methods)}. Give more omics.")
    notes = list(labels.conversions)
    notes += [f"left out the method {name!r}: no patient has its omics" for name in called if name not in methods]
    n_no_call = int((labels.known & ~known).sum())
    if n_no_call:
        notes.append(f"left out {n_no_call:,} patients without a call: they have no usable omics")
    for note in notes:
        warn(note)
    return _Selection(replace(labels, known=known, notes=[*labels.notes, *notes]), methods, n_no_call)


def _without_training_patients(selection: _Selection, inference: InferenceCohort) -> _Selection:
    """They are known by their values, whatever their ids. They stay only if there is nobody else."""
    labels = selection.labels
    trained_on = np.zeros_like(labels.known)
    for name, modality in inference.cohort.modalities.items():
        seen = np.isin(signatures(modality.omics, modality.columns), inference.omics_references[name].signatures)
        trained_on |= seen & modality.present & labels.known
    if not trained_on.any():
        return selection
    if trained_on[labels.known].all():
        return replace(selection, all_from_training=True)
    note = f"left out {trained_on.sum():,} patients whom the model was trained on"
    inference.warn(note)
    return replace(selection, labels=replace(labels, known=labels.known & ~trained_on, notes=[*labels.notes, note]))


def _held_out(
    inference: InferenceCohort, model: Model, inputs: ModelInputs, rows: np.ndarray, ablated: list[str], coverage: float
) -> HeldOut:
    """The model's columns for these rows; the same without each of the `ablated` omics; and its members' columns."""

    def columns(shown: ModelInputs) -> Columns:
        return take_rows(inference.columns(model, shown, coverage), rows)

    without = {omics_behind(name): columns(inputs.only(set(ablated) - {name})) for name in ablated if len(ablated) > 1}
    return HeldOut(rows, columns(inputs), without, model.member_columns(inputs.take(rows)))


def _with_caveats(task_results: TaskResults, selection: _Selection) -> TaskResults:
    metrics: dict[str, Any] = task_results.metrics | {"no_call": selection.n_no_call}
    if selection.all_from_training:
        warning = "These are the model's own training patients, so every score is too good."
        metrics |= {"training_patients": True, "warnings": [*metrics["warnings"], warning]}
    return replace(task_results, metrics=metrics)


def _write(evaluation: _Evaluation, saved: SavedModel, out: str, overwrite: bool, read: Any) -> None:
    """`read` names the input files, which must not be replaced."""
    task = saved.header["task"]
    manifest = outputs.provenance() | {"evaluates": saved.folder, "splits": 1, "stage_seconds": {}}
    manifest["study"] = {"tasks": {task: evaluation.settings.model_dump(mode="json", exclude={"methods"})}}
    folder = RunFolder(out, evaluation.key, overwrite, inputs=read, evaluation=True)
    folder.inspect()
    folder.claim(manifest)
    folder.publish(manifest, outputs.result_files(manifest, evaluation.cohort_summary, {task: evaluation.task_results}))
