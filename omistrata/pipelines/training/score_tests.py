"""Which patients, outcome and covariates each final fit's features are tested against."""

import numpy as np

from omistrata.evaluation.predictions import HeldOut
from omistrata.explain.association import ScoreTest
from omistrata.models.outcome import Outcome
from omistrata.pipelines.experiment import Experiment
from omistrata.pipelines.runner import BlockRequest
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit
from omistrata.tasks.classification import ClassLabels


def plan_score_tests(
    experiment: Experiment, fitted: dict[FoldFit, FittedModel], predictions: dict[FoldFit, HeldOut]
) -> dict[tuple[FoldFit, str], BlockRequest]:
    """The tests of single features for the final fits among `fitted`, by fit and omics.

    A task's methods share one test of each omics, except in a clustering, where each has its own clusters.
    """
    requests: dict[tuple[FoldFit, str], BlockRequest] = {}
    shared: dict[tuple[object, str], ScoreTest] = {}
    for fold_fit, fit in fitted.items():
        spec = fold_fit.spec
        if not (spec.requested and fold_fit.fold.split.final):
            continue
        supervised = spec.params.type.supervised
        outcome = spec.labels.outcome if supervised else _clusters(fit.model.outputs.names, predictions[fold_fit])
        for name in fold_fit.omics:
            key = (spec.task if supervised else spec, name)
            if key not in shared:
                shared[key] = _score_test(experiment, fold_fit, name, outcome)
            requests[fold_fit, name] = fold_fit.fold.views[name], shared[key]
    return requests


def _clusters(names: list[str], predictions: HeldOut) -> ClassLabels:
    return ClassLabels(np.array([names.index(cluster) for cluster in predictions.columns["cluster"]]), names)


def _score_test(experiment: Experiment, fold_fit: FoldFit, omics: str, outcome: Outcome) -> ScoreTest:
    """On the patients who have both the omics and the outcome."""
    columns = fold_fit.fold.columns(omics, fold_fit.rows)
    rows = fold_fit.rows[columns >= 0]
    covariates = fold_fit.spec.covariates_of(rows)
    in_training = np.array([np.isin(rows, split.train) for split in experiment.splits if split.repeat < 2])
    return ScoreTest.of(columns[columns >= 0], outcome.take(rows), covariates, experiment.groups[rows], in_training)
