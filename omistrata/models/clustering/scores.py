"""The space in which patients are compared: each omics' leading principal components, and its weight."""

import re
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import linalg

from omistrata.models.clustering.nuisances import Nuisance, nuisance_directions, shared_by_batches
from omistrata.models.training_set import ModalityData, PatientData
from omistrata.preprocessing.projection import LinearProjection
from omistrata.tune_spaces.discovery import (
    COMPONENTS,
    COPY_NUMBER_FEATURES,
    DAMPING,
    FULL_WEIGHT_FEATURES,
    LIFT,
    WHITENING,
)

COPY_NUMBER = re.compile(r"cnv|copy|gistic|(?<![a-z])(s?cna|cn|seg|segments?|arms?)(?![a-z])", re.IGNORECASE)
CHANCE_AGREEMENT = 0.05  # added to each omics' mean RV coefficient, so that unrelated omics weigh the same
LEAST_WEIGHT = 0.1  # of the greatest, for an omics that agrees with no other
LEAST_SIGNAL = 0.05  # what a component or an omics counts as, however little of it is above noise
FEWEST_SHARED = 10  # patients, to measure the agreement of two omics


@dataclass
class OmicsScores:
    """Some patients' scores in one omics.

    Attributes
    ----------
    values : ndarray of shape (n_patients, n_components)
        With a median length of 1 in training, and zeros for those who lack the omics.
    present : ndarray of bool, of shape (n_patients,)
    weight : float
        Those of all omics sum to 1.
    is_bounded : bool
        Whether the omics holds proportions or calls.
    """

    values: np.ndarray
    present: np.ndarray
    weight: float = 1.0
    is_bounded: bool = False

    @property
    def lengths(self) -> np.ndarray:
        """What `directions` divides each patient by."""
        return np.sqrt((self.values**2).sum(axis=1) + LIFT**2)

    @property
    def directions(self) -> np.ndarray:
        """Unit vectors, so that no outlier is far from everyone. A constant column keeps average patients together."""
        return np.c_[self.values, LIFT * self.present] / self.lengths[:, None]

    def take(self, rows: np.ndarray) -> "OmicsScores":
        """The patients at `rows`."""
        return replace(self, values=self.values[rows], present=self.present[rows])


@dataclass
class FittedProjection:
    """From an omics to its scores.

    Attributes
    ----------
    projection : LinearProjection
    damping : ndarray of shape (n_components,)
        The factors in it by which components at the level of noise count less.
    signal : float
        Near 0 if even the first component is at the level of noise, and 1 if it is twice that.
    removed : list of str
        The nuisances that it removes. It drops directions, so a new patient's batch or sex need not be known.
    """

    projection: LinearProjection
    damping: np.ndarray
    signal: float
    removed: list[str]

    @classmethod
    def fit(cls, name: str, omics: ModalityData, nuisances: list[Nuisance], rows: np.ndarray) -> "FittedProjection":
        """`rows` are the patients' positions in the `nuisances`."""
        scores = omics.coordinates[omics.present, :COMPONENTS].astype(float)
        scores -= scores.mean(axis=0)
        weights = np.eye(scores.shape[1])
        removed = []
        for nuisance in (nuisance for nuisance in nuisances if nuisance.is_removed(name, rows[omics.present])):
            directions = nuisance_directions(scores @ weights, nuisance.basis(rows[omics.present]))
            if directions.size:
                kept = linalg.null_space(directions.T)
                weights = weights @ kept if kept.size else np.zeros((len(weights), 1))
                weights = weights @ np.linalg.svd(scores @ weights, full_matrices=False)[2].T
                removed.append(nuisance.name)
        for nuisance in (nuisance for nuisance in nuisances if nuisance.is_batch):
            if (shared := shared_by_batches(scores @ weights, nuisance.values[rows[omics.present]])) is not None:
                weights = weights @ shared
                weights = weights @ np.linalg.svd(scores @ weights, full_matrices=False)[2].T
        spreads = np.maximum((scores @ weights).std(axis=0), 1e-6)
        over_noise = spreads**2 / max(_noise_edge(omics, scores), 1e-12)
        damping = np.maximum(1 - 1 / over_noise, LEAST_SIGNAL) ** DAMPING
        weights *= damping / spreads**WHITENING
        weights /= max(np.median(np.linalg.norm(scores @ weights, axis=1)), 1e-6)
        projection = LinearProjection(name, weights=weights.astype(np.float32), on_components=True)
        return cls(projection, damping, float(np.clip(over_noise[0] - 1, LEAST_SIGNAL, 1)), removed)


def _noise_edge(omics: ModalityData, scores: np.ndarray) -> float:
    """The most variance that a component of noise has (Marchenko and Pastur), from what those above it leave."""
    variance = scores[:, : min(len(scores), omics.n_features) // 2].var(axis=0)
    counts = np.arange(len(variance) + 1)
    left = np.maximum(omics.squares[omics.present].mean() - np.r_[0, variance.cumsum()], 0)
    edges = left * ((omics.n_features - counts) ** -0.5 + np.maximum(len(scores) - 1 - counts, 1) ** -0.5) ** 2
    return float(edges[np.argmax(np.r_[variance, 0] <= edges)])


def weighted_scores(patients: PatientData, fitted: list[FittedProjection]) -> list[OmicsScores]:
    """Weigh each omics by its squared agreement with the others, and less if it is narrow or holds only noise."""
    projections = [one.projection for one in fitted]
    data = [patients.omics[projection.omics] for projection in projections]
    omics = [
        OmicsScores(one.read(projection), one.present, is_bounded=one.kind in ("beta", "binary"))
        for one, projection in zip(data, projections)
    ]
    agreement = np.full((len(omics), len(omics)), np.nan)
    for a, b in combinations(range(len(omics)), 2):
        if len(both := np.flatnonzero(omics[a].present & omics[b].present)) >= FEWEST_SHARED:
            agreement[a, b] = agreement[b, a] = _rv(omics[a].directions[both], omics[b].directions[both])
    measured = np.isfinite(agreement).sum(axis=1)
    weights = (np.nansum(agreement, axis=1) / np.maximum(measured, 1) + CHANCE_AGREEMENT) ** 2
    weights = np.where(measured, np.maximum(weights / weights.max(), LEAST_WEIGHT), 1)
    weights *= [breadth(projection.omics, one.n_features) for one, projection in zip(data, projections)]
    weights *= [one.signal for one in fitted]
    return [replace(one, weight=float(weight)) for one, weight in zip(omics, weights / weights.sum())]


def breadth(name: str, n_features: int) -> float:
    """1 for a wide omics, and less for a narrow one. The genes of a chromosome arm are gained and lost as one.

    Examples
    --------
    >>> breadth("rna", 20000), breadth("proteins", 50), breadth("gene_cna", 20000)
    (1, 0.25, 0.2)
    """
    independent = min(n_features, COPY_NUMBER_FEATURES) if COPY_NUMBER.search(name) else n_features
    return min(1, independent / FULL_WEIGHT_FEATURES)


def _rv(x: np.ndarray, y: np.ndarray) -> float:
    """The RV coefficient, a correlation of two matrices, less what unrelated ones would have."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    chance = (x**2).sum() * (y**2).sum() / (len(x) - 1)
    return max(((x.T @ y) ** 2).sum() - chance, 0) / (np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y) + 1e-12)
