"""Whether batches of one omics differ by more than their patients do."""

import numpy as np

from omistrata.preprocessing.new_samples.distribution import probe_of
from omistrata.preprocessing.new_samples.drift import DriftLimits
from omistrata.preprocessing.new_samples.probabilistic_pca import ProbabilisticPCA
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.steps.scaling import Scaler

SLIGHT, GROSS = 0.01, 0.5  # shares of the variance that lie between batches
FEWEST_IN_REFERENCE = 40  # samples; fewer do not show how far patients differ
MOST_SET_ASIDE = 0.1  # the share of a comparable batch's samples that may look unlike the others


def are_comparable(
    values: np.ndarray, batches: np.ndarray, normalisation: Normalisation, reference: int | None = None
) -> bool:
    """Whether every batch would pass for new patients of the reference batch.

    Batches that differ only along its own principal components hold other patients, and are comparable.

    Parameters
    ----------
    values : ndarray of shape (n_features, n_samples)
        Normalised, and NaN where missing.
    batches : ndarray of shape (n_samples,)
    normalisation : Normalisation
    reference : int, optional
        By default, the largest batch.
    """
    values = values[probe_of(len(values))]
    numbers, sizes = np.unique(batches, return_counts=True)
    if len(numbers) < 2 or (between := _share_between(values, batches, normalisation)) < SLIGHT:
        return True
    reference = numbers[sizes.argmax()] if reference is None else reference
    if between > GROSS or (batches == reference).sum() < FEWEST_IN_REFERENCE:
        return False
    z = values[:, batches == reference].copy()
    scaler = Scaler.fit_scale(z, z.shape[1], normalisation)
    varied = np.flatnonzero(scaler.gain > 0)
    values, scaler, subspace = values[varied], scaler.take(varied), ProbabilisticPCA.fit(z[varied])
    limits = DriftLimits.fit(values[:, batches == reference], scaler, normalisation)
    if limits is None:
        return False
    for number in numbers[numbers != reference]:
        other = values[:, batches == number]
        missing = np.isnan(other)
        review = limits.review(other, missing, scaler, subspace, kinds=[])
        if (~review.usable).mean() > MOST_SET_ASIDE:
            return False
        if limits.cohort_fault(scaler.transform(other.copy()), missing, subspace, review):
            return False
    return True


def _share_between(values: np.ndarray, batches: np.ndarray, normalisation: Normalisation) -> float:
    """The share of all scaled features' variance that the batches explain beyond chance (epsilon squared)."""
    z = values.copy()
    Scaler.fit_scale(z, z.shape[1], normalisation)
    numbers = np.unique(batches)
    within = sum(z[:, batches == number].var(axis=1).sum() * (batches == number).sum() for number in numbers)
    return float(1 - within / max(len(batches) - len(numbers), 1) / max(z.var(axis=1, ddof=1).sum(), 1e-12))
