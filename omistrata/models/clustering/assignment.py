"""The rule that puts any patient in a cluster: a linear discriminant of the omics that they have."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from omistrata.models.clustering.scores import OmicsScores
from omistrata.models.outcome import rows_of_each
from omistrata.models.predictor import Predictor
from omistrata.preprocessing.pca import eigendecomposition
from omistrata.preprocessing.projection import Attribution, LinearProjection, ModelInputs
from omistrata.storage.records import stored
from omistrata.tune_spaces.discovery import SHRINKAGE

SHARPNESS_RANGE = (0.02, 3.0)
N_FACTORS = 10  # at least, in the embedding


@stored("cluster-discriminant", fields="centres covariance log_shares sharpness")
@dataclass
class Discriminant:
    """Gaussian clusters with one covariance, in the `joined` omics. A missing omics is marginalised.

    Attributes
    ----------
    centres : ndarray of shape (n_clusters, n_columns)
    covariance : ndarray of shape (n_columns, n_columns)
    log_shares : ndarray of shape (n_clusters,)
    sharpness : float
        The factor that calibrates the scores.
    """

    centres: np.ndarray
    covariance: np.ndarray
    log_shares: np.ndarray
    sharpness: float = 1.0

    @classmethod
    def fit(cls, x: np.ndarray, labels: np.ndarray, n_clusters: int) -> "Discriminant":
        """From `x` of shape (n_patients, n_columns), NaN where missing, and `labels` from 0."""
        known, members = ~np.isnan(x), np.eye(n_clusters)[labels]
        mean = np.nansum(x, axis=0) / np.maximum(known.sum(axis=0), 1)
        centres = mean + members.T @ np.nan_to_num(x - mean) / np.maximum(members.T @ known, 1)
        residuals = np.nan_to_num(x - centres[labels])
        residuals /= np.sqrt(np.maximum(known.sum(axis=0), 1))
        covariance = residuals.T @ residuals
        covariance += (SHRINKAGE * covariance.diagonal().mean() + 1e-6) * np.eye(len(covariance))
        return cls(centres, covariance, np.log(np.maximum(members.sum(axis=0), 0.5) / len(x)))

    def slopes(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each pattern of missing omics, its rows of `x`, and slopes of shape (n_columns, n_clusters)."""
        deviations = self.centres - np.exp(self.log_shares) @ self.centres
        for rows in rows_of_each(np.array([pattern.tobytes() for pattern in np.packbits(np.isnan(x), axis=1)])):
            known = ~np.isnan(x[rows[0]])
            slopes = np.zeros(self.centres.shape[::-1])
            slopes[known] = np.linalg.solve(self.covariance[np.ix_(known, known)], deviations[:, known].T)
            yield rows, self.sharpness * slopes

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Logits of shape (n_patients, n_clusters)."""
        midpoints = (self.centres + np.exp(self.log_shares) @ self.centres) / 2
        scores = np.tile(self.sharpness * self.log_shares, (len(x), 1))
        for rows, slopes in self.slopes(x):
            scores[rows] += np.nan_to_num(x[rows]) @ slopes - (midpoints.T * slopes).sum(axis=0)
        return scores

    def largest_first(self, x: np.ndarray) -> "Discriminant":
        """With the clusters ordered by how many of the patients `x` they get, and without any that gets none."""
        sizes = np.bincount(self.scores(x).argmax(axis=1))
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        return replace(self, centres=self.centres[order], log_shares=special.log_softmax(self.log_shares[order]))


def calibrated_sharpness(x: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    """The factor with which discriminants best predict the `labels` of the fold that each did not see."""
    scores = np.zeros((len(x), labels.max() + 1))
    for rows in rows_of_each(folds):
        others = np.delete(np.arange(len(x)), rows)
        if len(others):
            scores[rows] = Discriminant.fit(x[others], labels[others], scores.shape[1]).scores(x[rows])

    def loss(factor: float) -> float:
        return -special.log_softmax(factor * scores, axis=1)[np.arange(len(x)), labels].sum() + factor**2 / 2

    return float(optimize.minimize_scalar(loss, bounds=SHARPNESS_RANGE, method="bounded").x)


def joined(omics: list[OmicsScores]) -> np.ndarray:
    """The weighted `directions` of all omics side by side, NaN for those that a patient lacks."""
    return np.hstack([np.where(one.present[:, None], one.weight**0.5 * one.directions, np.nan) for one in omics])


@stored("cluster-predictor", fields="projections weights discriminant")
@dataclass
class ClusterPredictor(Predictor):
    """Clusters named from "1", largest first. The softmax of its scores is the probability of each.

    Attributes
    ----------
    projections : list of LinearProjection
        From each omics to its scores.
    weights : list of float
        Of each omics.
    discriminant : Discriminant
    """

    exact = False  # each patient's length is taken as given
    projections: list[LinearProjection]
    weights: list[float]
    discriminant: Discriminant

    def _omics(self, inputs: ModelInputs) -> list[OmicsScores]:
        return [
            OmicsScores(inputs.values[projection], inputs.present[projection.omics], weight)
            for projection, weight in zip(self.projections, self.weights)
        ]

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        return self.discriminant.scores(joined(self._omics(inputs)))

    def groups(self, inputs: ModelInputs) -> np.ndarray:
        return np.array(self.group_names)[self.scores(inputs).argmax(axis=1)]

    @property
    def group_names(self) -> list[str]:
        return [str(number + 1) for number in range(len(self.discriminant.centres))]

    def embed(self, inputs: ModelInputs) -> dict[str, np.ndarray]:
        """The leading components of the discriminant's space, where a missing omics takes its expected value."""
        x, fitted = joined(self._omics(inputs)), self.discriminant
        shares = np.exp(fitted.log_shares)
        mean = shares @ fitted.centres
        total = fitted.covariance + (fitted.centres - mean).T * shares @ (fitted.centres - mean)
        filled = np.where(np.isnan(x), special.softmax(fitted.scores(x), axis=1) @ fitted.centres, x)
        return {"factor": (filled - mean) @ eigendecomposition(total, max(N_FACTORS, len(shares)))[1]}

    def explain(self, inputs: ModelInputs) -> list[Attribution]:
        omics = self._omics(inputs)
        x = joined(omics)
        slopes = np.zeros((*x.shape, len(self.group_names)))
        for rows, of_pattern in self.discriminant.slopes(x):
            slopes[rows] = of_pattern
        parts = np.split(slopes, np.cumsum([one.values.shape[1] + 1 for one in omics])[:-1], axis=1)
        return [
            Attribution(projection, part[:, :-1] * (one.weight**0.5 / one.lengths)[:, None, None])
            for projection, one, part in zip(self.projections, omics, parts)
        ]
