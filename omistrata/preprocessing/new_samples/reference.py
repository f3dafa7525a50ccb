"""What a saved model keeps of each omics, so that it stands alone without any training matrix."""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.new_samples.distribution import TrainingDistribution, probe_of
from omistrata.preprocessing.new_samples.drift import DriftLimits
from omistrata.preprocessing.new_samples.missingness import TrainingMissingness
from omistrata.preprocessing.new_samples.probabilistic_pca import ProbabilisticPCA
from omistrata.preprocessing.new_samples.profiles import FAR, Profile
from omistrata.preprocessing.new_samples.shifts import BEFORE_LOG, BY_SPREAD, FACTOR, OFFSET
from omistrata.preprocessing.new_samples.signatures import signatures
from omistrata.preprocessing.normalisation import LARGEST_LOG, Normalisation
from omistrata.preprocessing.steps.batch_correction import BatchCorrection
from omistrata.preprocessing.steps.fitted_step import FittedStep
from omistrata.preprocessing.steps.scaling import Scaler
from omistrata.storage.matrix import OmicsMatrix
from omistrata.storage.records import stored

TELLING_FEATURES = 20  # with fewer, a sample may look to be on another scale by chance


@stored(
    "omics-reference",
    fields="features normalisation steps scaler lengths unit_share farthest signatures distribution merges_repeats",
    share_within_0_and_1="unit_share",
)
@dataclass
class OmicsReference:
    """How to prepare and check new samples of one omics.

    Attributes
    ----------
    features : list of str
    normalisation : Normalisation
    steps : list of FittedStep
        Those between normalisation and the scaler.
    scaler : Scaler
    lengths : ndarray of shape (n_features,) or None
        In bases, for TPM.
    share_within_0_and_1 : float
        Of training samples, those with every value between 0 and 1.
    farthest : float
        The greatest mean distance, in spreads, at which a sample is still on the training scale.
    signatures : list of str
        Of the training samples.
    distribution : TrainingDistribution or None
        None in a model of format version 1.
    merges_repeats : bool
        False in a model of format version 1 or 2, which was trained on the first row of a repeated feature.
    """

    features: list[str]
    normalisation: Normalisation
    steps: list[FittedStep]
    scaler: Scaler
    lengths: np.ndarray | None
    share_within_0_and_1: float
    farthest: float
    signatures: list[str]
    distribution: TrainingDistribution | None
    merges_repeats: bool = True

    @classmethod
    def of(
        cls,
        view: SplitView,
        steps: list[FittedStep],
        scaler: Scaler,
        profile: Profile,
        distribution: TrainingDistribution,
    ) -> "OmicsReference":
        """From what was measured on a view whose columns are all of training patients."""
        distance = profile.mean_distance
        return cls(
            features=view.omics.features,
            normalisation=view.normalisation,
            steps=steps,
            scaler=scaler,
            lengths=view.lengths,
            share_within_0_and_1=float(profile.ranges.within_0_and_1.mean()),
            farthest=float(max(2 * np.quantile(distance, 0.95), 1.25 * distance.max(), 1.5)),
            signatures=sorted(set(signatures(view.omics, view.columns)) - {""}),
            distribution=distribution,
        )

    def view(self, omics: OmicsMatrix, columns: np.ndarray) -> SplitView:
        """New samples, to be prepared as in training. `omics` has this reference's features, in its order."""
        return SplitView(omics, columns, 0, self.normalisation, self.lengths, steps=self.steps, scaler=self.scaler)

    @property
    def batches(self) -> BatchCorrection | None:
        """The correction of the training batches, if they had one."""
        return next((step for step in self.steps if isinstance(step, BatchCorrection)), None)

    @property
    def limits(self) -> DriftLimits | None:
        """How far ordinary new samples lie from the training samples, if that is known."""
        return self.distribution.limits if self.distribution else None

    @property
    def missingness(self) -> TrainingMissingness:
        """How values were missing in training."""
        return self.distribution.missingness if self.distribution else TrainingMissingness.assumed(len(self.features))

    @property
    def subspace(self) -> ProbabilisticPCA:
        """The model of all scaled features. Where none was saved, the features count as independent."""
        if self.distribution:
            return self.distribution.subspace
        variance = self.scaler.scaled_variance.astype(np.float32)
        return ProbabilisticPCA(np.empty((len(variance), 0), np.float32), variance)

    @property
    def probe(self) -> np.ndarray:
        """The features from which a sample's shifts and factors are estimated."""
        return self.distribution.probe if self.distribution else probe_of(len(self.features))

    @property
    def correctable(self) -> list[str]:
        """The kinds of shift that may be undone.

        Beta values are bounded and their level is biology; other omics' levels were evened out already.
        """
        if self.normalisation.scaling == "sample" or self.normalisation.needs_totals:
            return []
        if self.normalisation.transform == "log":
            return [BEFORE_LOG]
        return [OFFSET, BEFORE_LOG, FACTOR, BY_SPREAD] if self.normalisation.kind in ("continuous", "counts") else []

    @property
    def _has_large_counts(self) -> bool:
        """Whether the mean feature is far above any logarithm even per million, so that a few features can tell."""
        normalisation = self.normalisation
        return normalisation.needs_totals and normalisation.library_size > 2 * LARGEST_LOG * len(self.features)

    def off_scale(self, profile: Profile) -> np.ndarray:
        """For each sample, why it cannot be on the training scale; empty if it can."""
        ranges = profile.ranges
        kind = self.normalisation.kind
        telling = profile.n_features >= TELLING_FEATURES
        unbounded = (self.share_within_0_and_1 == 1) & ((ranges.low < -0.1) | (ranges.high > 1.1))
        bounded = (self.share_within_0_and_1 == 0) & ranges.within_0_and_1 & telling
        small = (ranges.high < LARGEST_LOG) & ~ranges.whole & (telling | self._has_large_counts)
        logarithms = (kind == "counts") & ((ranges.low < 0) | small)
        farthest = np.where(telling, self.farthest, max(self.farthest, FAR / 2))
        far = (kind != "binary") & (profile.mean_distance > farthest)
        reasons = {
            "the model was trained on values between 0 and 1, and these are not": unbounded,
            "these all lie between 0 and 1, and no training sample's did": bounded,
            "the model was trained on counts, and these look like logarithms": logarithms,
            "these lie much farther from the training values than any training sample": far,
        }
        return np.select(list(reasons.values()), list(reasons), "")
