"""Align each sample by itself, so that it needs no other patient.

A sample's values are regressed, over its features, on the features' training centres and spreads. The residuals hold
the patient's biology and the platform's offset of each feature. The offsets are alike in size, so a feature tells the
more, the more it varied in training; and they are mostly unrelated to the training patients' principal components, so
the residuals are drawn towards those. Offsets that do follow a component cannot be told from biology.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.cohort_effects.aligner import Aligner, TrainingFeatures, root_mean_square
from omistrata.preprocessing.new_samples.probabilistic_pca import Posterior, ProbabilisticPCA

RECONSTRUCTED, MEASURED = 0.525, 0.3  # the SDs of the two parts of a sample's scaled values
SPREAD_FLOOR = 0.1  # as a share of the median spread


@dataclass
class SampleAligner(Aligner):
    """The parameters of some samples, each from that sample alone.

    Attributes
    ----------
    typical_spread : float
        The probe's median spread in training.
    coefficients : ndarray of shape (3, n_samples)
        Of the regression.
    residual_sd : ndarray of shape (n_samples,)
    gain : ndarray of shape (n_samples,)
        Brings the weighted residuals to the SD `MEASURED`.
    factors : ndarray of shape (n_components, n_samples)
    """

    typical_spread: float
    coefficients: np.ndarray
    residual_sd: np.ndarray
    gain: np.ndarray
    factors: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, training: TrainingFeatures) -> "SampleAligner":
        """From the probe's normalised `values`, of shape (n_features, n_samples)."""
        typical_spread = float(np.median(training.spread))
        missing = np.isnan(values)
        share_measured = np.sqrt(np.maximum(1 - missing.mean(axis=0), 1e-6))
        coefficients, residuals = regress_on_training(values, training, typical_spread)
        residual_sd = root_mean_square(residuals, axis=0)[0] / share_measured
        z = _weighted(residuals / residual_sd, training)
        gain = MEASURED * share_measured / root_mean_square(z, axis=0)[0]
        factors = Posterior(ProbabilisticPCA(training.loadings, np.ones(len(z))), missing).factors(z * gain).T
        factors *= RECONSTRUCTED / root_mean_square(training.loadings @ factors, axis=0)
        return cls(typical_spread, coefficients, residual_sd, gain, factors)

    def scaled(self, values: np.ndarray, training: TrainingFeatures) -> np.ndarray:
        residuals = np.nan_to_num(values - _design(training, self.typical_spread) @ self.coefficients)
        z = _weighted(residuals / self.residual_sd, training) * self.gain + training.loadings @ self.factors
        return z * training.sd[:, None]


def regress_on_training(
    values: np.ndarray, training: TrainingFeatures, typical_spread: float, *further: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's least squares over its measured features. Gives the coefficients, and residuals with 0 in gaps.

    Any `further` regressors have the shape (n_features,).
    """
    design = np.column_stack([_design(training, typical_spread), *further])
    measured = (~np.isnan(values)).astype(float)
    products = np.tensordot(measured, design[:, :, None] * design[:, None, :], axes=(0, 0))
    inverses = np.linalg.pinv(products, rcond=1e-10, hermitian=True)
    coefficients = np.einsum("pij,jp->ip", inverses, design.T @ np.nan_to_num(values))
    return coefficients, np.nan_to_num(values - design @ coefficients)


def _design(training: TrainingFeatures, typical_spread: float) -> np.ndarray:
    spread = training.spread / typical_spread
    return np.array([np.ones(len(spread)), training.centre / typical_spread, np.log(spread + SPREAD_FLOOR)], float).T


def _weighted(residuals: np.ndarray, training: TrainingFeatures) -> np.ndarray:
    return np.arcsinh(residuals) * training.spread[:, None]
