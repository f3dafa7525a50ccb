"""Fit each method on all its training patients: after its search, or after its learners' fits in the inner folds."""

from dataclasses import dataclass, replace
from itertools import chain
from operator import getitem
from typing import Any

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.methods.method import Method, Prepared
from omistrata.models.fusion.late_fusion import InnerFit, InnerFits, fit_learners
from omistrata.models.outcome import Outcome
from omistrata.models.predictor import Model
from omistrata.models.stratum_levels import level_strata
from omistrata.models.training_set import PatientData, TrainingSet
from omistrata.pipelines.training.encoders.search import search_candidates
from omistrata.pipelines.training.folds import FoldFit
from omistrata.preprocessing.feature_selection import Ranking
from omistrata.tasks.task_type import TaskParams

ONE_JOB_EACH_FROM = 2000  # training patients; with fewer, a learner is too quick to be a job of its own

TableRows = dict[str, list[dict[str, Any]]]  # by the table's name


@dataclass(frozen=True)
class FittedModel:
    """A model of one split, and the rows that its fit adds to each of the run's tables, by name."""

    model: Deferred[Model]
    tables: Deferred[TableRows]


FittedModels = dict[FoldFit, FittedModel]


def fit_model(fold_fit: FoldFit) -> FittedModel:
    """Fit a method, and what turns its scores into the task's output columns."""
    spec = fold_fit.spec
    prepared: Deferred[Prepared] | None = None
    training_set: TrainingSet | Deferred[TrainingSet] = fold_fit.training_set
    if fold_fit.encoders:  # the codes stand for the omics
        prepared = search_candidates(fold_fit, fold_fit.encoders)
    else:
        training_set = Call(_with_omics, training_set, fold_fit.patients(fold_fit.rows), fold_fit.rankings)
        if fold_fit.learner_configs:
            training_set = Job("fit", f"the training set of {fold_fit}", training_set)
            prepared = _fit_in_inner_folds(fold_fit, training_set)
    outcome = spec.labels.outcome.take(fold_fit.rows)
    stratified = None if outcome.stratum_names is None else fold_fit.patients(fold_fit.rows)
    call = Call(_fit, spec.method.anonymous(), training_set, spec.params, prepared, outcome, stratified)
    fit = Job("fit", str(fold_fit), call, stored=True)
    model: Deferred[Model] = Call(getitem, fit, "model")
    return FittedModel(model, Call(_tables, fit, fold_fit.tables(model)))


def _fit_in_inner_folds(fold_fit: FoldFit, training_set: Job[TrainingSet]) -> Deferred[InnerFits]:
    configs = fold_fit.learner_configs
    groups = [[config] for config in configs] if len(fold_fit.rows) >= ONE_JOB_EACH_FROM else [configs]
    by_fold = []
    for fold in range(len(fold_fit.training_set.folds())):
        calls = [Call(fit_learners, training_set, fold_fit.offsets, fold, group) for group in groups]
        by_fold.append(Call(_joined, [Job("fit", f"{fold_fit}, inner fold {fold + 1}", call) for call in calls]))
    return Call(InnerFits, fold_fit.offsets, by_fold)


def _joined(groups: list[list[InnerFit]]) -> list[InnerFit]:
    return list(chain(*groups))


def _with_omics(training_set: TrainingSet, patients: PatientData, rankings: dict[str, list[Ranking]]) -> TrainingSet:
    return replace(training_set, patients=patients, rankings_by_omics=rankings)


def _fit(
    method: Method,
    training_set: TrainingSet,
    params: TaskParams,
    prepared: Prepared,
    outcome: Outcome,
    stratified: PatientData | None,
) -> dict[str, Any]:
    """`outcome` is in its own units, whereas the training set's is standardised.

    `stratified` holds the training patients, if they have strata.
    """
    fit = method.fit(training_set, params, prepared)
    if stratified:
        fit = level_strata(fit, training_set, stratified)
    return {"model": Model(fit.predictor, params.type.fit_outputs(fit, outcome, params)), "tables": fit.tables}


def _tables(fit: dict[str, Any], others: TableRows) -> TableRows:
    return fit["tables"] | others
