"""A study, matched with its data. Whatever is wrong with the input is found here, before training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.covariates import read_covariates
from omistrata.cohort.labels import Labels, check_not_measured
from omistrata.errors import InputError, examples
from omistrata.evaluation import schemes
from omistrata.evaluation.grouping import group_cohort
from omistrata.evaluation.splits import Split
from omistrata.evaluation.task_results import ScoredCohort
from omistrata.methods.method import Method
from omistrata.methods.references import Baseline, NoOmics
from omistrata.pipelines.cohorts.batches import Batches
from omistrata.pipelines.cohorts.clinical import check_time_units, pooled_table
from omistrata.pipelines.cohorts.matrices import StudyOmics
from omistrata.pipelines.cohorts.nuisances import with_nuisances
from omistrata.pipelines.cohorts.patients import Tables
from omistrata.pipelines.cohorts.study_data import StudyData
from omistrata.pipelines.describing.clinical import check_annotations
from omistrata.pipelines.training.views import FEWEST_TRAINING_PATIENTS, ViewFactory
from omistrata.study.cohorts import COHORT_COLUMN
from omistrata.study.compute import Basis
from omistrata.study.schema import Study
from omistrata.study.task import Task
from omistrata.tasks.task_type import TaskParams

LEADING_BASIS = Basis(exact_up_to=1500, rank=192)


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """One method on one task.

    Attributes
    ----------
    task : str
    method : Method
    params : TaskParams
    labels : Labels
    covariates : dict of str to ndarray of shape (n_patients,)
    omics : list of str
        Those that it reads.
    requested : bool
        Whether the study lists it. The others are the references that those are compared with.
    """

    task: str
    method: Method
    params: TaskParams
    labels: Labels
    covariates: dict[str, np.ndarray]
    omics: list[str]
    requested: bool = False

    @property
    def label(self) -> str:
        """Its name in the results."""
        return self.method.label

    @property
    def saved(self) -> bool:
        """Whether it is also fitted on all patients."""
        return self.requested or self.label in ("baseline", "no omics") or not self.params.type.supervised

    @property
    def embedded(self) -> np.ndarray:
        """The patients in its `embeddings`: all, except that a clustering places only those whom it is about."""
        return np.flatnonzero(self.labels.known | self.params.type.supervised)

    def covariates_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The covariates of some patients, in the order of `rows`."""
        return {name: values[rows] for name, values in self.covariates.items()}


@dataclass(frozen=True)
class Experiment:
    """The patients, the models to fit, and the splits to validate them on.

    Attributes
    ----------
    cohort : Cohort
    view_factories : dict of str to ViewFactory
        By omics.
    specs : list of ModelSpec
    groups : ndarray of int, of shape (n_samples,)
        Samples with the same value are never split.
    splits : list of Split
        Without the final fit.
    basis : Basis
    seed : int
    patients : ndarray of int, of shape (n_samples,), optional
        Who each sample is from, where a group may hold several patients.
    batches : Batches, optional
        Those to correct for.
    cohorts : ndarray of str, of shape (n_samples,), optional
        Each sample's cohort, where several are pooled.
    """

    cohort: Cohort
    view_factories: dict[str, ViewFactory]
    specs: list[ModelSpec]
    groups: np.ndarray
    splits: list[Split] = field(default_factory=list)
    basis: Basis = field(default_factory=Basis)
    seed: int = 0
    patients: np.ndarray | None = None
    batches: Batches | None = None
    cohorts: np.ndarray | None = None

    @property
    def final(self) -> Split:
        """The split that trains on everyone."""
        return Split("final", 0, np.arange(len(self.groups)), np.empty(0, int))

    def scored_cohort(self, spec: ModelSpec) -> ScoredCohort:
        """The patients and outcomes on which `spec` is scored."""
        subgroups = {} if self.cohorts is None else {COHORT_COLUMN: self.cohorts}
        return ScoredCohort(
            spec.params.type, self.cohort.samples, spec.labels, spec.covariates, self.groups, self.seed, subgroups
        )

    def of_task(self, task: str) -> list[ModelSpec]:
        """A task's models, the requested ones first."""
        return [spec for spec in self.specs if spec.task == task]


