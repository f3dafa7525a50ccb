"""Which patients, outcome and covariates each final fit's features are tested against."""

import numpy as np

from omistrata.evaluation.predictions import HeldOut
from omistrata.evaluation.splits import Split
from omistrata.explain.association import ScoreTest
from omistrata.models.outcome import Outcome
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.runner import BlockRequest
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit
from omistrata.tasks.classification import ClassLabels


def score_tests(
    experiment: Experiment, trained: dict[FoldFit, FittedModel], held_out: dict[ModelSpec, dict[Split, HeldOut]]
) -> dict[tuple[FoldFit, str], BlockRequest]:
    """The tests of the final fits among `trained`, by unit and omics.

    A task's methods share one test of each omics, except in a clustering, where each has its own clusters.
    """
    requests: dict[tuple[FoldFit, str], BlockRequest] = {}
    shared: dict[tuple[object, str], ScoreTest] = {}
    for fold_fit, one in trained.items():
        spec, fold = fold_fit.spec, fold_fit.fold
        if not (spec.requested and fold.split.final):
            continue
        outcome, clustering = spec.labels.outcome, not spec.params.type.supervised
        if clustering:
            names, clusters = one.model.outputs.names, held_out[spec][fold.split].columns["cluster"]
            outcome = ClassLabels(np.array([names.index(cluster) for cluster in clusters]), names)
        for name in fold_fit.features:
            key = (spec if clustering else spec.task, name)
            if key not in shared:
                shared[key] = _test(experiment, fold_fit, name, outcome)
            requests[fold_fit, name] = fold.views[name], shared[key]
    return requests


def _test(experiment: Experiment, fold_fit: FoldFit, name: str, outcome: Outcome) -> ScoreTest:
    """On the patients who have both the omics and the outcome."""
    columns = fold_fit.fold.columns(name, fold_fit.rows)
    rows = fold_fit.rows[columns >= 0]
    covariates = {covariate: values[rows] for covariate, values in fold_fit.spec.covariates.items()}
    training = np.array([np.isin(rows, split.train) for split in experiment.splits if split.repeat < 2])
    return ScoreTest.of(columns[columns >= 0], outcome.take(rows), covariates, experiment.groups[rows], training)
