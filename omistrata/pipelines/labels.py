"""A task's outcome and covariates, from the text of the clinical table."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from omistrata.errors import InputError, examples, suggest
from omistrata.models.outcomes import Classes, Numbers, Outcome, Survival, Unlabelled
from omistrata.pipelines.cohort import Cohort
from omistrata.pipelines.endpoints import check_one_endpoint
from omistrata.pipelines.survival_times import read_times
from omistrata.storage.cells import is_text, plain
from omistrata.storage.clinical import Clinical
from omistrata.study import Task

MOST_CLASSES = MOST_LEVELS = 200
EVENT = {"1", "true", "yes", "dead", "deceased", "died", "death", "event", "recurred", "progressed"}
EVENT |= {"recurredprogressed", "progression", "relapse", "relapsed", "recurrence"}
CENSORED = {"0", "false", "no", "alive", "living", "censored", "diseasefree", "noevent"}


@dataclass
class Labels:
    outcome: Outcome  # for every sample; it means nothing where `known` is false
    known: np.ndarray
    notes: list[str] = field(default_factory=list)


def columns_of(task: Task) -> list[str]:
    return [name for name in (task.target, *(task.time or ()), task.event, *task.covariates) if name]


def check_columns(task: Task, clinical: Clinical) -> None:
    found = [clinical.text(name).name for name in columns_of(task)]
    if twice := [name for name, count in Counter(found).items() if count > 1]:
        raise InputError(
            f"The column {examples(twice)} is named twice in one task. An outcome cannot be its own covariate."
        )
    if task.time and task.event:
        check_one_endpoint(list(task.time), task.event, clinical)


def check_not_measured(task: Task, cohort: Cohort) -> None:
    """Refuse an omics that holds an outcome column among its features."""
    columns = {name.casefold(): name for name in columns_of(task) if name not in task.covariates}
    for name, layer in cohort.layers.items():
        omics = layer.omics
        for at, feature in enumerate(omics.features):
            if (column := columns.get(feature.casefold())) and cohort.clinical.is_numeric(column):
                theirs = omics.block(at // omics.rows_per_block)[at % omics.rows_per_block, layer.columns]
                ours = cohort.clinical.numbers(column, cohort.samples)
                both = layer.present & ~np.isnan(ours + theirs)
                if np.isclose(ours, theirs, rtol=1e-3)[both].sum() > 0.9 * both.sum():
                    raise InputError(
                        f"{name} holds the outcome {feature!r} as a feature, which would leak. Remove it from "
                        "that file."
                    )


def read_labels(task: Task, cohort: Cohort) -> Labels:
    if task.type == "survival":
        labels = _survival(task, cohort)
    elif task.target is None:
        labels = Labels(Unlabelled(np.arange(len(cohort.samples))), np.ones(len(cohort.samples), bool))
    elif task.type == "regression":
        values = cohort.clinical.numbers(task.target, cohort.samples)
        labels = Labels(Numbers(np.nan_to_num(values)), ~np.isnan(values))
    else:
        labels = _classes(task, task.target, cohort)
    if unknown := int((~labels.known).sum()):
        labels.notes.append(f"left out {unknown:,} patients without this outcome")
    return labels


def categories(clinical: Clinical, column: str) -> np.ndarray:
    """Text, empty where missing. `2.0` is `2`, and spellings that differ in case take the commonest."""
    values = [re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", value or "") for value in clinical.text(column)]
    commonest = {value.casefold(): value for value, _ in sorted(Counter(values).items(), key=lambda item: item[::-1])}
    return np.array([commonest[value.casefold()] for value in values], str)


def read_covariates(names: list[str], cohort: Cohort, numeric: dict[str, bool] | None = None) -> dict[str, np.ndarray]:
    """Numbers with NaN, or categories. A saved model says which each was."""
    found = {}
    for name in names:
        if numeric[name] if numeric else cohort.clinical.is_numeric(name):
            found[name] = cohort.clinical.numbers(name, cohort.samples)
            continue
        found[name] = np.strings.lower(categories(cohort.clinical, name))
        if not numeric and not 0 < (levels := len(set(found[name]) - {""})) <= MOST_LEVELS:
            raise InputError(f"The covariate {name!r} has {levels:,} categories; it needs from 1 to {MOST_LEVELS}.")
    return found


def _classes(task: Task, column: str, cohort: Cohort) -> Labels:
    clinical, notes = cohort.clinical, []
    if task.threshold is not None:
        values = clinical.numbers(column, cohort.samples)
        notes.append(f"'high' is {column} ≥ {task.threshold:g}, and 'low' the rest")
        return Labels(Classes((values >= task.threshold).astype(int), ["low", "high"]), ~np.isnan(values), notes)
    text = categories(clinical, column)
    names = sorted(set(text.tolist()) - {""}, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(12), name), name))
    for name in task.classes or ():
        if name not in names:
            raise InputError(f"{clinical.place}: the column {column!r} has no class {name!r}. {suggest(name, names)}")
    names = [name for name in names if name in (task.classes or names)]
    if len(names) > MOST_CLASSES or (
        len(names) > 10 and not any(is_text(name) or name.isdigit() for name in names[:10])
    ):
        raise InputError(
            f"{clinical.place}: the column {column!r} has {len(names):,} different values, such as {examples(names)}. "
            f"For numbers, set `threshold` or use `type: regression`. The limit is {MOST_CLASSES} classes."
        )
    number = {name: at for at, name in enumerate(names)}
    return Labels(Classes(np.array([number.get(name, 0) for name in text]), names), np.isin(text, names), notes)


def _survival(task: Task, cohort: Cohort) -> Labels:
    assert task.time and task.event
    clinical = cohort.clinical
    status = categories(clinical, task.event)
    events = _event_values(task, sorted(set(status.tolist()) - {""}), f"{clinical.place}, column {task.event!r}")
    event = np.isin(status, events)
    times = read_times(list(task.time), task.event, status, event, cohort)
    for note in times.left_out:
        cohort.note(note)
    time, known = times.values, ~np.isnan(times.values) & (status != "")
    notes = [
        f"an event is {examples(events) or 'never seen'}; censored is "
        f"{examples(sorted(set(status[known & ~event]))) or 'never seen'}"
    ]
    if known.any():
        least, median, most = np.percentile(time[known], [0, 50, 100])
        notes.append(f"times run from {least:g} to {most:g}, with a median of {median:g}")
    if task.follow_up:
        notes.append(f"censored {int((known & (time > task.follow_up)).sum()):,} patients at {task.follow_up:g}")
        event, time = event & (time <= task.follow_up), np.minimum(time, task.follow_up)
    if event.any() and np.isnan(time).all():
        raise InputError(f"{clinical.place}: no patient has a time in {examples(task.time)}.")
    if not (event & known).any():
        raise InputError(
            f"{clinical.place}: the column {task.event!r} has no events, so there is no survival to model."
        )
    return Labels(Survival(np.nan_to_num(time), event.astype(float)), known, notes)


def _event_values(task: Task, values: list[str], place: str) -> list[str]:
    if task.event_value:
        wanted = {value.casefold() for value in task.event_value}
        for value in wanted - {value.casefold() for value in values}:
            raise InputError(f"{place} never holds the `event_value` {value!r}. {suggest(value, values)}")
        return [value for value in values if value.casefold() in wanted]
    words = {
        value: plain(value[0] if re.match(r"[01]:", value) else value) if value[0] != "-" else "" for value in values
    }
    reversible = re.search(
        "cnsr|cens|alive|living|survived|survivor|free$|^survival$", plain(task.event or "")
    ) and any(len(word) < 4 or word in ("true", "false") for word in words.values())
    if reversible or not set(words.values()) <= EVENT | CENSORED:
        raise InputError(
            f"{place} holds {examples(values, 6)}, which does not plainly say event or censored. "
            "Set `event_value` in the task to the value that means an event."
        )
    return [value for value, word in words.items() if word in EVENT]
