"""Give every cohort or batch the same centre and spread in each feature, as ComBat does without covariates.

The outcome is never a covariate: keeping its effect would plant it in the values wherever it is confounded with the
batch (Nygaard, Rødland and Hovig, Biostatistics 2016).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import chdtri

from omistrata.preprocessing.steps.fitted_step import FittedStep
from omistrata.preprocessing.steps.scaling import Scaler
from omistrata.storage.records import stored

if TYPE_CHECKING:
    from omistrata.preprocessing.blocks import SplitView

UNCORRECTED = -1  # the batch of a sample that is left as it is
PRIOR_SAMPLES = 4  # a batch's log spread is drawn towards the common one, with this weight
LARGEST_GAIN = 30
COMMON_ZEROS = 0.02  # the share of zeros from which they count as "not detected"
ZEROS_DIFFER_P = 0.001
FARTHEST = 5  # spreads


@stored("batch-correction", fields="gain offset keeps_zeros")
@dataclass
class BatchCorrection(FittedStep):
    """The map ``gain * value + offset`` for each batch and feature. `SplitView.batches` numbers the samples' batches.

    Zeros that mean "not detected" stay zeros: moved, they would tell a tree the batch. A feature that some batches
    detect far more often than others cannot be evened out, and becomes missing.

    Attributes
    ----------
    gain, offset : ndarray of shape (n_batches, n_features)
    keeps_zeros : ndarray of bool, of shape (n_features,)
    """

    gain: np.ndarray
    offset: np.ndarray
    keeps_zeros: np.ndarray

    @classmethod
    def applies_to(cls, view: "SplitView") -> bool:
        return view.batches is not None

    @classmethod
    def fit(cls, training: np.ndarray, view: "SplitView") -> Self:
        assert view.batches is not None
        batches = view.batches[: view.training]
        members = (batches[:, None] == np.arange(view.batches.max() + 1)).astype(np.float32)
        zeros = training == 0
        keeps_zeros = (zeros.mean(axis=1) > COMMON_ZEROS) & ~(training < 0).any(axis=1)
        zeros &= keeps_zeros[:, None]
        counted = ~np.isnan(training) & ~zeros
        sizes = counted.astype(np.float32) @ members
        means = np.where(counted, training, 0) @ members / np.maximum(sizes, 1)
        squares = np.square(np.where(counted, training - means[:, batches], 0)) @ members

        freedom = np.maximum(sizes - 1, 0)
        common_mean = (means * sizes).sum(axis=1, keepdims=True) / np.maximum(sizes.sum(axis=1, keepdims=True), 1)
        common = squares.sum(axis=1, keepdims=True) / np.maximum(freedom.sum(axis=1, keepdims=True), 1)
        ratio = np.divide(common * freedom, squares, out=np.ones_like(squares), where=squares > 0)
        gain = np.clip(ratio ** (freedom / (freedom + PRIOR_SAMPLES) / 2), 1 / LARGEST_GAIN, LARGEST_GAIN)
        offset = np.where(sizes > 0, common_mean - gain * means, 0)
        lopsided = _rates_differ(zeros.astype(np.float32) @ members, sizes)
        offset[lopsided] = np.nan
        return cls(gain.T.astype(np.float32), offset.T.astype(np.float32), keeps_zeros & ~lopsided)

    def transform(self, values: np.ndarray, view: "SplitView") -> np.ndarray:
        return values if view.batches is None else self.corrected(values, view.batches)

    def corrected(self, values: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """A corrected copy of `values` (n_features, n_samples), for samples of these `batches`."""
        moved = values * self.gain.T[:, batches] + self.offset.T[:, batches]
        return np.where((batches == UNCORRECTED) | (self.keeps_zeros[:, None] & (values == 0)), values, moved)

    def likeliest(self, values: np.ndarray, scaler: Scaler) -> np.ndarray:
        """The batch that each new sample resembles most, by the likelihood of its `values` (n_features, n_samples)."""
        misfits = []
        for batch, gain in enumerate(self.gain):
            deviations = scaler.deviations(self.corrected(values, np.full(values.shape[1], batch)))
            misfits.append(np.nansum(np.minimum(np.abs(deviations), FARTHEST) ** 2 / 2 - np.log(gain)[:, None], 0))
        return np.argmin(misfits, axis=0)


def _rates_differ(zeros: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Pearson's test of each feature's counts, which have the shape (n_features, n_batches)."""
    sizes = zeros + others
    rate = zeros.sum(axis=1, keepdims=True) / np.maximum(sizes.sum(axis=1, keepdims=True), 1)
    statistic = (np.square(zeros - rate * sizes) / np.maximum(sizes * rate * (1 - rate), 1e-6)).sum(axis=1)
    return statistic > chdtri(max(zeros.shape[1] - 1, 1), ZEROS_DIFFER_P)
