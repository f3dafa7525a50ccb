"""A study, resolved against its data. Whatever is wrong with the input is found here, before training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from omistrata.cohort import labels
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.covariates import read_covariates
from omistrata.cohort.join import join
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples
from omistrata.evaluation import schemes
from omistrata.evaluation.grouping import group_cohort
from omistrata.evaluation.splits import Split
from omistrata.evaluation.task_results import ScoredCohort
from omistrata.methods.method import Method
from omistrata.methods.references import Baseline, NoOmics
from omistrata.pipelines.training.views import FEWEST_FOR_OMICS, ViewFactory
from omistrata.readers.annotations import read_lengths
from omistrata.storage.matrix import OmicsMatrix
from omistrata.study.schema import Basis, Study
from omistrata.study.task import Task
from omistrata.tasks.task_type import TaskParams


@dataclass(eq=False)
class ModelSpec:
    """One method on one task. Those that the study does not ask for are its references."""

    task: str
    method: Method
    params: TaskParams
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
        return self.requested or self.label in ("baseline", "no omics") or not self.params.type.supervised


@dataclass
class Experiment:
    cohort: Cohort
    view_factories: dict[str, ViewFactory]
    specs: list[ModelSpec]
    groups: np.ndarray
    splits: list[Split] = field(default_factory=list)  # without the final fit
    basis: Basis = field(default_factory=Basis)
    seed: int = 0
    patients: np.ndarray | None = None  # who each sample is from, where a group may hold several

    @property
    def final(self) -> Split:
        return Split("final", 0, np.arange(len(self.groups)), np.empty(0, int))

    def scored_cohort(self, spec: ModelSpec) -> ScoredCohort:
        """The patients and outcomes on which `spec` is scored."""
        return ScoredCohort(spec.params.type, self.cohort.samples, spec.labels, spec.covariates, self.groups, self.seed)

    def of_task(self, task: str) -> list[ModelSpec]:
        return [spec for spec in self.specs if spec.task == task]


def clinical_columns(study: Study) -> list[str]:
    scheme = study.validation
    named = [schemes.scheme_column(scheme), scheme.group_column, scheme.batch_column]
    return [
        *filter(None, named),
        *(name for task in study.tasks.values() for name in (*task.outcome_columns, *task.covariates)),
    ]


def check_clinical(study: Study, clinical: ClinicalTable | None) -> None:
    """What can be checked before any omics is read."""
    if clinical is None and (named := clinical_columns(study)):
        raise InputError(f"The study names the column {examples(named)}, and has no `clinical` table.")
    if clinical is not None:
        for name in clinical_columns(study):
            clinical.text(name)
        for task in study.tasks.values():
            labels.check_distinct([*task.outcome_columns, *task.covariates], clinical)
            task.task_type.check_clinical(task, clinical)


def resolve(study: Study, omics: Mapping[str, OmicsMatrix], clinical: ClinicalTable | None) -> Experiment:
    scheme, id_column = study.validation, study.clinical.id_column if study.clinical else None
    cohort = join(omics, clinical, study.samples, id_column, clinical_columns(study))
    if column := schemes.scheme_column(scheme):
        cohort = _keep(cohort, cohort.clinical.categories(column) != "", f"no value of {column!r}")
    read = [task.task_type.read_labels(task, cohort) for task in study.tasks.values()]
    cohort, known = cohort.noting([note for one in read for note in one.left_out]), [one.known for one in read]
    grouped = group_cohort(_keep(cohort, np.any(known, axis=0), "no outcome in any task"), scheme)
    cohort, groups = grouped.cohort, grouped.groups
    tasks = {name: task.task_type.read_labels(task, cohort) for name, task in study.tasks.items()}
    for task in study.tasks.values():
        labels.check_not_measured(task.outcome_columns, cohort)
    splits = schemes.make_splits(cohort, tasks, groups, scheme, study.seed)
    folds = len(splits) // scheme.repeats
    for name, found in tasks.items():
        schemes.check_learnable(
            name, study.tasks[name].task_type, found, splits, groups, 2 if scheme.site_column else max(folds, 2)
        )
    view_factories = {}
    for name, entry in study.omics.items():
        lengths = (
            read_lengths(entry.lengths, cohort.modalities[name].omics.features, cohort.modalities[name].notes)
            if entry.lengths
            else None
        )
        view_factories[name] = ViewFactory(
            name, cohort.modalities[name], "tpm" if entry.lengths else entry.transform, entry.scaling, lengths
        )
    specs = [spec for name, task in study.tasks.items() for spec in _specs(name, task, tasks[name], cohort, study)]
    experiment = Experiment(cohort, view_factories, specs, groups, splits, study.basis, study.seed, grouped.patients)
    check_omics(experiment)
    return experiment


def check_omics(experiment: Experiment) -> None:
    for name, view_factory in experiment.view_factories.items():
        if (count := int(view_factory.modality.present.sum())) < FEWEST_FOR_OMICS:
            raise InputError(
                f"{name} has only {count} of the study's patients, and needs {FEWEST_FOR_OMICS}. Check its ids "
                f"({examples(view_factory.modality.omics.samples)}), or take it out of the study."
            )
        view_factory.check()
    if all(view_factory.all_zero for view_factory in experiment.view_factories.values()):
        raise InputError("The omics hold nothing but zeros. Values below 1e-38 read as zero: use a larger unit.")
    for spec in experiment.specs:
        for split in experiment.splits if spec.omics else ():
            if not any(experiment.view_factories[name].usable(split) for name in spec.omics):
                raise InputError(
                    f"{spec.label!r} of task {spec.task!r} cannot be trained: outside fold {split.fold}, fewer than "
                    f"{FEWEST_FOR_OMICS} patients have {examples(spec.omics)}."
                )


def _keep(cohort: Cohort, wanted: np.ndarray, reason: str) -> Cohort:
    if not wanted.any():
        raise InputError(f"{cohort.clinical.place}: every patient who has omics has {reason}.")
    if not wanted.all():
        cohort.notes.append(f"left out {int((~wanted).sum()):,} patients: {reason}")
    return cohort.take(np.flatnonzero(wanted))


def requested_spec(
    name: str, task: Task, method: Method, labels: Labels, covariates: dict[str, np.ndarray], all_omics: list[str]
) -> ModelSpec:
    """A method that the task `name` lists, on those of `all_omics` that it uses."""
    omics = [omics for omics in all_omics if omics in (method.omics or all_omics)]
    return ModelSpec(name, method.for_task(task.task_type), task.params, labels, covariates, omics, requested=True)


def _specs(name: str, task: Task, found: Labels, cohort: Cohort, study: Study) -> list[ModelSpec]:
    covariates, every = read_covariates(task.covariates, cohort), list(study.omics)

    def spec(method: Method, omics: list[str], requested: bool = False, **instead: np.ndarray) -> ModelSpec:
        return ModelSpec(
            name, method.for_task(task.task_type), task.params, found, instead or covariates, omics, requested
        )

    specs = [requested_spec(name, task, method, found, covariates, every) for method in task.methods]
    if task.omics_alone:
        specs += [
            spec(whole.method.model_copy(update={"name": f"{whole.label}: {one} alone"}), [one])
            for whole in specs
            for one in (whole.omics if len(whole.omics) > 1 else ())
        ]
    if not task.task_type.supervised:
        return specs
    specs += [spec(Baseline(), every), spec(NoOmics(), [])]
    if study.validation.batch_column:
        specs.append(spec(NoOmics(name="batch"), [], batch=cohort.clinical.categories(study.validation.batch_column)))
    patterns = np.array([modality.present for modality in cohort.modalities.values()]).T
    if not patterns[found.known].all():
        specs.append(
            spec(
                NoOmics(name="missing omics"),
                [],
                pattern=np.unique(patterns, axis=0, return_inverse=True)[1].astype(str),
            )
        )
    return specs
