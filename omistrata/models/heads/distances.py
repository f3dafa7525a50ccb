"""Nearest-neighbour and support-vector heads.

They measure distance on the leading principal axes of their columns, among a bounded number of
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
    axes: np.ndarray
    points: np.ndarray
    weights: np.ndarray  # (points, classes)
    offset: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        parts = np.array_split(np.nan_to_num(x) @ self.axes, -(-len(x) // DISTANCE_MAX_PATIENTS))
        return np.vstack([self.weigh(_squared_distances(part, self.points)) for part in parts])

    def weigh(self, distances: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@stored("knn-head", fields="axes points weights offset count")
@dataclass
class KnnHead(DistanceHead):
    count: int

    def weigh(self, distances: np.ndarray) -> np.ndarray:
        nearest = top_k(-distances, self.count)
        return evidence(self.weights[nearest].mean(axis=1), self.offset, 0.2 / self.count)


@stored("svm-head", fields="axes points weights offset gamma")
@dataclass
class SvmHead(DistanceHead):
    gamma: float

    def weigh(self, distances: np.ndarray) -> np.ndarray:
        return np.exp(-self.gamma * distances) @ self.weights + self.offset


def fit_knn(sample: HeadData, settings: dict[str, Any]) -> Head:
    sample, axes, points = _anchors(sample)
    votes = np.eye(sample.outcome.outputs)[sample.labels]
    return KnnHead(axes, points, votes, sample.outcome.prior(), min(settings["neighbours"], len(points)))


def fit_svm(sample: HeadData, settings: dict[str, Any]) -> Head:
    """An RBF machine for each class against the rest."""
    sample, axes, points = _anchors(sample)
    gamma = 1 / max(points.var(axis=0).sum(), 1e-9)
    kernel = np.exp(-gamma * _squared_distances(points, points))
    weights, offset = np.zeros((len(points), sample.outcome.outputs)), -np.ones(sample.outcome.outputs)
    for label in np.flatnonzero((sample.counts > 0) & (sample.counts < len(points))):
        machine = svm.SVC(C=settings["C"], kernel="precomputed", random_state=0).fit(kernel, sample.labels == label)
        weights[machine.support_, label], offset[label] = machine.dual_coef_[0], machine.intercept_[0]
    used = weights.any(axis=1)
    return SvmHead(axes, points[used], weights[used], offset, gamma)


def _anchors(sample: HeadData) -> tuple[HeadData, np.ndarray, np.ndarray]:
    sample = sample.take(np.sort(np.random.default_rng(sample.seed).permutation(len(sample.x))[:DISTANCE_MAX_PATIENTS]))
    axes = principal_components(sample.filled - sample.filled.mean(axis=0), DISTANCE_COMPONENTS)
    return sample, axes, sample.filled @ axes


def _squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T
