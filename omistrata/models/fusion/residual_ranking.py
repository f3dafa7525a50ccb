"""Rank features by how they follow what the covariates leave unexplained, within each inner fold."""

from collections.abc import Mapping

import numpy as np

from omistrata.models.fusion.late_fusion import covariate_scores_by_fold
from omistrata.models.training_set import TrainingSet
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.feature_selection import Ranking, ScoreRanking, ranking_targets


def residual_rankings(
    training_set: TrainingSet, views: Mapping[str, SplitView], columns: Mapping[str, np.ndarray], count: int
) -> dict[str, ScoreRanking]:
    """The aggregators that rank each omics' features by a score test against the covariate model's residuals.

    An inner fold's targets are 0 for the patients that it holds out, so their outcomes cannot guide its selection.

    Parameters
    ----------
    training_set : TrainingSet
    views : mapping of str to SplitView
    columns : mapping of str to ndarray of shape (n_patients,)
        For each omics to rank, each training patient's column in its view, or −1.
    count : int
        The features to keep for each target.

    Returns
    -------
    dict of str to ScoreRanking
        With targets of shape (n_inner_folds * n_outputs, n_training_columns).
    """
    residuals = []  # (n_patients, n_outputs) for each inner fold: the gradient of the loss
    for (rows, _), scores in zip(training_set.folds(), covariate_scores_by_fold(training_set)):
        gradient = np.zeros_like(scores)
        gradient[rows] = training_set.outcome.take(rows).loss(scores[rows])[1]
        residuals.append(gradient)
    aggregators = {}
    for name, column_of in columns.items():
        present = column_of >= 0
        by_patient = np.vstack(
            [
                ranking_targets(gradient, present & (training_set.inner != held_out))
                for held_out, gradient in zip(np.unique(training_set.inner), residuals)
            ]
        )
        targets = np.zeros((len(by_patient), views[name].training), np.float32)
        targets[:, column_of[present]] = by_patient[:, present]
        aggregators[name] = ScoreRanking(count, targets)
    return aggregators


def by_inner_fold(ranking: Ranking, training_set: TrainingSet) -> list[Ranking]:
    """Split the result of one of `residual_rankings` into a ranking of shape (n_outputs, count) for each inner fold."""
    n_folds = len(training_set.folds())
    return list(map(Ranking, np.split(ranking.features, n_folds), np.split(ranking.scores, n_folds)))
