"""Which patients, outcome and covariates each final fit's features are tested against."""

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.evaluation.predictions import HeldOut
from omistrata.explain.association import Association, ScoreTest
from omistrata.models.outcome import Outcome
from omistrata.models.predictor import Model
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.experiment import Experiment
from omistrata.pipelines.training.folds import FoldFit
from omistrata.tasks.classification import ClassLabels


def plan_score_tests(
    experiment: Experiment, final: FoldFit, model: Deferred[Model], placed: Deferred[HeldOut] | None
) -> dict[str, Deferred[Association]]:
    """The tests of each omics' features for a fit on all patients, on those who have both the omics and the outcome.

    A task's methods share them, except in a clustering, where each is tested against the clusters that it `placed`.
    """
    spec = final.spec
    tests: dict[str, Deferred[Association]] = {}
    for name in final.omics:
        columns = final.fold.columns(name, final.rows)
        rows = final.rows[columns >= 0]
        outcome = (
            spec.labels.outcome.take(rows) if spec.params.type.supervised else Call(_clusters, model, placed, rows)
        )
        in_training = np.array([np.isin(rows, split.train) for split in experiment.splits if split.repeat < 2])
        arguments = (columns[columns >= 0], outcome, spec.covariates_of(rows), experiment.groups[rows], in_training)
        test = Job("attribute", f"the null model of task {spec.task}", Call(ScoreTest.of, *arguments))
        tests[name] = Aggregate("attribute", final.fold.views[name], test, stored=True)
    return tests


def _clusters(model: Model, placed: HeldOut, rows: np.ndarray) -> Outcome:
    names = model.outputs.names
    return ClassLabels(np.array([names.index(cluster) for cluster in placed.columns["cluster"]]), names).take(
        np.searchsorted(placed.rows, rows)
    )
