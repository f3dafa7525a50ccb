"""What the two ways of aligning new samples share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from omistrata.preprocessing.steps.scaling import Scaler

Align = Literal["auto", "cohort", "sample", "none"]

FEWEST_IN_COHORT = 15  # samples; the centres and spreads of fewer are mostly noise
FEWEST_FOR_STRUCTURE = 200  # features; fewer do not show a sample's level, nor how the features vary together
FEWEST_FOR_SAMPLE = 50  # features; with fewer, a sample's regression takes its biology too
MOST_PROBED = 8192  # features


def probe_among(features: np.ndarray) -> np.ndarray:
    """Those of `features` from which each sample's own parameters are estimated: all, or a fixed random choice."""
    if len(features) <= MOST_PROBED:
        return features
    return np.sort(np.random.default_rng(0).choice(features, MOST_PROBED, replace=False))


@dataclass
class TrainingFeatures:
    """Some features, as they were in the training patients.

    Attributes
    ----------
    centre, spread : ndarray of shape (n_features,)
        Before scaling.
    sd : ndarray of shape (n_features,)
        After scaling; 0 for a constant feature.
    loadings : ndarray of shape (n_features, n_components)
        Each feature's correlations with the leading principal components.
    """

    centre: np.ndarray
    spread: np.ndarray
    sd: np.ndarray
    loadings: np.ndarray

    @classmethod
    def of(cls, scaler: Scaler, loadings: np.ndarray) -> "TrainingFeatures":
        """From these features' scaler, and the loadings of their scaled values."""
        sd = np.sqrt(scaler.scaled_variance).astype(np.float32)
        return cls(scaler.centre, scaler.spread, sd, loadings.astype(np.float32) / np.maximum(sd, 1e-6)[:, None])

    @property
    def communality(self) -> np.ndarray:
        """The share of each feature's variance that the components explain."""
        return np.einsum("ij,ij->i", self.loadings, self.loadings)


class Aligner(ABC):
    """Takes the place of the scaler for some new samples. It is fitted on a probe of their features."""

    @abstractmethod
    def scaled(self, values: np.ndarray, training: TrainingFeatures) -> np.ndarray:
        """Scaled values without gaps, from normalised `values` of shape (n_features, n_samples), NaN where missing."""


def root_mean_square(values: np.ndarray, axis: int) -> np.ndarray:
    """Along one axis, which is kept. It is never quite 0, so it can divide."""
    return np.maximum(np.sqrt(np.square(values).mean(axis=axis, keepdims=True)), 1e-6)
