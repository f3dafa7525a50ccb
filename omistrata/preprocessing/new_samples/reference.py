"""A model that stands alone: its lenses act on features, and it holds no training matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.new_samples.drift import DriftLimits
from omistrata.preprocessing.new_samples.imputation import Missingness
from omistrata.preprocessing.new_samples.probabilistic_pca import ProbabilisticPCA
from omistrata.preprocessing.new_samples.shifts import BEFORE_LOG, BY_SPREAD, FACTOR, OFFSET
from omistrata.preprocessing.normalisation import LARGEST_LOG, Normalisation, SampleRanges
from omistrata.preprocessing.scaling import Scaler
from omistrata.storage.matrix import OmicsMatrix
from omistrata.storage.records import digest, stored

FAR = 10.0  # spreads; a value counts as no farther than this from its centre
TYPICAL_FEATURES = 256  # of each block, for judging a sample's scale
TELLING_FEATURES = 20
SIGNED_FEATURES = 32
PROBE_FEATURES = 2048
CALIBRATION_PATIENTS = 1000


@stored("sample-profile", fields="ranges distance")
@dataclass
class Profile:
    """For each sample: its range, and its values' mean distance from the training centres, in spreads."""

    ranges: SampleRanges
    distance: np.ndarray  # (sum and count, samples)

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(self.ranges + other.ranges, self.distance + other.distance)

    @property
    def mean_distance(self) -> np.ndarray:
        return self.distance[0] / np.maximum(self.distance[1], 1)


