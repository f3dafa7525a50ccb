"""New patients' missing features: which to impute, their conditional means, and draws around those means."""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.new_samples.probabilistic_pca import Posterior, ProbabilisticPCA
from omistrata.preprocessing.projection import LinearProjection
from omistrata.preprocessing.scaling import CLIP, Scaler
from omistrata.storage.records import stored

LEAST_COVERAGE = 0.5  # of the features that the sparser training patients had
ASSUMED_MISSING = 0.1  # of a training patient's features, where a model does not say
DRAWS = 32
DRAWN_FEATURES = 1024  # beyond this many missing features, a random choice of them stands for the rest


@stored("missingness", fields="rates usual usual_unseen fewest patients")
@dataclass
class Missingness:
    """How values were missing in training, where each counted as its feature's mean.

    Attributes
    ----------
    rates : ndarray of shape (features,)
        The share of patients who lacked each feature.
    usual, usual_unseen : float
        The most features that a patient like them lacks: of all, and of those that no other patient lacked.
    fewest : float
        The least number of features that a patient needs.
    patients : int
        How many training patients there were; 1 if that is unknown.
    """

    rates: np.ndarray
    usual: float
    usual_unseen: float
    fewest: float
    patients: int

    @classmethod
    def of(cls, by_feature: np.ndarray, by_patient: np.ndarray, alone: np.ndarray) -> "Missingness":
        """From counts of missing values. `alone` counts, for each patient, the features that only they lack."""
        fewest = LEAST_COVERAGE * (len(by_feature) - np.quantile(by_patient, 0.95))
        rates = (by_feature / len(by_patient)).astype(np.float16)
        unseen = max(_most_usual(alone), 4.0) if by_patient.any() else 0.0
        return cls(rates, _most_usual(by_patient), unseen, float(fewest), len(by_patient))

    @classmethod
    def assumed(cls, features: int) -> "Missingness":
        """For a model that was saved without it."""
        usual = ASSUMED_MISSING * features
        return cls(np.zeros(features, np.float16), usual, usual, LEAST_COVERAGE * features, 1)

    def unusual(self, missing: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        """Which patients lack more than training patients did, from their counts of missing features."""
        return (missing > self.usual) | (unseen > self.usual_unseen)


def _most_usual(counts: np.ndarray) -> float:
    """The greatest count with a margin, unless that is an outlier's."""
    high = min(counts.max(), 2 * np.quantile(counts, 0.95) + 4)
    return float(high + 3 * np.sqrt(high))


@dataclass
class Imputation:
    """The conditional distribution of the missing values of one omics, under probabilistic PCA.

    Attributes
    ----------
    subspace : ProbabilisticPCA
    wanted : ndarray of bool, of shape (features,)
        The features that are imputed. The others were mostly missing or constant in training.
    patients : ndarray of bool, of shape (patients,)
        Those who lack unusually many. The others are treated as in training.
    factors : ndarray of shape (patients, components)
    roots : ndarray of shape (patients, components, components)
        Square roots of the covariances of their errors.
    """

    subspace: ProbabilisticPCA
    wanted: np.ndarray
    patients: np.ndarray
    factors: np.ndarray
    roots: np.ndarray

    @classmethod
    def of(
        cls,
        subspace: ProbabilisticPCA,
        missingness: Missingness,
        patients: np.ndarray,
        z: np.ndarray,
        posterior: Posterior,
    ) -> "Imputation":
        """`z` and `posterior` are of the probe features, for all patients."""
        wanted = (missingness.rates < 0.5) & (subspace.noise > 0)
        roots = posterior.error_roots(missingness.patients)
        return cls(subspace, wanted, patients, posterior.factors(z).astype(np.float32), roots.astype(np.float32))

    def fill(self, z: np.ndarray, missing: np.ndarray, features: np.ndarray) -> np.ndarray:
        """`z` of shape (these features, patients), with conditional means where it is `missing`."""
        missing = missing & self.patients & self.wanted[features, None]
        rows, filled = np.flatnonzero(missing.any(axis=1)), z.copy()
        means = self.subspace.take(features[rows]).loadings @ self.factors.T
        filled[rows] = np.where(missing[rows], means.clip(-CLIP, CLIP), z[rows])
        return filled

    def draw(
        self, patient: int, missing: np.ndarray, projections: list[LinearProjection], binary: Scaler | None, seed: int
    ) -> list[np.ndarray]:
        """How far each lens' values lie from those at the conditional means, in `DRAWS` imputations.

        Parameters
        ----------
        patient : int
        missing : ndarray of bool, of shape (features,)
        projections : list of LinearProjection
        binary : Scaler or None
            The omics' scaler if its values are 0 or 1, as the draws then are.
        seed : int

        Returns
        -------
        list of ndarray of shape (DRAWS, the lens' columns)
        """
        random, missing = np.random.default_rng(seed), missing & self.wanted
        everywhere = np.flatnonzero(missing)
        sample = np.sort(random.choice(everywhere, min(len(everywhere), DRAWN_FEATURES), replace=False))
        named = [
            projection.features[missing[projection.features]]
            for projection in projections
            if projection.features is not None
        ]
        features = np.unique(np.concatenate([sample, *named]))
        part, ratio = self.subspace.take(features), len(everywhere) / max(len(sample), 1)
        shared = _antithetic(random, part.loadings.shape[1]) @ self.roots[patient].T @ part.loadings.T
        own = _antithetic(random, len(features)) * np.sqrt(part.noise)
        if binary is not None:
            centre, gain = binary.steps[0][:, features]
            means = part.loadings @ self.factors[patient]
            ones = random.random(own.shape) < centre + (means + shared) / gain
            own = (ones - centre) * gain - means - shared
        moves = []
        for projection in projections:
            if projection.features is None:
                assert projection.weights is not None
                places = np.searchsorted(features, sample)
                moves.append((ratio * shared[:, places] + np.sqrt(ratio) * own[:, places]) @ projection.weights[sample])
                continue
            lacking, move = missing[projection.features], np.zeros((DRAWS, len(projection.features)), np.float32)
            places = np.searchsorted(features, projection.features[lacking])
            move[:, lacking] = shared[:, places] + own[:, places]
            moves.append(move if projection.weights is None else move @ projection.weights)
        return moves


def _antithetic(random: np.random.Generator, count: int) -> np.ndarray:
    """Standard normal draws in opposite pairs, so that a linear score's mean is exact."""
    half = random.standard_normal((DRAWS // 2, count), np.float32)
    return np.vstack([half, -half])
