"""Score a frozen model on an external cohort."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from omistrata import __version__
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples, suggest
from omistrata.evaluation.grouping import group_copies
from omistrata.evaluation.predictions import HeldOut
from omistrata.evaluation.schemes import find_groups
from omistrata.evaluation.splits import Split
from omistrata.evaluation.task_results import ScoredCohort, evaluate_task
from omistrata.models.outputs import Columns
from omistrata.models.predictor import Model
from omistrata.pipelines import outputs
from omistrata.pipelines.inference.cohort import InferenceCohort, has_omics
from omistrata.pipelines.inference.inputs import InferenceInputs, Say, open_saved_model
from omistrata.pipelines.results import Results, load
from omistrata.preprocessing.new_samples.reference import signatures
from omistrata.preprocessing.projection import ModelInputs
from omistrata.storage import files, ownership
from omistrata.storage.records import digest
from omistrata.storage.run_folder import RunFolder
from omistrata.study.schema import validated
from omistrata.study.task import Task
from omistrata.threads import one_core_each

COLUMNS = ("target", "time", "event", "event_value")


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
    """Score every method of a task, and its frozen baseline, and write metrics, tables and a report to `out`.

    Inputs are as for `predict`. `columns` replaces the task's `target`, `time`, `event` or `event_value`,
    where this cohort names them otherwise. Times are converted where both columns' names state their unit.
    Patients who have no usable omics are left out, and counted as `no_call`.
    """
    saved, out = open_saved_model(run, task), files.absolute(out)
    header = saved.header
    for key in (columns or {}).keys() - set(COLUMNS):
        raise InputError(f"{key!r} is not an outcome's key. {suggest(key, COLUMNS)}")
    settings = validated(Task, header["settings"] | dict(columns or {}), "evaluate")
    if not settings.task_type.supervised:
        raise InputError("A clustering task has no outcome to score. Use `predict` to place new patients.")
    if files.is_within(saved.folder, out):
        raise InputError(f"{out} holds the model itself. Write the evaluation to another folder.")
    with one_core_each():
        named = settings.outcome_columns
        applied = InferenceInputs.read(saved, list(header["omics"]), omics, clinical, lambda _: None, warn, named)
        cohort, models = applied.cohort, {label: saved.model(label) for label in header["models"]}
        first = next(iter(models.values()))
        applied.inference.check_covariates(first, applied.covariates)
        trained_as = validated(Task, header["settings"], "evaluate")
        found = settings.task_type.read_external_labels(settings, trained_as, cohort, first.outputs)
        cohort, notes = cohort.noting(found.left_out), list(found.conversions)
        if not found.known.any():
            raise InputError("No patient with omics has the outcome in the clinical table.")
        inputs = {
            label: applied.inference.inputs(
                model, header["methods"].get(label, list(header["omics"])), applied.covariates
            )
            for label, model in models.items()
        }
        called = {label: has_omics(inputs[label]) & found.known for label in header["methods"]}
        if not (scored := [label for label in called if called[label].any()]):
            raise InputError("No patient with the outcome has omics that the model can use.")
        for label in [label for label in called if label not in scored]:
            notes.append(f"left out the method {label!r}: no patient has its omics")
            del models[label]
        if no_call := int((found.known & ~(known := np.all([called[label] for label in scored], axis=0))).sum()):
            notes.append(f"left out {no_call:,} patients without a call: they have no usable omics")
        if not known.any():
            raise InputError(f"No patient has omics for each of the methods {examples(scored)}. Give more omics.")
        found = Labels(found.outcome, known, [*found.notes, *notes])
        for note in notes:
            warn(note)
        trained_on = _in_training(applied) & found.known
        if not (own := bool(trained_on[found.known].all())) and trained_on.any():
            note = f"left out {trained_on.sum():,} patients whom the model was trained on"
            found = replace(found, known=found.known & ~trained_on, notes=[*found.notes, note])
            warn(note)
        split, judged = Split(1, 1, np.empty(0, int), np.flatnonzero(found.known)), {}
        for label, model in models.items():
            hidden = [name for name in header["methods"].get(label, ()) if name in omics]
            judged[label] = {split: _judge(applied.inference, model, inputs[label], split.test, hidden, saved.coverage)}
        methods = {label: judged.pop(label) for label in scored}
        patients = ScoredCohort(
            settings.task_type,
            cohort.samples,
            found,
            applied.covariates,
            group_copies(cohort, find_groups(cohort, None)),
            0,
        )
        evidence = evaluate_task(patients, methods, judged)
    evidence.metrics["no_call"] = no_call
    if own:
        evidence.metrics["training_patients"] = True
        evidence.metrics["warnings"].append("These are the model's own training patients, so every score is too good.")
    identity = (__version__, header["models"], cohort.samples, found, [one[split].columns for one in methods.values()])
    read = ownership.files_named([*omics.values(), clinical])
    folder = RunFolder(out, digest(identity), overwrite, inputs=read, evaluation=True)
    manifest = outputs.provenance() | {"evaluates": saved.folder, "splits": 1, "stage_seconds": {}}
    manifest["study"] = {"tasks": {header["task"]: settings.model_dump(mode="json", exclude={"methods"})}}
    folder.inspect()
    folder.claim(manifest)
    folder.publish(
        manifest,
        outputs.result_files(
            manifest, outputs.describe_cohort(cohort, applied.omics_references), {header["task"]: evidence}
        ),
    )
    return load(out)


def _judge(
    inference: InferenceCohort, model: Model, inputs: ModelInputs, rows: np.ndarray, hidden: list[str], coverage: float
) -> HeldOut:
    """The model's columns for these rows; the same without each of the `hidden` omics; and its members' columns."""

    def columns(shown: ModelInputs) -> Columns:
        return {
            name: [values[row] for row in rows] if isinstance(values, list) else values[rows]
            for name, values in inference.columns(model, shown, coverage).items()
        }

    without = {name: columns(inputs.only(set(hidden) - {name})) for name in hidden if len(hidden) > 1}
    return HeldOut(rows, columns(inputs), without, model.member_columns(inputs.take(rows)))


def _in_training(applied: InferenceInputs) -> np.ndarray:
    """Known by their values, whatever their ids."""
    return np.any(
        [
            modality.present
            & np.isin(signatures(modality.omics, modality.columns), applied.omics_references[name].signatures)
            for name, modality in applied.cohort.modalities.items()
        ],
        axis=0,
    )
