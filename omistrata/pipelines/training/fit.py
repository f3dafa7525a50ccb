"""Search each method's settings on its inner folds, and fit the best on all its training patients."""

from dataclasses import dataclass
from typing import Any

from omistrata.actors.engine import Job
from omistrata.methods.method import Method, SearchResult
from omistrata.models.fusion.late_fusion import base_scores
from omistrata.models.heads.search import EncodedTrainingSet
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.predictor import MethodFit, Model
from omistrata.models.training_set import TrainingSet
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.encode import Curves
from omistrata.pipelines.training.folds import FoldFit
from omistrata.tasks.task_type import TaskParams
from omistrata.threads import cores, in_order


@dataclass
class FittedModel:
    model: Model
    tables: dict[str, list[dict[str, Any]]]


def select(
    fold_fits: list[FoldFit], encoded: dict[FoldFit, tuple[MultiOmicsEncoder, Curves]], runner: Runner
) -> dict[FoldFit, FittedModel]:
    coded = dict(zip(encoded, in_order(lambda fold_fit: _coded(fold_fit, encoded[fold_fit][0]), encoded, cores())))
    searches = {
        fold_fit: SearchResult(encoder_model, coded[fold_fit], []) for fold_fit, (encoder_model, _) in encoded.items()
    }
    trials = {}
    for fold_fit, search in searches.items():
        method, params = _anonymous(fold_fit), fold_fit.spec.params
        for at, candidate in enumerate(method.candidates(params)):
            trials[fold_fit, at] = Job(
                f"the candidate {candidate} for {fold_fit}", _try, (method, search.coded, candidate, params)
            )
    for (fold_fit, _), found in runner.jobs("search", trials, runner.engine.tune).items():
        searches[fold_fit].trials += found
    fits = {}
    for fold_fit in fold_fits:
        arguments = (
            _anonymous(fold_fit),
            fold_fit.training_set if fold_fit.encoder_configs else fold_fit.with_omics(),
            fold_fit.spec.params,
            searches.get(fold_fit),
        )
        fits[fold_fit] = Job(str(fold_fit), _fit, arguments)
    trained = {}
    for fold_fit, fit in runner.jobs("fit", fits).items():
        params = fold_fit.spec.params
        outcome = fold_fit.spec.labels.outcome.take(fold_fit.rows)
        model = Model(fit.predictor, params.type.fit_outputs(fit, outcome, params))
        trained[fold_fit] = FittedModel(
            model, fit.tables | ({"curves": encoded[fold_fit][1]} if fold_fit in encoded else {})
        )
    return trained


def _anonymous(fold_fit: FoldFit) -> Method:
    """The method without what cannot change its result, so that renaming it costs nothing."""
    return fold_fit.spec.method.model_copy(update={"name": None, "omics": None})


def _coded(fold_fit: FoldFit, encoder_model: MultiOmicsEncoder) -> EncodedTrainingSet:
    training_set = fold_fit.training_set
    x = encoder_model.columns(encoder_model.codes(fold_fit.patients(fold_fit.rows).inputs(encoder_model)))
    widths = [] if encoder_model.factor_projection else encoder_model.widths
    return EncodedTrainingSet(
        x, widths, training_set.outcome, training_set.folds(), base_scores(training_set), training_set.seed
    )


def _try(method: Method, coded: EncodedTrainingSet, candidate: dict[str, Any], params: TaskParams) -> Any:
    return method.trial(coded, candidate, params)


def _fit(method: Method, training_set: TrainingSet, params: TaskParams, search: SearchResult | None) -> MethodFit:
    return method.fit(training_set, params, search)
