"""Search each method's settings on its inner folds, and fit the best on all its training patients."""

from dataclasses import dataclass, replace
from typing import Any

from omistrata.actors.engine import Job
from omistrata.methods.method import Method, SearchResult
from omistrata.models.fusion.late_fusion import covariate_scores_by_fold
from omistrata.models.heads.search import EncodedTrainingSet, Trial
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.predictor import MethodFit, Model
from omistrata.models.training_set import TrainingSet
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.folds import FoldFit
from omistrata.tasks.task_type import TaskParams
from omistrata.threads import cores, in_order


@dataclass(frozen=True)
class FittedModel:
    """A model of one split, and the rows that its fit adds to each of the run's tables, by name."""

    model: Model
    tables: dict[str, list[dict[str, Any]]]


def search_candidates(fold_fits: list[FoldFit], runner: Runner) -> dict[FoldFit, SearchResult]:
    """Score the candidate settings of each method that has encoders, on its inner folds."""
    encoders = {fold_fit: fold_fit.encoders.model for fold_fit in fold_fits if fold_fit.encoders}
    encoded = dict(zip(encoders, in_order(lambda item: _encode_training_set(*item), encoders.items(), cores())))
    jobs = {}
    for fold_fit, training_set in encoded.items():
        method = _anonymous(fold_fit.spec.method)
        for number, candidate in enumerate(method.candidates(fold_fit.spec.params)):
            arguments = (method, training_set, candidate, fold_fit.spec.params)
            jobs[fold_fit, number] = Job(f"the candidate {candidate} for {fold_fit}", _try_candidate, arguments)
    trials: dict[FoldFit, list[Trial]] = {fold_fit: [] for fold_fit in encoders}
    for (fold_fit, _), of_candidate in runner.jobs("search", jobs, runner.engine.tune).items():
        trials[fold_fit] += of_candidate
    return {fold_fit: SearchResult(encoders[fold_fit], encoded[fold_fit], trials[fold_fit]) for fold_fit in encoders}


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


def _anonymous(method: Method) -> Method:
    """The method without what cannot change its result, so that renaming it costs nothing."""
    return method.model_copy(update={"name": None, "omics": None})


def _encode_training_set(fold_fit: FoldFit, encoder: MultiOmicsEncoder) -> EncodedTrainingSet:
    training_set = fold_fit.training_set
    codes = encoder.codes(fold_fit.patients(fold_fit.rows).inputs(encoder))
    return EncodedTrainingSet(
        encoder.columns(codes),
        [] if encoder.factor_projection else encoder.widths,
        training_set.outcome,
        training_set.folds(),
        covariate_scores_by_fold(training_set),
        training_set.seed,
    )


def _fit_job(fold_fit: FoldFit, search: SearchResult | None) -> Job:
    training_set = fold_fit.training_set
    if search is None:  # otherwise the codes stand for the omics
        training_set = replace(training_set, patients=fold_fit.patients(fold_fit.rows))
    return Job(str(fold_fit), _fit, (_anonymous(fold_fit.spec.method), training_set, fold_fit.spec.params, search))


def _try_candidate(
    method: Method, training_set: EncodedTrainingSet, candidate: dict[str, Any], params: TaskParams
) -> list[Trial]:
    return method.trial(training_set, candidate, params)


def _fit(method: Method, training_set: TrainingSet, params: TaskParams, search: SearchResult | None) -> MethodFit:
    return method.fit(training_set, params, search)
