"""Nearest-neighbour and support-vector heads.

They measure distance on the leading principal components of their columns, among a bounded number of
training patients. So they keep those patients' coordinates, and never their features.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.heads.head import Head, HeadData, evidence
from omistrata.preprocessing.pca import principal_components
from omistrata.preprocessing.top_k import top_k
from omistrata.storage.records import stored
from omistrata.tune_spaces.heads import DISTANCE_COMPONENTS, DISTANCE_MAX_PATIENTS

svm = lazy_import("sklearn.svm")


@dataclass
class DistanceHead(Head):
    """A head whose scores depend on the distances to some training patients.

    Attributes
    ----------
    components : ndarray of shape (n_columns, n_components)
    points : ndarray of shape (n_points, n_components)
        The training patients that are kept.
    weights : ndarray of shape (n_points, n_classes)
    offset : ndarray of shape (n_classes,)
    """

    components: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        parts = np.array_split(np.nan_to_num(x) @ self.components, -(-len(x) // DISTANCE_MAX_PATIENTS))
        return np.vstack([self.weigh(_squared_distances(part, self.points)) for part in parts])

    def weigh(self, distances: np.ndarray) -> np.ndarray:
        """Scores, from squared distances of shape (n_patients, n_points)."""
        raise NotImplementedError


@stored("knn-head", fields="axes points weights offset count", components="axes")
@dataclass
class KnnHead(DistanceHead):
    """The vote of the `count` nearest points. `weights` marks each point's class, and `offset` is the prior."""

    count: int

    def weigh(self, distances: np.ndarray) -> np.ndarray:
        nearest = top_k(-distances, self.count)
        return evidence(self.weights[nearest].mean(axis=1), self.offset, 0.2 / self.count)


@stored("svm-head", fields="axes points weights offset gamma", components="axes")
@dataclass
class SvmHead(DistanceHead):
    """Decision values under the kernel exp(−gamma × distance²). `weights` are dual coefficients."""

    gamma: float

    def weigh(self, distances: np.ndarray) -> np.ndarray:
        return np.exp(-self.gamma * distances) @ self.weights + self.offset


def fit_knn(data: HeadData, settings: dict[str, Any]) -> Head:
    """Keep the training patients, for a vote of the nearest `neighbours`."""
    data, components, points = _anchors(data)
    votes = np.eye(data.outcome.outputs)[data.labels]
    return KnnHead(components, points, votes, data.outcome.prior(), min(settings["neighbours"], len(points)))


def fit_svm(data: HeadData, settings: dict[str, Any]) -> Head:
    """An RBF machine (Cortes and Vapnik, 1995) for each class against the rest."""
    data, components, points = _anchors(data)
    gamma = 1 / max(points.var(axis=0).sum(), 1e-9)
    kernel = np.exp(-gamma * _squared_distances(points, points))
    weights = np.zeros((len(points), data.outcome.outputs))
    offset = -np.ones(data.outcome.outputs)
    for label in np.flatnonzero((data.counts > 0) & (data.counts < len(points))):
        machine = svm.SVC(C=settings["C"], kernel="precomputed", random_state=0).fit(kernel, data.labels == label)
        weights[machine.support_, label] = machine.dual_coef_[0]
        offset[label] = machine.intercept_[0]
    used = weights.any(axis=1)
    return SvmHead(components, points[used], weights[used], offset, gamma)


def _anchors(data: HeadData) -> tuple[HeadData, np.ndarray, np.ndarray]:
    """The patients to keep, their principal components, and their coordinates on those."""
    data = data.take(np.sort(np.random.default_rng(data.seed).permutation(len(data.x))[:DISTANCE_MAX_PATIENTS]))
    components = principal_components(data.filled - data.filled.mean(axis=0), DISTANCE_COMPONENTS)
    return data, components, data.filled @ components


def _squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T