def build_experiment(study: Study, data: StudyData, copies: dict[str, np.ndarray] | None = None) -> Experiment:
    """Read the outcomes of a study's training patients, split them, and list the models to fit.

    Parameters
    ----------
    study : Study
    data : StudyData
    copies : dict of str to ndarray, optional
        What `find_copies` gives for the `eligible_patients` who have each omics. By default, it is called here.

    Returns
    -------
    Experiment

    Raises
    ------
    InputError
        If the data cannot support the study.
    """
    grouped = group_cohort(eligible_patients(study, data), study.validation, copies)
    cohort = grouped.cohort
    labels = {name: task.read_labels(cohort) for name, task in study.tasks.items()}
    if outcome_columns := [column for task in study.tasks.values() for column in task.outcome_columns]:
        check_not_measured(outcome_columns, cohort)
    for name, task in study.tasks.items():
        check_annotations(task, cohort, labels[name].known)
    splits = _checked_splits(study, cohort, labels, grouped.groups)
    view_factories = view_factories_of(study, cohort, data.omics)
    batch = study.validation.batch_column, study.align == "none"
    labels = {name: with_nuisances(of_task, cohort, view_factories, *batch) for name, of_task in labels.items()}
    experiment = Experiment(
        cohort=cohort,
        view_factories=view_factories,
        specs=[spec for name in study.tasks for spec in task_specs(name, labels[name], cohort, study)],
        groups=grouped.groups,
        splits=splits,
        basis=_basis(study),
        seed=study.seed,
        patients=grouped.patients,
        batches=Batches.of(study, cohort, labels),
        cohorts=cohort.clinical.categories(COHORT_COLUMN) if len(study.training_cohorts) > 1 else None,
    )
    check_omics(experiment)
    return experiment


def view_factories_of(study: Study, cohort: Cohort, omics: Mapping[str, StudyOmics]) -> dict[str, ViewFactory]:
    """How each omics is to be normalised and scaled."""
    return {
        name: ViewFactory(name, cohort.modalities[name], one.transform, study.omics_entries[name].scaling, one.lengths)
        for name, one in omics.items()
    }


def _requested_spec(
    name: str, task: Task, method: Method, labels: Labels, covariates: dict[str, np.ndarray], all_omics: list[str]
) -> ModelSpec:
    """A method that the task `name` lists, on those of `all_omics` that it uses."""
    omics = [omics for omics in all_omics if omics in (method.omics or all_omics)]
    return ModelSpec(name, method.for_task(task.task_type), task.params, labels, covariates, omics, requested=True)


def check_clinical(study: Study, tables: Tables) -> None:
    """Refuse what is wrong with the clinical columns, as far as that shows before any omics is read."""
    columns = [name for name in study.clinical_columns if not (study.cohorts and name == COHORT_COLUMN)]
    training = {name: table for name in study.training_cohorts if (table := tables[name])}
    if not training:
        if columns:
            raise InputError(f"The study names the column {examples(columns)}, and has no `clinical` table.")
        return
    clinical = pooled_table(training) if study.cohorts else training[""]
    if study.cohorts:
        check_time_units(study, training)
    for name in columns:
        clinical.text(name)  # raises if there is no such column
    for task in study.tasks.values():
        task.check_clinical(clinical)


def check_omics(experiment: Experiment) -> None:
    """Refuse omics that have too few patients or no usable values, and a model that some split leaves without any."""
    for name, view_factory in experiment.view_factories.items():
        if (count := int(view_factory.modality.present.sum())) < FEWEST_TRAINING_PATIENTS:
            raise InputError(
                f"{name} has only {count} of the study's patients, and needs {FEWEST_TRAINING_PATIENTS}. Check its ids "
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
                    f"{FEWEST_TRAINING_PATIENTS} patients have {examples(spec.omics)}."
                )


