"""Tail probabilities of a score statistic, where the normal approximation fails.

The score is S = Σ xᵢ rᵢ. Under the null, the residuals r are taken as draws from their own empirical
distribution, with cumulant generating function K₀, so S has K(t) = Σ K₀(t xᵢ), as in SPACox (Bi et al. 2020).
With t the maximiser of t s − K(t), Esscher's saddlepoint approximation is

    P(S ≥ s) ≈ exp(K(t) − t s) × exp(v²/2) Φ(−v) × t h / (1 − exp(−t h)),    v = t √K''(t)

The last factor allows for a score that moves in steps of h, as a rare mutation's does against a class. The
first alone is Chernoff's bound, which caps the result.

K depends on a feature only through the histogram of its values. So K₀ is tabulated once, for each bin and a
grid of t, and one matrix product gives K for a whole block of features.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

HALF_BINS = 32
BIN_VALUES = np.arange(-HALF_BINS, HALF_BINS + 1, dtype=np.float32) / HALF_BINS
RESIDUAL_BINS = 256
GRID_POINTS = 48
STRONGEST_TILT = 12.0  # t times the residuals' range; past this, the rounding into bins would decide the tail


def value_histograms(x: np.ndarray) -> np.ndarray:
    """Count each feature's values in the bins of `BIN_VALUES`, relative to its largest absolute value.

    Parameters
    ----------
    x : ndarray of shape (n_features, n_samples)

    Returns
    -------
    ndarray of shape (n_features, n_bins)
    """
    largest = np.maximum(np.maximum(x.max(axis=1), -x.min(axis=1)), 1e-30)
    scaled = x * (HALF_BINS / largest)[:, None]
    scaled += HALF_BINS + 0.5
    bins = scaled.astype(np.intp)
    bins += len(BIN_VALUES) * np.arange(len(x))[:, None]
    counts = np.bincount(bins.ravel(), minlength=len(x) * len(BIN_VALUES))
    return counts.reshape(len(x), len(BIN_VALUES)).astype(np.float32)


@dataclass
class ScoreTail:
    """The null distribution of scores against one column of residuals.

    Attributes
    ----------
    tilts : ndarray of shape (n_tilts,)
        The grid of t.
    cumulants, curvatures : ndarray of shape (n_tilts, n_bins)
        K₀(t x) and its second derivative in t, for x at each of `BIN_VALUES`.
    step : float
        The widest gap between the standardised residuals.
    """

    tilts: np.ndarray
    cumulants: np.ndarray
    curvatures: np.ndarray
    step: float

    @classmethod
    def fit(cls, residuals: np.ndarray) -> "ScoreTail":
        """Tabulate K₀ for residuals of shape (n_samples,), which must vary."""
        standard = (residuals - residuals.mean()) / residuals.std()
        counts = np.histogram(standard, RESIDUAL_BINS)[0]
        sums = np.histogram(standard, RESIDUAL_BINS, weights=standard)[0]
        points, shares = sums[counts > 0] / counts[counts > 0], counts[counts > 0] / len(standard)
        tilts = np.geomspace(1e-3, 1, GRID_POINTS) * STRONGEST_TILT / np.ptp(points)
        tilted = shares * np.exp(np.outer(tilts, BIN_VALUES)[:, :, None] * points)
        total = tilted.sum(axis=2)
        variance = np.maximum(tilted @ points**2 / total - (tilted @ points / total) ** 2, 0)
        cumulants, curvatures = np.log(total), variance * BIN_VALUES**2
        return cls(tilts, cumulants.astype(np.float32), curvatures.astype(np.float32), float(np.diff(points).max()))

    def log_p(self, z: np.ndarray, histograms: np.ndarray) -> np.ndarray:
        """The logarithm of the two-sided p-value: twice the tail on the side of the score.

        Parameters
        ----------
        z : ndarray of shape (n_features,)
            Scores, in null standard deviations.
        histograms : ndarray of shape (n_features, n_bins)
            From `value_histograms`.

        Returns
        -------
        ndarray of shape (n_features,)
        """
        counts = np.where(z[:, None] < 0, histograms[:, ::-1], histograms)
        score = np.abs(z) * np.sqrt(counts @ BIN_VALUES**2)
        rates = np.outer(score, self.tilts.astype(np.float32)) - counts @ self.cumulants.T
        best = rates.argmax(axis=1)
        tilt = self.tilts[best]
        v = tilt * np.sqrt(np.einsum("ij,ij->i", counts, self.curvatures[best]))
        lattice = 1 / special.exprel(-tilt * self.step * _widest_gap(counts))
        factor = np.minimum(special.erfcx(v / np.sqrt(2)) / 2 * lattice, 1)
        return np.minimum(np.log(2 * factor) - rates[np.arange(len(z)), best], 0)


def _widest_gap(histograms: np.ndarray) -> np.ndarray:
    """The greatest distance between neighbouring occupied bins: about 1 for a mutation, and small for expression."""
    features, bins = np.nonzero(histograms)
    first = np.flatnonzero(np.diff(features, prepend=-1))
    gaps = np.diff(bins, prepend=0)
    gaps[first] = 0
    return np.maximum.reduceat(gaps, first) / HALF_BINS
