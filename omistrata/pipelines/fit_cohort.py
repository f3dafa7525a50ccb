"""Fit one method on all the patients of a cohort in memory. It runs the stages of `run`, without validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.actors.graph import Call
from omistrata.actors.local import LocalEngine
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.gene_ids import Aliases
from omistrata.cohort.labels import Labels
from omistrata.evaluation.grouping import group_copies
from omistrata.evaluation.schemes import check_learnable
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.cohorts.batches import Batches
from omistrata.pipelines.cohorts.matrices import StudyOmics
from omistrata.pipelines.cohorts.nuisances import with_nuisances
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import Experiment, check_omics, task_specs, view_factories_of
from omistrata.pipelines.outputs import model_header
from omistrata.pipelines.training.explain import explain_on_training
from omistrata.pipelines.training.export import export
from omistrata.pipelines.training.rounds import fit_round
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.study.schema import Study
from omistrata.threads import one_core_each


@dataclass(frozen=True)
class ModelParts:
    """A model that stands alone, as the arguments of `saved_model_files`.

    Attributes
    ----------
    header : dict
    omics_references : dict of str to OmicsReference
        Each omics' features, normalisation and distribution among the training patients.
    models : dict of str to Model
        The method, and then the references that `evaluate` compares it with.
    aliases : dict of str to Aliases
    """

    header: dict[str, Any]
    omics_references: dict[str, OmicsReference]
    models: dict[str, Model]
    aliases: dict[str, Aliases]


@dataclass(frozen=True)
class CohortFit:
    """A fitted model, and what it made of its training patients.

    Attributes
    ----------
    parts : ModelParts
    importances : ImportanceAccumulator or None
        None without the study's `explain`.
    clusters : ndarray of str, of shape (n_patients,), or None
        Of a clustering. Empty for a patient without omics.
    """

    parts: ModelParts
    importances: ImportanceAccumulator | None
    clusters: np.ndarray | None


def fit_cohort(
    study: Study, cohort: Cohort, omics: Mapping[str, StudyOmics], labels: Labels, groups: np.ndarray | None = None
) -> CohortFit:
    """Fit a study's one method on every patient, in this process and without a cache.

    Parameters
    ----------
    study : Study
        With one task. Neither its omics' paths nor its outcome's columns are read.
    cohort : Cohort
    omics : mapping of str to StudyOmics
        Those of the cohort.
    labels : Labels
        The outcome of each of the cohort's patients.
    groups : array-like of shape (n_patients,), optional
        Samples with the same value stay together in the inner folds, as do copies of a sample. By default, their ids.

    Returns
    -------
    CohortFit

    Raises
    ------
    InputError
        If the outcome cannot be learned from these patients, or an omics cannot be used.
    """
    ((name, task),) = study.tasks.items()
    view_factories = view_factories_of(study, cohort, omics)
    labels = with_nuisances(labels, cohort, view_factories, study.validation.batch_column, study.align == "none")
    specs = [spec for spec in task_specs(name, labels, cohort, study) if spec.saved]
    group_numbers = np.unique(cohort.samples if groups is None else groups, return_inverse=True)[1]
    experiment = Experiment(
        cohort=cohort,
        view_factories=view_factories,
        specs=specs,
        groups=group_copies(cohort, group_numbers),
        seed=study.seed,
        batches=Batches.of(study, cohort, {name: labels}),
    )
    check_learnable(name, task.task_type, labels, [experiment.final], experiment.groups, 1)
    check_omics(experiment)
    runner = Runner(LocalEngine())
    with one_core_each():
        fitted = fit_round(experiment, specs, [experiment.final], runner)
        exported = export(fitted)
        fold_fit, fit = next(iter(fitted.items()))
        parts = Call(
            ModelParts,
            model_header(name, study, cohort, specs, exported),
            exported.references_for(specs),
            {spec.label: exported.models[spec] for spec in specs},
            {name: one.aliases for name, one in omics.items() if one.aliases},
        )
        importances = explain_on_training(fold_fit, fit.model) if study.explain else None
        clusters = None if task.task_type.supervised else Call(_clusters, fit.model, fold_fit.patients(fold_fit.rows))
        return runner.compute(Call(CohortFit, parts, importances, clusters))


def _clusters(model: Model, patients: PatientData) -> np.ndarray:
    inputs = patients.inputs(model)
    return np.where(inputs.has_omics, model.columns(inputs)["cluster"], "")
