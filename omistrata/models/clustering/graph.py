"""Spectral clustering of the weighted sum of each omics' graph of nearest neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from omistrata.lazy import lazy_import
from omistrata.models.clustering.scores import OmicsScores
from omistrata.tune_spaces.discovery import NEIGHBOURS

cluster = lazy_import("sklearn.cluster")
sparse_linalg = lazy_import("scipy.sparse.linalg")

ROWS_AT_A_TIME = 512
DENSE_UP_TO = 700  # patients


def fused_graph(omics: list[OmicsScores]) -> sparse.csr_array:
    """The symmetric affinities, of shape (n_patients, n_patients). Each omics links only the patients who have it."""
    n_patients = len(omics[0].present)
    sources, targets, weights = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0, np.float32)]
    for one in omics:
        if len(rows := np.flatnonzero(one.present)) > 2:
            neighbours, shares = _neighbours(one.directions[rows].astype(np.float32))
            sources.append(np.repeat(rows, neighbours.shape[1]))
            targets.append(rows[neighbours].ravel())
            weights.append(one.weight * shares.ravel())
    edges = np.concatenate(weights), (np.concatenate(sources), np.concatenate(targets))
    directed = sparse.csr_array(edges, shape=(n_patients, n_patients))
    return directed + directed.T


def _neighbours(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's neighbours, and shares that sum to 1 and fall with the cosine, to 0 for the furthest."""
    count = min(int(NEIGHBOURS * len(directions) ** 0.5), len(directions) - 2)
    neighbours, cosines = [], []
    for start in range(0, len(directions), ROWS_AT_A_TIME):
        block = directions[start : start + ROWS_AT_A_TIME] @ directions.T
        np.fill_diagonal(block[:, start:], -2)
        neighbours.append(np.argpartition(block, -count - 1, axis=1)[:, -count - 1 :].copy())
        cosines.append(np.take_along_axis(block, neighbours[-1], axis=1))
    excess = np.vstack(cosines)
    excess = excess - excess[:, :1] + 1e-6
    return np.vstack(neighbours), excess / excess.sum(axis=1, keepdims=True)


def normalised(graph: sparse.csr_array) -> sparse.csr_array:
    """D^-½ A D^-½. It has an eigenvalue near 1 for each group of patients that few edges leave."""
    scale = sparse.diags_array(np.maximum(graph.sum(axis=1), 1e-12) ** -0.5)
    return scale @ graph @ scale


@dataclass
class Spectrum:
    """The leading `values` (n_leading,) and `vectors` (n_patients, n_leading) of a `normalised` graph."""

    values: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, graph: sparse.csr_array, count: int) -> "Spectrum":
        """The `count` largest, or as many as there are patients."""
        matrix, size = normalised(graph), graph.shape[0]
        if size <= DENSE_UP_TO:
            values, vectors = linalg.eigh(matrix.toarray(), subset_by_index=(max(size - count, 0), size - 1))
        else:  # Lanczos' method can miss repeated eigenvalues, as of separate clusters; unequal loops part them
            start = np.random.default_rng(0).random(size)
            looped = matrix + sparse.diags_array(1e-3 * start)
            values, vectors = sparse_linalg.eigsh(looped, count, which="LA", v0=start - 0.5, tol=1e-9)
        return cls(values[::-1].astype(float), vectors[:, ::-1])

    def labels(self, k: int, seed: int, n_starts: int = 10) -> np.ndarray:
        """k-means on the directions of the patients in the k leading vectors (Ng, Jordan and Weiss, 2001)."""
        leading = self.vectors[:, :k]
        points = leading / np.maximum(np.linalg.norm(leading, axis=1, keepdims=True), 1e-12)
        if k == 1:
            return np.zeros(len(points), int)
        return cluster.KMeans(leading.shape[1], n_init=n_starts, random_state=seed % 2**32).fit_predict(points)
