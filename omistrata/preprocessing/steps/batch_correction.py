"""Give every cohort or batch the same centre and spread in each feature, as ComBat does without covariates.

The outcome is never a covariate: keeping its effect would plant it in the values wherever it is confounded with the
batch (Nygaard, Rødland and Hovig, Biostatistics 2016).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import fdtri

from omistrata.preprocessing.steps.fitted_step import FittedStep
from omistrata.preprocessing.steps.scaling import Scaler
from omistrata.storage.records import stored

if TYPE_CHECKING:
    from omistrata.preprocessing.blocks import SplitView

UNCORRECTED = -1  # the batch of a sample that is left as it is
PRIOR_SAMPLES = 4  # a batch's log spread is drawn towards the common one, with this weight
LARGEST_GAIN = 30
COMMON_ZEROS = 0.05  # the share of zeros from which a feature that is never negative counts as faint
FAINT_DIFFERS_P = 0.05
FARTHEST = 5  # spreads


@stored("batch-correction", fields="names gain offset")
@dataclass
class BatchCorrection(FittedStep):
    """The map ``gain * value + offset`` for each batch and feature. `SplitView.batches` numbers the samples' batches.

    A faint feature, which is often zero, takes few values. Moved, those would tell a tree the batch. So it stays as it
    is where the batches' means agree, and becomes missing where they do not.

    Attributes
    ----------
    names : list of str
    gain, offset : ndarray of shape (n_batches, n_features)
    """

    names: list[str]
    gain: np.ndarray
    offset: np.ndarray

    @classmethod
    def applies_to(cls, view: "SplitView") -> bool:
        return view.batches is not None

    @classmethod
    def fit(cls, training: np.ndarray, view: "SplitView") -> Self:
        assert view.batches is not None
        batches = view.batches[: view.training]
        members = (batches[:, None] == np.arange(len(view.batch_names))).astype(np.float32)
        counted = ~np.isnan(training)
        sizes = counted.astype(np.float32) @ members
        means = np.where(counted, training, 0) @ members / np.maximum(sizes, 1)
        squares = np.square(np.where(counted, training - means[:, batches], 0)) @ members

        freedom = np.maximum(sizes - 1, 0)
        common_mean = (means * sizes).sum(axis=1, keepdims=True) / np.maximum(sizes.sum(axis=1, keepdims=True), 1)
        common = squares.sum(axis=1, keepdims=True) / np.maximum(freedom.sum(axis=1, keepdims=True), 1)
        ratio = np.divide(common * freedom, squares, out=np.ones_like(squares), where=squares > 0)
        gain = np.clip(ratio ** (freedom / (freedom + PRIOR_SAMPLES) / 2), 1 / LARGEST_GAIN, LARGEST_GAIN)
        offset = np.where(sizes > 0, common_mean - gain * means, 0)

        faint = ((training == 0).mean(axis=1) > COMMON_ZEROS) & ~(training < 0).any(axis=1)
        n_contrasts = max(members.shape[1] - 1, 1)
        between = (sizes * np.square(means - common_mean)).sum(axis=1) / n_contrasts
        differs = between > common[:, 0] * fdtri(
            n_contrasts, max(len(batches) - n_contrasts - 1, 1), 1 - FAINT_DIFFERS_P
        )
        gain[faint], offset[faint], offset[faint & differs] = 1, 0, np.nan
        return cls(list(view.batch_names), gain.T.astype(np.float32), offset.T.astype(np.float32))

    def transform(self, values: np.ndarray, view: "SplitView") -> np.ndarray:
        return values if view.batches is None else self.corrected(values, view.batches)

    def corrected(self, values: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """A corrected copy of `values` (n_features, n_samples), for samples of these `batches`."""
        moved = values * self.gain.T[:, batches] + self.offset.T[:, batches]
        return np.where(batches == UNCORRECTED, values, moved)

    def likeliest(self, values: np.ndarray, scaler: Scaler) -> np.ndarray:
        """The batch that each new sample resembles most, by the likelihood of its `values` (n_features, n_samples)."""
        misfits = []
        for batch, gain in enumerate(self.gain):
            deviations = scaler.deviations(self.corrected(values, np.full(values.shape[1], batch)))
            misfits.append(np.nansum(np.minimum(np.abs(deviations), FARTHEST) ** 2 / 2 - np.log(gain)[:, None], 0))
        return np.argmin(misfits, axis=0)
