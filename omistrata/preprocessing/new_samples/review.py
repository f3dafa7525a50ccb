"""Measure new samples of one omics against its reference: what they lack, how they are shifted, and what to impute."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from omistrata.preprocessing.new_samples.drift import Review, one_sided
from omistrata.preprocessing.new_samples.imputation import Imputation
from omistrata.preprocessing.new_samples.probabilistic_pca import Posterior, ProbabilisticPCA
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.new_samples.shifts import BEFORE_LOG, Corrections
from omistrata.preprocessing.steps.scaling import Scaler
from omistrata.storage.matrix import InMemoryMatrix

SAMPLES_AT_A_TIME = 1000
WHOLE_LIBRARY = 0.75  # with less of a library measured, its size is estimated feature by feature


@dataclass(frozen=True)
class MissingCounts:
    """What each sample of an omics lacks. Every attribute has the shape (n_samples,).

    Attributes
    ----------
    n_missing : ndarray
        Of the model's features.
    unusual : ndarray of bool
        Whether that is more than training samples lacked, so that the sample is imputed.
    library_share : ndarray
        The share of a library that the measured features are expected to hold; 1 unless the sample is unusual.
    """

    n_missing: np.ndarray
    unusual: np.ndarray
    library_share: np.ndarray

    @classmethod
    def of(cls, omics: InMemoryMatrix, reference: OmicsReference) -> "MissingCounts":
        """Count over `omics`, which has the reference's features in its order."""
        missingness = reference.missingness
        typical = np.zeros(omics.n_features)  # each feature's share of a training library
        if reference.normalisation.needs_totals and reference.normalisation.scaling != "sample":
            typical = np.exp2(reference.scaler.centre.astype(float)) - 1
            typical /= typical @ (1 - missingness.rates.astype(float)) + 1e-9
        sums = np.zeros((3, len(omics.samples)))
        for index in omics.blocks:
            span = omics.span(index)
            missing = np.isnan(omics.values[span])
            if missing.any():
                weights = np.array([np.ones(len(missing)), missingness.rates[span] == 0, typical[span]], np.float32)
                sums += weights @ missing.astype(np.float32)
        n_missing, n_never_missing_before, missing_share = sums
        unusual = missingness.unusual(n_missing, n_never_missing_before)
        measured_share = np.maximum(typical.sum() - missing_share, 1e-3) if typical.any() else 1.0
        return cls(n_missing, unusual, np.where(unusual, measured_share, 1))


@dataclass
class ProbeValues:
    """New samples' values of the reference's probe features, on which their corrections and imputations rest.

    Attributes
    ----------
    reference : OmicsReference
    values : ndarray of shape (n_probe_features, n_samples)
        Before corrections and scaling, NaN where missing.
    unusual, library_share : ndarray of shape (n_samples,)
        As in `MissingCounts`.
    """

    reference: OmicsReference
    values: np.ndarray
    unusual: np.ndarray
    library_share: np.ndarray

    def review(self) -> Review:
        """Each sample's correction and fault, from that sample alone."""
        n_samples = self.values.shape[1]
        corrections = Corrections.none(n_samples)
        faults = np.full(n_samples, "", object)
        limits = self.reference.limits
        if limits is None:
            return Review(corrections, faults)
        scaler, subspace, hidden = self._scaler, self._subspace, self._hidden
        for batch in np.array_split(np.arange(n_samples), -(-n_samples // SAMPLES_AT_A_TIME)):
            partial = batch[self.library_share[batch] < WHOLE_LIBRARY]
            if len(partial):
                corrections.kinds[partial] = BEFORE_LOG
                corrections.sizes[partial] = limits.depth(self.values[:, partial], hidden[:, partial], scaler, subspace)
            levelled = corrections.take(batch).apply(self.values[:, batch], scaler)
            review = limits.review(levelled, hidden[:, batch], scaler, subspace, self.reference.correctable)
            faults[batch] = review.faults
            shifted = review.corrections.made
            corrections.kinds[batch[shifted]] = review.corrections.kinds[shifted]
            corrections.sizes[batch[shifted]] = review.corrections.sizes[shifted]
        return Review(corrections, faults)

    def scaled(self, corrections: Corrections) -> np.ndarray:
        """A corrected and scaled copy of `values`."""
        return self._scaler.transform(corrections.apply(self.values, self._scaler))

    def cohort_fault(self, z: np.ndarray, review: Review) -> str:
        """What is wrong with the samples as a whole, given their `scaled` values; empty if nothing."""
        if limits := self.reference.limits:
            thinned = np.arange(0, z.shape[1], -(-z.shape[1] // SAMPLES_AT_A_TIME))
            return limits.cohort_fault(z[:, thinned], self._hidden[:, thinned], self._subspace, review.take(thinned))
        if self.reference.normalisation.kind in ("continuous", "counts"):
            return one_sided(z[:, review.usable])
        return ""

    def imputation(self, z: np.ndarray, usable: np.ndarray) -> Imputation | None:
        """That of the `usable` samples, given everyone's `scaled` values; None if none of them needs any."""
        imputed = self.unusual[usable]
        if not imputed.any():
            return None
        posterior = Posterior(self._subspace, self._hidden[:, usable])
        return Imputation.of(self.reference.subspace, self.reference.missingness, imputed, z[:, usable], posterior)

    @cached_property
    def _hidden(self) -> np.ndarray:
        """The values to impute. Gaps like those of training count as the mean, as they did there."""
        return np.isnan(self.values) & self.unusual

    @cached_property
    def _scaler(self) -> Scaler:
        return self.reference.scaler.take(self.reference.probe)

    @cached_property
    def _subspace(self) -> ProbabilisticPCA:
        return self.reference.subspace.take(self.reference.probe)
