"""How an omics' training samples vary, and the passes that measure it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.new_samples.drift import DriftLimits
from omistrata.preprocessing.new_samples.missingness import TrainingMissingness
from omistrata.preprocessing.new_samples.probabilistic_pca import ProbabilisticPCA, component_count
from omistrata.preprocessing.sample_space import SampleSpacePCA
from omistrata.preprocessing.steps.scaling import Scaler
from omistrata.storage.records import stored

PROBE_FEATURES = 2048
CALIBRATION_PATIENTS = 1000  # the most from which drift limits are set


def probe_of(n_features: int) -> np.ndarray:
    """The features from which a sample's shifts and factors are estimated: all, or a fixed random choice."""
    if n_features <= PROBE_FEATURES:
        return np.arange(n_features)
    return np.sort(np.random.default_rng(0).choice(n_features, PROBE_FEATURES, replace=False))


@dataclass
class Unscaled(BlockAggregator):
    """Some features' values before scaling, NaN where missing: features × every `stride`th column."""

    features: np.ndarray
    stride: int = 1

    @classmethod
    def for_limits(cls, view: SplitView) -> "Unscaled":
        """The probe features of enough training patients to set drift limits."""
        return cls(probe_of(view.omics.n_features), -(-view.training // CALIBRATION_PATIENTS))

    def map(self, block: Block) -> list[np.ndarray]:
        positions, wanted = block.only(self.features)
        return [wanted.unscaled()[:, :: self.stride].copy()] if len(positions) else []

    def finalize(self, total: list[np.ndarray], view: SplitView) -> np.ndarray:
        return np.vstack(total) if total else np.empty((0, len(view.columns[:: self.stride])), np.float32)


@dataclass
class Loadings(BlockAggregator):
    """The `ProbabilisticPCA` of all features, from the training patients' orthonormal principal component scores."""

    scores: np.ndarray

    @classmethod
    def of(cls, view: SplitView, pca: SampleSpacePCA) -> "Loadings":
        """On the leading components of the view's PCA."""
        scores = pca.coordinates[: view.training, : component_count(view.training, view.omics.n_features)]
        return cls(scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-12))

    def map(self, block: Block) -> list[ProbabilisticPCA]:
        part = ProbabilisticPCA.of(block.z_training, self.scores)
        return [ProbabilisticPCA(part.loadings.astype(np.float16), part.noise)]

    def finalize(self, total: list[ProbabilisticPCA], view: SplitView) -> ProbabilisticPCA:
        return ProbabilisticPCA(
            np.vstack([part.loadings for part in total]), np.concatenate([part.noise for part in total])
        )


@dataclass
class CountMissing(BlockAggregator):
    """The `TrainingMissingness` of a view's columns."""

    def map(self, block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
        missing = np.isnan(block.raw())
        counts = missing.sum(axis=1) if missing.any() else np.zeros(len(missing), int)
        return [(counts, np.array([missing[counts > 0].sum(axis=0), missing[counts == 1].sum(axis=0)]))]

    def finalize(self, total: Any, view: SplitView) -> TrainingMissingness:
        by_feature, by_patient = zip(*total)
        return TrainingMissingness.of(np.concatenate(by_feature), *np.sum(by_patient, axis=0))


@stored("training-distribution", fields="subspace missingness probe limits")
@dataclass
class TrainingDistribution:
    """How one omics' training samples vary, for checking new samples and imputing their missing features.

    Attributes
    ----------
    subspace : ProbabilisticPCA
        Of all features.
    missingness : TrainingMissingness
    probe : ndarray of int
        The features that `limits` refer to.
    limits : DriftLimits or None
        None for mutations, and where the features or patients were too few.
    """

    subspace: ProbabilisticPCA
    missingness: TrainingMissingness
    probe: np.ndarray
    limits: DriftLimits | None

    @classmethod
    def of(
        cls,
        view: SplitView,
        scaler: Scaler,
        subspace: ProbabilisticPCA,
        missingness: TrainingMissingness,
        probed: np.ndarray,
    ) -> "TrainingDistribution":
        """From the results of `Loadings`, `CountMissing` and, as `probed`, `Unscaled.for_limits`."""
        probe = probe_of(view.omics.n_features)
        varied = scaler.gain[probe] > 0
        probe = probe[varied]
        limits = DriftLimits.fit(probed[varied], scaler.take(probe), view.normalisation)
        noise = subspace.noise
        if limits is not None:  # the components explain less of new patients than of those they were fitted to
            noise = noise * max(limits.residual / float(noise[probe].mean()), 1)
        return cls(ProbabilisticPCA(subspace.loadings, noise.astype(np.float16)), missingness, probe, limits)
