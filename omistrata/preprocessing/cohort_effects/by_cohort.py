"""Align a cohort by its own distribution.

Each feature is standardised within the cohort, which removes the platform's offset and gain. What is left of the
platform is noise, and features that it measures badly. So each sample is drawn towards its reconstruction from the
training patients' principal components, to which a feature contributes as far as it is reliable:

    z      the feature standardised in the cohort, less the sample's mean over all features
    w      its correlation with its reconstruction, relative to that in training, between 0 and 1
    f      the sample's factors, by generalised least squares with the loadings w Λ
    out    (1 − s) w z + s Λ f, brought to the feature's training variance

The smoothing s is 0 where the components are as strong as in training, as in another batch of the same platform.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.cohort_effects.aligner import (
    FEWEST_FOR_STRUCTURE,
    Aligner,
    TrainingFeatures,
    root_mean_square,
)
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.steps.scaling import Scaler

MOST_SMOOTHING = 0.8
LEAST_NOISE = 0.05  # as a share of a feature's variance
LEAST_RELIABILITY = 0.02
FAITHFUL, NOISY = 0.9, 0.6  # agreement at which smoothing starts, and at which it is greatest
LEADING = 4  # components


@dataclass
class CohortAligner(Aligner):
    """The parameters of each of a cohort's samples. `scaled` must be given all of them, in this order.

    Attributes
    ----------
    level : ndarray of shape (n_samples,)
        The mean of a sample's standardised features.
    first_factors, factors : ndarray of shape (n_components, n_samples)
        Before and after the features are weighted by their reliability.
    reliable : float
        The relative correlation at which a feature counts in full.
    smoothing : float
    shift : ndarray of shape (n_components,)
        Where the cohort lies among the training patients, in factors; 0 unless its case mix differs.
    """

    level: np.ndarray
    first_factors: np.ndarray
    factors: np.ndarray
    reliable: float
    smoothing: float
    shift: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, training: TrainingFeatures) -> "CohortAligner":
        """From the probe's normalised `values`, of shape (n_features, n_samples)."""
        n_components, n_samples = training.loadings.shape[1], values.shape[1]
        no_shift = np.zeros(n_components, np.float32)
        if len(values) < FEWEST_FOR_STRUCTURE:
            no_factors = np.zeros((n_components, n_samples), np.float32)
            return cls(np.zeros(n_samples, np.float32), no_factors, no_factors, 0.0, 0.0, no_shift)
        level = standardised(values).mean(axis=0)
        z = standardised(values, level)
        first_factors = _factors(z, training.loadings)
        relative = _relative_correlation(z, first_factors, training)
        reliable = max(float(np.quantile(relative, 0.75)), 1e-3)
        weights = np.clip(relative / reliable, LEAST_RELIABILITY, 1)[:, None]
        smoothing = MOST_SMOOTHING * float(np.interp(agreement(z, training), [NOISY, FAITHFUL], [1, 0]))
        return cls(level, first_factors, _factors(z, weights * training.loadings), reliable, smoothing, no_shift)

    def scaled(self, values: np.ndarray, training: TrainingFeatures) -> np.ndarray:
        z = standardised(values, self.level)
        reconstructed = training.loadings @ self.factors
        lacking = ~z.any(axis=1)
        if self.smoothing:
            relative = _relative_correlation(z, self.first_factors, training)
            weights = np.clip(relative / self.reliable, LEAST_RELIABILITY, 1)[:, None]
            z = (1 - self.smoothing) * weights * z + self.smoothing * reconstructed
            z /= root_mean_square(z, axis=1)
        z[lacking] = reconstructed[lacking]
        return (z + (training.loadings @ self.shift)[:, None]) * training.sd[:, None]


def standardised(values: np.ndarray, level: np.ndarray | None = None) -> np.ndarray:
    """Each feature scaled over these samples, and again once `level` is taken from each. Gaps become 0."""
    z = values.astype(np.float32)
    Scaler.fit_scale(z, z.shape[1], Normalisation("continuous", "none", "feature"))
    if level is None:
        return z
    z -= level * z.any(axis=1, keepdims=True)
    return z / root_mean_square(z, axis=1)


def agreement(z: np.ndarray, training: TrainingFeatures) -> float:
    """How well the cohort's features keep their training correlations: near 1 on one platform, and 0 for noise.

    It is the cosine between the features' loadings on the leading components, and their correlations with those
    components' scores in the cohort.
    """
    loadings = training.loadings[:, :LEADING]
    if not loadings.size:
        return 1.0
    scores = np.linalg.lstsq(loadings, z, rcond=None)[0]
    found = np.linalg.lstsq(scores.T, z.T, rcond=None)[0].T
    weights = scores.std(axis=1)
    return float(
        (found * loadings * weights**2).sum() / np.linalg.norm(found * weights) / np.linalg.norm(loadings * weights)
    )


def _factors(z: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """The posterior means of a factor model in which every feature has the variance 1."""
    noise = np.maximum(1 - np.einsum("ij,ij->i", loadings, loadings), LEAST_NOISE)
    weighted = (loadings / noise[:, None]).T
    return np.linalg.solve(np.eye(len(weighted), dtype=np.float32) + weighted @ loadings, weighted @ z)


def _relative_correlation(z: np.ndarray, factors: np.ndarray, training: TrainingFeatures) -> np.ndarray:
    reconstructed = training.loadings @ factors
    correlation = (reconstructed * z).mean(axis=1) / root_mean_square(reconstructed, axis=1)[:, 0]
    return correlation / np.maximum(np.sqrt(training.communality), 1e-6)