@dataclass
class Profiles(BlockAggregator):
    def map(self, block: Block) -> Profile:
        _, few = block.only(block.features[:: -(-len(block.features) // TYPICAL_FEATURES)])
        varied = (scaler := few.scaler).steps[0, 1] > 0
        distance = np.minimum(np.abs(scaler.deviations(few.prepared())[varied]), FAR)
        return Profile(SampleRanges.of(few.raw()), np.array([np.nansum(distance, 0), (distance >= 0).sum(axis=0)]))


def probe_of(width: int) -> np.ndarray:
    """The features from which a sample's shifts and factors are estimated: all, or a fixed random choice."""
    if width <= PROBE_FEATURES:
        return np.arange(width)
    return np.sort(np.random.default_rng(0).choice(width, PROBE_FEATURES, replace=False))


@dataclass
class Unscaled(BlockAggregator):
    """Some features' values before scaling, NaN where missing: features × every `stride`th column."""

    features: np.ndarray
    stride: int = 1

    def map(self, block: Block) -> list[np.ndarray]:
        places, wanted = block.only(self.features)
        return [wanted.prepared()[:, :: self.stride].copy()] if len(places) else []

    def finalize(self, total: list[np.ndarray], view: SplitView) -> np.ndarray:
        return np.vstack(total) if total else np.empty((0, len(view.columns[:: self.stride])), np.float32)


@dataclass
class Loadings(BlockAggregator):
    """Every feature's loadings, from the training patients' orthonormal principal component scores."""

    scores: np.ndarray

    def map(self, block: Block) -> list[ProbabilisticPCA]:
        part = ProbabilisticPCA.of(block.z_training, self.scores)
        return [ProbabilisticPCA(part.loadings.astype(np.float16), part.noise)]

    def finalize(self, total: list[ProbabilisticPCA], view: SplitView) -> ProbabilisticPCA:
        return ProbabilisticPCA(
            np.vstack([part.loadings for part in total]), np.concatenate([part.noise for part in total])
        )


@dataclass
class Gaps(BlockAggregator):
    """How the training patients' values are missing."""

    def map(self, block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
        missing = np.isnan(block.raw())
        counts = missing.sum(axis=1) if missing.any() else np.zeros(len(missing), int)
        return [(counts, np.array([missing[counts > 0].sum(axis=0), missing[counts == 1].sum(axis=0)]))]

    def finalize(self, total: Any, view: SplitView) -> Missingness:
        by_feature, by_patient = zip(*total)
        return Missingness.of(np.concatenate(by_feature), *np.sum(by_patient, axis=0))


def signatures(omics: OmicsMatrix, columns: np.ndarray) -> list[str]:
    """A hash of each sample's first values, by which to know it again; empty if they are too plain for that."""
    values = np.nan_to_num(omics.block(0)[:SIGNED_FEATURES, columns].T)
    return [digest(row)[:16] if len(set(row)) >= SIGNED_FEATURES // 4 else "" for row in values]


@stored("training-distribution", fields="subspace missingness probe limits")
@dataclass
class TrainingDistribution:
    """How one omics' training samples vary, for checking new samples and imputing their missing features.

    Attributes
    ----------
    subspace : ProbabilisticPCA
        Of all features.
    missingness : Missingness
    probe : ndarray of int
        The features that `limits` refer to.
    limits : DriftLimits or None
        None for mutations, and where the features or patients were too few.
    """

    subspace: ProbabilisticPCA
    missingness: Missingness
    probe: np.ndarray
    limits: DriftLimits | None

    @classmethod
    def of(
        cls, view: SplitView, scaler: Scaler, subspace: ProbabilisticPCA, missingness: Missingness, probed: np.ndarray
    ) -> "TrainingDistribution":
        """`probed` holds training patients' unscaled values of the features `probe_of(view.omics.n_features)`."""
        probe = probe_of(view.omics.n_features)
        varied = scaler.steps[0, 1, probe] > 0
        probe = probe[varied]
        limits = DriftLimits.fit(probed[varied], scaler.take(probe), view.normalisation)
        noise = subspace.noise
        if limits is not None:  # the components explain less of new patients than of those they were fitted to
            noise = noise * max(limits.residual / float(noise[probe].mean()), 1)
        return cls(ProbabilisticPCA(subspace.loadings, noise.astype(np.float16)), missingness, probe, limits)


@stored("omics-reference", fields="features normalisation scaler lengths unit_share farthest signatures distribution")
@dataclass
class OmicsReference:
    """What a saved model knows of one omics."""

    features: list[str]
    normalisation: Normalisation
    scaler: Scaler
    lengths: np.ndarray | None
    unit_share: float  # of training samples with every value between 0 and 1
    farthest: float  # the greatest mean distance at which a sample is still on the training scale
    signatures: list[str]  # of the training samples
    distribution: TrainingDistribution | None  # None in a model of format version 1

    @classmethod
    def of(
        cls, view: SplitView, scaler: Scaler, training: Profile, distribution: TrainingDistribution
    ) -> "OmicsReference":
        distance = training.mean_distance
        farthest = max(2 * np.quantile(distance, 0.95), 1.25 * distance.max(), 1.5)
        share = float(training.ranges.unit.mean())
        seen = sorted(set(signatures(view.omics, view.columns)) - {""})
        return cls(
            view.omics.features, view.normalisation, scaler, view.lengths, share, float(farthest), seen, distribution
        )

    @property
    def missingness(self) -> Missingness:
        return self.distribution.missingness if self.distribution else Missingness.assumed(len(self.features))

    @property
    def subspace(self) -> ProbabilisticPCA:
        """Where none was saved, the features count as independent."""
        if self.distribution:
            return self.distribution.subspace
        gain = self.scaler.steps[0, 1]
        variance = gain > 0 if len(self.scaler.steps) == 2 else self.scaler.variance * gain**2
        return ProbabilisticPCA(np.empty((len(gain), 0), np.float32), variance.astype(np.float32))

    @property
    def probe(self) -> np.ndarray:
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

    def off_scale(self, profile: Profile) -> np.ndarray:
        """For each sample, why it cannot be on the training scale; empty if it can."""
        ranges, kind, telling = profile.ranges, self.normalisation.kind, profile.distance[1] >= TELLING_FEATURES
        reasons = {
            "the model was trained on values between 0 and 1, and these are not": (self.unit_share == 1)
            & ((ranges.low < -0.1) | (ranges.high > 1.1)),
            "these all lie between 0 and 1, and no training sample's did": (self.unit_share == 0)
            & ranges.unit
            & telling,
            "the model was trained on counts, and these look like logarithms": (kind == "counts")
            & ((ranges.low < 0) | ((ranges.high < LARGEST_LOG) & ~ranges.whole & telling)),
            "these lie much farther from the training values than any training sample": (kind != "binary")
            & (profile.mean_distance > np.where(telling, self.farthest, max(self.farthest, FAR / 2))),
        }
        return np.select(list(reasons.values()), list(reasons), "")
