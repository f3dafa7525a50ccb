"""Score a saved model on new patients who have the outcome, or test its clusters in them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples
from omistrata.evaluation.grouping import group_copies
from omistrata.evaluation.predictions import HeldOut
from omistrata.evaluation.schemes import find_groups
from omistrata.evaluation.splits import Split
from omistrata.evaluation.task_results import ScoredCohort, TaskResults, evaluate_task
from omistrata.models.outputs import Columns, take_rows
from omistrata.models.predictor import Model
from omistrata.pipelines.cohorts.batches import absent_classes
from omistrata.pipelines.describing.external import assign_clusters
from omistrata.pipelines.inference.aligning import OTHER_CASE_MIX
from omistrata.pipelines.inference.cohort import InferenceCohort, Say
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.new_samples.signatures import public_signatures, signatures
from omistrata.preprocessing.projection import ModelInputs
from omistrata.storage.saved_model import SavedModel
from omistrata.study.parsing import validated
from omistrata.study.task import Task
from omistrata.study.where import meets
from omistrata.tasks.classification import ClassLabels


@dataclass(frozen=True)
class _Selection:
    """Who and what is scored."""

    labels: Labels  # known only for the patients who are scored
    methods: list[str]  # those that anyone has omics for
    n_no_call: int
    all_from_training: bool = False


def population_of(saved: SavedModel, settings: Task) -> Callable[[Cohort], np.ndarray] | None:
    """`Alignment.population`: the task's `where`, if the study scaled the omics on such patients alone."""

    def within(cohort: Cohort) -> np.ndarray:
        return meets({name: one for name, one in settings.where.items() if cohort.clinical.find(name)}, cohort)

    return within if settings.where and saved.header.get("all_within_where") else None


def score_cohort(
    saved: SavedModel,
    models: dict[str, Model],
    settings: Task,
    inference: InferenceCohort,
    trained_on: np.ndarray | bool = False,
) -> TaskResults:
    """Read the outcome, choose the patients, apply every model to them, and score those predictions.

    Parameters
    ----------
    saved : SavedModel
    models : dict of str to Model
        All of `saved.models()`.
    settings : Task
        With this cohort's column names.
    inference : InferenceCohort
    trained_on : ndarray of bool, of shape (n_samples,), optional
        Samples that are known to be of training patients, beside those that the saved model recognises.
    """
    first_model = next(iter(models.values()))
    inference.check_covariates(first_model)
    labels = _read_labels(saved, settings, inference.cohort, first_model)
    cohort = inference.cohort.noting(labels.left_out)

    inputs = {name: inference.inputs(model, saved.omics_of(name)) for name, model in models.items()}
    selection = _with_calls(labels, {name: inputs[name] for name in saved.methods}, inference.warn)
    selection = _without_training_patients(selection, inference, trained_on | _recognised(saved, inference))

    if not settings.task_type.supervised:
        placed = {name: (models[name], inputs[name]) for name in selection.methods}
        return _with_caveats(assign_clusters(settings, inference, selection.labels, placed), selection, inference)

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
    if "cohort" in inference.aligned.values() and not inference.alignment.same_case_mix:
        _check_case_mix(selection.labels, methods[selection.methods[0]][split].columns)
    return _with_caveats(evaluate_task(scored, methods, references), selection, inference)


def _check_case_mix(labels: Labels, columns: Columns) -> None:
    """The values do not always show another case mix. The labels do, and the scores would then mislead."""
    outcome = labels.of_known
    if isinstance(outcome, ClassLabels):
        called = np.array([outcome.names.index(name) for name in columns["predicted"]])
        if absent := absent_classes(outcome.names, outcome.labels, called):
            raise InputError(f"This cohort has next to no patients of {examples(absent)}. {OTHER_CASE_MIX}")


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


def _recognised(saved: SavedModel, inference: InferenceCohort) -> np.ndarray:
    """The training patients: by a public accession, or by their exact values under whatever id."""
    recognised = np.isin(public_signatures(inference.cohort), saved.header.get("patients", []))
    for name, modality in inference.cohort.modalities.items():
        seen = np.isin(signatures(modality.omics, modality.columns), inference.omics_references[name].signatures)
        recognised |= seen & modality.present
    return recognised


def _without_training_patients(selection: _Selection, inference: InferenceCohort, trained_on: np.ndarray) -> _Selection:
    """They stay only if there is nobody else."""
    labels = selection.labels
    trained_on = trained_on & labels.known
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


def _with_caveats(task_results: TaskResults, selection: _Selection, inference: InferenceCohort) -> TaskResults:
    metrics: dict[str, Any] = task_results.metrics | {"no_call": selection.n_no_call, "aligned": inference.aligned}
    if selection.all_from_training:
        warning = "These are the model's own training patients, so every score is too good."
        metrics |= {"training_patients": True, "warnings": [*metrics["warnings"], warning]}
    return replace(task_results, metrics=metrics)
