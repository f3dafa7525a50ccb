"""A study, resolved against its data. Whatever is wrong with the input is found here, before training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from omistrata.errors import InputError, examples
from omistrata.methods.method import Aims, Method
from omistrata.methods.references import Baseline, NoOmics
from omistrata.models.matrix import Omics
from omistrata.models.splits import Split
from omistrata.pipelines import labels, validation
from omistrata.pipelines.cohort import Cohort, join
from omistrata.pipelines.copies import group_cohort
from omistrata.pipelines.labels import Labels
from omistrata.pipelines.views import FEWEST_FOR_OMICS, Viewer
from omistrata.storage.annotations import read_lengths
from omistrata.storage.clinical import Clinical
from omistrata.study import Basis, Study, Task


@dataclass(eq=False)
class Entry:
    """One method on one task. Those that the study does not ask for are its references."""

    task: str
    method: Method
    aims: Aims
    labels: Labels
    covariates: dict[str, np.ndarray]
    omics: list[str]
    requested: bool = False

    @property
    def label(self) -> str:
        return self.method.label

    @property
    def saved(self) -> bool:
        """Whether it is also fitted on all patients."""
        return self.requested or self.label in ("baseline", "no omics") or self.aims.type == "clustering"


@dataclass
class Design:
    cohort: Cohort
    viewers: dict[str, Viewer]
    entries: list[Entry]
    groups: np.ndarray
    splits: list[Split] = field(default_factory=list)  # without the final fit
    basis: Basis = field(default_factory=Basis)
    seed: int = 0
    patients: np.ndarray | None = None  # who each sample is from, where a group may hold several

    @property
    def final(self) -> Split:
        return Split("final", 0, np.arange(len(self.groups)), np.empty(0, int))

    def of_task(self, task: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.task == task]


def clinical_columns(study: Study) -> list[str]:
    scheme = study.validation
    named = [validation.scheme_column(scheme), scheme.group_column, scheme.batch_column]
    return [*filter(None, named), *(name for task in study.tasks.values() for name in labels.columns_of(task))]


def check_clinical(study: Study, clinical: Clinical | None) -> None:
    """What can be checked before any omics is read."""
    if clinical is None and (named := clinical_columns(study)):
        raise InputError(f"The study names the column {examples(named)}, and has no `clinical` table.")
    if clinical is not None:
        for name in clinical_columns(study):
            clinical.text(name)
        for task in study.tasks.values():
            labels.check_columns(task, clinical)


def resolve(study: Study, omics: Mapping[str, Omics], clinical: Clinical | None) -> Design:
    scheme, id_column = study.validation, study.clinical.id_column if study.clinical else None
    cohort = join(omics, clinical, study.samples, id_column, clinical_columns(study))
    if column := validation.scheme_column(scheme):
        cohort = _keep(cohort, labels.categories(cohort.clinical, column) != "", f"no value of {column!r}")
    known = [labels.read_labels(task, cohort).known for task in study.tasks.values()]
    grouped = group_cohort(_keep(cohort, np.any(known, axis=0), "no outcome in any task"), scheme)
    cohort, groups = grouped.cohort, grouped.groups
    tasks = {name: labels.read_labels(task, cohort) for name, task in study.tasks.items()}
    for task in study.tasks.values():
        labels.check_not_measured(task, cohort)
    splits = validation.make_splits(cohort, tasks, groups, scheme, study.seed)
    folds = len(splits) // scheme.repeats
    for name, found in tasks.items():
        validation.check_learnable(name, found, splits, groups, 2 if scheme.site_column else max(folds, 2))
    viewers = {}
    for name, entry in study.omics.items():
        lengths = (
            read_lengths(entry.lengths, cohort.layers[name].omics.features, cohort.layers[name].notes)
            if entry.lengths
            else None
        )
        viewers[name] = Viewer(
            name, cohort.layers[name], "tpm" if entry.lengths else entry.transform, entry.scaling, lengths
        )
    entries = [
        entry for name, task in study.tasks.items() for entry in _entries(name, task, tasks[name], cohort, study)
    ]
    design = Design(cohort, viewers, entries, groups, splits, study.basis, study.seed, grouped.patients)
    check_omics(design)
    return design


def check_omics(design: Design) -> None:
    for name, viewer in design.viewers.items():
        if (count := int(viewer.layer.present.sum())) < FEWEST_FOR_OMICS:
            raise InputError(
                f"{name} has only {count} of the study's patients, and needs {FEWEST_FOR_OMICS}. Check its ids "
                f"({examples(viewer.layer.omics.samples)}), or take it out of the study."
            )
        viewer.check()
    for entry in design.entries:
        for split in design.splits if entry.omics else ():
            if not any(design.viewers[name].usable(split) for name in entry.omics):
                raise InputError(
                    f"{entry.label!r} of task {entry.task!r} cannot be trained: outside fold {split.fold}, fewer than "
                    f"{FEWEST_FOR_OMICS} patients have {examples(entry.omics)}."
                )


def aims_of(task: Task) -> Aims:
    return Aims(task.type, task.groups, task.coverage, tuple(task.times), task.calls)


def _keep(cohort: Cohort, wanted: np.ndarray, reason: str) -> Cohort:
    if not wanted.any():
        raise InputError(f"{cohort.clinical.place}: every patient who has omics has {reason}.")
    if not wanted.all():
        cohort.notes.append(f"left out {int((~wanted).sum()):,} patients: {reason}")
    return cohort.take(np.flatnonzero(wanted))


def _entries(name: str, task: Task, found: Labels, cohort: Cohort, study: Study) -> list[Entry]:
    covariates, every = labels.read_covariates(task.covariates, cohort), list(study.omics)

    def entry(method: Method, omics: list[str], requested: bool = False, **instead: np.ndarray) -> Entry:
        return Entry(name, method.for_task(task.type), aims_of(task), found, instead or covariates, omics, requested)

    entries = [entry(method, [one for one in every if one in (method.omics or every)], True) for method in task.methods]
    if task.omics_alone:
        entries += [
            entry(whole.method.model_copy(update={"name": f"{whole.label}: {one} alone"}), [one])
            for whole in entries
            for one in (whole.omics if len(whole.omics) > 1 else ())
        ]
    if task.type == "clustering":
        return entries
    entries += [entry(Baseline(), every), entry(NoOmics(), [])]
    if study.validation.batch_column:
        entries.append(
            entry(NoOmics(name="batch"), [], batch=labels.categories(cohort.clinical, study.validation.batch_column))
        )
    patterns = np.array([layer.present for layer in cohort.layers.values()]).T
    if not patterns[found.known].all():
        entries.append(
            entry(
                NoOmics(name="missing omics"),
                [],
                pattern=np.unique(patterns, axis=0, return_inverse=True)[1].astype(str),
            )
        )
    return entries
