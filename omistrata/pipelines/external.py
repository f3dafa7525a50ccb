"""Score a frozen model on an external cohort."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from omistrata import __version__
from omistrata.errors import InputError, examples, suggest
from omistrata.models.export import signatures
from omistrata.models.lens import Inputs
from omistrata.models.outcomes import Classes
from omistrata.models.predictor import Model
from omistrata.models.records import digest
from omistrata.models.splits import Split
from omistrata.pipelines import labels, outputs
from omistrata.pipelines.applied import Applied, Say, open_bundle
from omistrata.pipelines.cohort import Cohort
from omistrata.pipelines.copies import group_copies
from omistrata.pipelines.evaluate import Subjects, evaluate_task
from omistrata.pipelines.held_out import Columns, HeldOut
from omistrata.pipelines.labels import Labels
from omistrata.pipelines.newcomers import Newcomers, has_omics
from omistrata.pipelines.results import Results, load
from omistrata.pipelines.time_units import read_survival
from omistrata.pipelines.validation import find_groups
from omistrata.storage import files, ownership
from omistrata.storage.run_folder import RunFolder
from omistrata.study import Task, validated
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
    saved, out = open_bundle(run, task), files.absolute(out)
    header = saved.header
    for key in (columns or {}).keys() - set(COLUMNS):
        raise InputError(f"{key!r} is not an outcome's key. {suggest(key, COLUMNS)}")
    settings = validated(Task, header["settings"] | dict(columns or {}), "evaluate")
    if settings.type == "clustering":
        raise InputError("A clustering task has no outcome to score. Use `predict` to place new patients.")
    if files.is_within(saved.folder, out):
        raise InputError(f"{out} holds the model itself. Write the evaluation to another folder.")
    with one_core_each():
        named = [name for name in labels.columns_of(settings) if name not in header["covariates"]]
        applied = Applied.read(saved, list(header["omics"]), omics, clinical, lambda _: None, warn, named)
        cohort, models = applied.cohort, {label: saved.model(label) for label in header["models"]}
        first = next(iter(models.values()))
        applied.newcomers.check_covariates(first, applied.covariates)
        if settings.type == "survival":
            trained_with = validated(Task, header["settings"], "evaluate").time or []
            found, notes = read_survival(_as_present(settings, cohort), trained_with, cohort, first)
        else:
            found, notes = labels.read_labels(_as_present(settings, cohort), cohort), []
        found = _in_model_classes(found, first.classes)
        inputs = {
            label: applied.newcomers.inputs(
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
            found.known = found.known & ~trained_on
            found.notes.append(note := f"left out {trained_on.sum():,} patients whom the model was trained on")
            warn(note)
        split, judged = Split(1, 1, np.empty(0, int), np.flatnonzero(found.known)), {}
        for label, model in models.items():
            hidden = [name for name in header["methods"].get(label, ()) if name in omics]
            judged[label] = {split: _judge(applied.newcomers, model, inputs[label], split.test, hidden, saved.coverage)}
        methods = {label: judged.pop(label) for label in scored}
        subjects = Subjects(
            cohort.samples, found, applied.covariates, group_copies(cohort, find_groups(cohort, None)), 0
        )
        evidence = evaluate_task(subjects, methods, judged)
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
        outputs.result_files(manifest, outputs.describe_cohort(cohort, applied.assays), {header["task"]: evidence}),
    )
    return load(out)


def _judge(
    newcomers: Newcomers, model: Model, inputs: Inputs, rows: np.ndarray, hidden: list[str], coverage: float
) -> HeldOut:
    """The model's columns for these rows; the same without each of the `hidden` omics; and its members' columns."""

    def columns(shown: Inputs) -> Columns:
        return {
            name: [values[row] for row in rows] if isinstance(values, list) else values[rows]
            for name, values in newcomers.columns(model, shown, coverage).items()
        }

    without = {name: columns(inputs.only(set(hidden) - {name})) for name in hidden if len(hidden) > 1}
    members = {name: model.describe(scores) for name, scores in model.predictor.members(inputs.take(rows)).items()}
    return HeldOut(rows, columns(inputs), without, members)


def _as_present(task: Task, cohort: Cohort) -> Task:
    """This cohort may lack some of the classes, or of the kinds of event, that the study listed."""
    key, column = ("event_value", task.event) if task.event else ("classes", task.target)
    if not getattr(task, key) or not column:
        return task
    present = {value.casefold() for value in labels.categories(cohort.clinical, column).tolist()}
    kept = [value for value in getattr(task, key) if value.casefold() in present]
    return task.model_copy(update={key: kept}) if kept else task


def _in_training(applied: Applied) -> np.ndarray:
    """Known by their values, whatever their ids."""
    return np.any(
        [
            layer.present & np.isin(signatures(layer.omics, layer.columns), applied.assays[name].signatures)
            for name, layer in applied.cohort.layers.items()
        ],
        axis=0,
    )


def _in_model_classes(found: Labels, names: list[str]) -> Labels:
    """A class that the model never saw counts against it."""
    if not found.known.any():
        raise InputError("No patient with omics has the outcome in the clinical table.")
    if not isinstance(outcome := found.outcome, Classes):
        return found
    number = {name.casefold(): at for at, name in enumerate(names)}
    new = [name for name in outcome.names if name.casefold() not in number]
    if len(new) == len(outcome.names):
        raise InputError(
            f"The clinical table has the classes {examples(new)}, and the model {examples(names)}. Make them agree."
        )
    if new:
        found.notes.append(f"the model never saw the classes {examples(new)}; those patients count as wrong")
    number |= {name.casefold(): at for at, name in enumerate(new, len(names))}
    renumbered = np.array([number[name.casefold()] for name in outcome.names])[outcome.labels]
    return Labels(Classes(renumbered, names + new), found.known, found.notes)
