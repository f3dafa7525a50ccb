"""Fit one method on all the patients of a cohort in memory. It runs the stages of `run`, without validation."""

from dataclasses import dataclass

import numpy as np

from omistrata.actors.graph import Call
from omistrata.actors.local import LocalEngine
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.evaluation.grouping import group_copies
from omistrata.evaluation.schemes import check_learnable
from omistrata.models.predictor import Model
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import Experiment, check_omics, requested_spec
from omistrata.pipelines.training.export import export
from omistrata.pipelines.training.rounds import fit_round
from omistrata.pipelines.training.views import ViewFactory
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.study.task import Task
from omistrata.threads import one_core_each


@dataclass(frozen=True)
class CohortFit:
    """A model that stands alone, with what is needed to prepare new patients for it.

    Attributes
    ----------
    model : Model
    omics_references : dict of str to OmicsReference
        Each omics' features, normalisation and distribution among the training patients.
    omics : list of str
        The omics that the method uses, in the cohort's order. A panel's are known by their `assay_name`.
    """

    model: Model
    omics_references: dict[str, OmicsReference]
    omics: list[str]


def fit_cohort(
    cohort: Cohort,
    task: Task,
    labels: Labels,
    covariates: dict[str, np.ndarray],
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> CohortFit:
    """Fit a task's first method on every patient, in this process and without a cache.

    Parameters
    ----------
    cohort : Cohort
    task : Task
        Its type, settings and first method are used. The columns that it names are not read.
    labels : Labels
        The outcome of each of the cohort's patients.
    covariates : dict of str to ndarray of shape (n_patients,)
        As `read_covariates` gives them.
    groups : array-like of shape (n_patients,), optional
        Samples with the same value stay together in the inner folds, as do copies of a sample. By default, their ids.
    seed : int

    Returns
    -------
    CohortFit

    Raises
    ------
    InputError
        If the outcome cannot be learned from these patients, or an omics cannot be used.
    """
    spec = requested_spec("fit", task, task.methods[0], labels, covariates, list(cohort.modalities))
    view_factories = {name: ViewFactory(name, cohort.modalities[name]) for name in spec.omics}
    group_numbers = np.unique(cohort.samples if groups is None else groups, return_inverse=True)[1]
    experiment = Experiment(cohort, view_factories, [spec], group_copies(cohort, group_numbers), seed=seed)
    check_learnable(spec.task, task.task_type, labels, [experiment.final], experiment.groups, 1)
    check_omics(experiment)
    runner = Runner(LocalEngine())
    with one_core_each():
        exported = export(fit_round(experiment, [spec], [experiment.final], runner))
        references = exported.assay_references.get(spec, exported.omics_references)
        return runner.compute(Call(CohortFit, exported.models[spec], references, exported.omics_of(spec)))
