"""Rank features by how they follow what the covariates leave unexplained, within each inner fold."""

import numpy as np

from omistrata.models.training_set import TrainingSet
from omistrata.preprocessing.feature_selection import Ranking, ScoreRanking, ranking_targets


def residual_ranking(
    training_set: TrainingSet, offsets: list[np.ndarray], columns: np.ndarray, n_columns: int, count: int
) -> ScoreRanking:
    """The aggregator that ranks an omics' features by a score test against the covariate model's residuals.

    An inner fold's targets are 0 for the patients that it holds out, so their outcomes cannot guide its selection.

    Parameters
    ----------
    training_set : TrainingSet
    offsets : list of ndarray
        From `covariate_scores_by_fold`.
    columns : ndarray of shape (n_patients,)
        Each training patient's column in the omics' view, or −1.
    n_columns : int
        The view's training columns.
    count : int
        The features to keep for each target.

    Returns
    -------
    ScoreRanking
        With targets of shape (n_inner_folds * n_outputs, n_columns).
    """
    present = columns >= 0
    by_fold = []
    for held_out, (rows, _), scores in zip(np.unique(training_set.inner), training_set.folds(), offsets):
        gradient = np.zeros_like(scores)
        gradient[rows] = training_set.outcome.take(rows).loss(scores[rows])[1]
        by_fold.append(ranking_targets(gradient, present & (training_set.inner != held_out)))
    by_patient = np.vstack(by_fold)
    targets = np.zeros((len(by_patient), n_columns), np.float32)
    targets[:, columns[present]] = by_patient[:, present]
    if (names := training_set.outcome.stratum_names) is None:
        return ScoreRanking(count, targets)
    strata = np.full(n_columns, "", names.dtype)  # columns without this outcome are a stratum of their own
    strata[columns[present]] = names[present]
    return ScoreRanking(count, targets, (strata == np.unique(strata)[:, None]).astype(np.float32))


def by_inner_fold(ranking: Ranking, n_folds: int) -> list[Ranking]:
    """Split the result of a `residual_ranking` into a ranking of shape (n_outputs, count) for each inner fold."""
    return list(map(Ranking, np.split(ranking.features, n_folds), np.split(ranking.scores, n_folds)))