def eligible_patients(study: Study, data: StudyData) -> Cohort:
    """The training patients who can be given a fold, and who have the outcome of some task."""
    cohort = data.training
    if column := schemes.scheme_column(study.validation):
        cohort = _keep(cohort, cohort.clinical.categories(column) != "", f"no value of {column!r}")
    by_task = [task.read_labels(cohort) for task in study.tasks.values()]
    cohort = cohort.noting([note for labels in by_task for note in labels.left_out])
    outside = " whose `where` they meet" if any(task.where for task in study.tasks.values()) else ""
    return _keep(cohort, np.any([labels.known for labels in by_task], axis=0), f"no outcome in any task{outside}")


def _keep(cohort: Cohort, wanted: np.ndarray, reason: str) -> Cohort:
    if not wanted.any():
        raise InputError(f"{cohort.clinical.place}: every patient who has omics has {reason}.")
    if not wanted.all():
        cohort = cohort.noting([f"left out {int((~wanted).sum()):,} patients: {reason}"])
    return cohort.take(np.flatnonzero(wanted))


def _checked_splits(study: Study, cohort: Cohort, labels: dict[str, Labels], groups: np.ndarray) -> list[Split]:
    scheme = study.validation
    splits = schemes.make_splits(cohort, labels, groups, scheme, study.seed)
    n_folds = 2 if scheme.site_column else max(len(splits) // scheme.repeats, 2)
    for name, task in study.tasks.items():
        schemes.check_learnable(name, task.task_type, labels[name], splits, groups, n_folds)
    return splits


def _basis(study: Study) -> Basis:
    """Clustering by `auto` reads only leading components, so a study of nothing else spares the exact PCA sooner."""
    tasks = study.tasks.values()
    reads_all = any(task.task_type.supervised or any(one.method != "auto" for one in task.methods) for task in tasks)
    return study.basis if reads_all or study.basis != Basis() else LEADING_BASIS


def task_specs(name: str, labels: Labels, cohort: Cohort, study: Study) -> list[ModelSpec]:
    """The requested methods, each on one omics alone if the task says so, and the references."""
    task = study.tasks[name]
    covariates = read_covariates(task.covariates, cohort)
    all_omics = list(study.omics_entries)
    requested = [_requested_spec(name, task, method, labels, covariates, all_omics) for method in task.methods]

    def reference(method: Method, omics: list[str], covariates: dict[str, np.ndarray] = covariates) -> ModelSpec:
        return ModelSpec(name, method.for_task(task.task_type), task.params, labels, covariates, omics)

    references = []
    for spec in requested:
        if task.omics_alone and len(spec.omics) > 1:
            for omics in spec.omics:
                references.append(
                    reference(spec.method.model_copy(update={"name": f"{spec.label}: {omics} alone"}), [omics])
                )
    if not task.task_type.supervised:
        return requested + references
    references += [reference(Baseline(), all_omics), reference(NoOmics(), [])]
    if column := study.validation.batch_column:
        references.append(reference(NoOmics(name="batch"), [], {"batch": cohort.clinical.categories(column)}))
    elif len(study.training_cohorts) > 1 and schemes.scheme_column(study.validation) != COHORT_COLUMN:
        references.append(reference(NoOmics(name="batch"), [], {"batch": cohort.clinical.categories(COHORT_COLUMN)}))
    present = np.array([modality.present for modality in cohort.modalities.values()]).T
    if not present[labels.known].all():
        pattern = np.unique(present, axis=0, return_inverse=True)[1].astype(str)
        references.append(reference(NoOmics(name="missing omics"), [], {"pattern": pattern}))
    return requested + references
