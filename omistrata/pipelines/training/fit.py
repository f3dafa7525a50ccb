"""Fit each method on all its training patients, with the best settings that its search found."""

from dataclasses import dataclass, replace
from typing import Any

from omistrata.actors.engine import Job
from omistrata.methods.method import Method, SearchResult
from omistrata.models.predictor import MethodFit, Model
from omistrata.models.training_set import TrainingSet
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.folds import FoldFit
from omistrata.tasks.task_type import TaskParams


@dataclass(frozen=True)
class FittedModel:
    """A model of one split, and the rows that its fit adds to each of the run's tables, by name."""

    model: Model
    tables: dict[str, list[dict[str, Any]]]


def fit_models(
    fold_fits: list[FoldFit], searches: dict[FoldFit, SearchResult], runner: Runner
) -> dict[FoldFit, FittedModel]:
    """Fit each method, and what turns its scores into the task's output columns."""
    jobs = {fold_fit: _fit_job(fold_fit, searches.get(fold_fit)) for fold_fit in fold_fits}
    fitted = {}
    for fold_fit, fit in runner.jobs("fit", jobs).items():
        spec = fold_fit.spec
        outputs = spec.params.type.fit_outputs(fit, spec.labels.outcome.take(fold_fit.rows), spec.params)
        curves = {"curves": fold_fit.encoders.curves} if fold_fit.encoders else {}
        fitted[fold_fit] = FittedModel(Model(fit.predictor, outputs), fit.tables | curves)
    return fitted


def anonymous(method: Method) -> Method:
    """The method without what cannot change its result, so that renaming it costs nothing."""
    return method.model_copy(update={"name": None, "omics": None})


def _fit_job(fold_fit: FoldFit, search: SearchResult | None) -> Job:
    training_set = fold_fit.training_set
    if search is None:  # otherwise the codes stand for the omics
        training_set = replace(training_set, patients=fold_fit.patients(fold_fit.rows))
    return Job(str(fold_fit), _fit, (anonymous(fold_fit.spec.method), training_set, fold_fit.spec.params, search))


def _fit(method: Method, training_set: TrainingSet, params: TaskParams, search: SearchResult | None) -> MethodFit:
    return method.fit(training_set, params, search)
