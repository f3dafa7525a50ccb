"""New patients' missing features: their conditional means, and draws around those means."""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.new_samples.missingness import TrainingMissingness
from omistrata.preprocessing.new_samples.probabilistic_pca import Posterior, ProbabilisticPCA
from omistrata.preprocessing.projection import LinearProjection
from omistrata.preprocessing.steps.scaling import CLIP, Scaler

DRAWS = 32
DRAWN_FEATURES = 1024  # beyond this many missing features, a random choice of them stands for the rest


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
        missingness: TrainingMissingness,
        patients: np.ndarray,
        z: np.ndarray,
        posterior: Posterior,
    ) -> "Imputation":
        """Condition on the probe features, of which `z` holds all patients' scaled values and `posterior` the gaps."""
        wanted = (missingness.rates < 0.5) & (subspace.noise > 0)
        roots = posterior.error_roots(missingness.patients)
        return cls(subspace, wanted, patients, posterior.factors(z).astype(np.float32), roots.astype(np.float32))

    def fill(self, z: np.ndarray, missing: np.ndarray, features: np.ndarray) -> np.ndarray:
        """`z` of shape (these features, patients), with conditional means where it is `missing`."""
        missing = missing & self.patients & self.wanted[features, None]
        rows = np.flatnonzero(missing.any(axis=1))
        filled = z.copy()
        means = self.subspace.take(features[rows]).loadings @ self.factors.T
        filled[rows] = np.where(missing[rows], means.clip(-CLIP, CLIP), z[rows])
        return filled

    def draw(
        self, patient: int, missing: np.ndarray, projections: list[LinearProjection], binary: Scaler | None, seed: int
    ) -> list[np.ndarray]:
        """How far each projection's values lie from those at the conditional means, in `DRAWS` imputations.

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
        list of ndarray of shape (DRAWS, the projection's columns)
        """
        random = np.random.default_rng(seed)
        missing = missing & self.wanted
        all_missing = np.flatnonzero(missing)
        sampled = np.sort(random.choice(all_missing, min(len(all_missing), DRAWN_FEATURES), replace=False))
        ratio = len(all_missing) / max(len(sampled), 1)
        selections = [projection.features for projection in projections if projection.features is not None]
        features = np.unique(np.concatenate([sampled, *(selected[missing[selected]] for selected in selections)]))
        # A feature's error has a part that all share through the factors, and independent noise: (DRAWS, features).
        subspace = self.subspace.take(features)
        shared = _antithetic(random, subspace.loadings.shape[1]) @ self.roots[patient].T @ subspace.loadings.T
        noise = _antithetic(random, len(features)) * np.sqrt(subspace.noise)
        if binary is not None:
            centre, gain = binary.centre[features], binary.gain[features]
            means = subspace.loadings @ self.factors[patient]
            ones = random.random(noise.shape) < centre + (means + shared) / gain
            noise = (ones - centre) * gain - means - shared
        moves = []
        for projection in projections:
            if projection.features is None:
                assert projection.weights is not None
                positions = np.searchsorted(features, sampled)
                # Over all missing features, shared errors grow with their number, and independent ones with its root.
                errors = ratio * shared[:, positions] + np.sqrt(ratio) * noise[:, positions]
                moves.append(errors @ projection.weights[sampled])
                continue
            lacking = missing[projection.features]
            positions = np.searchsorted(features, projection.features[lacking])
            move = np.zeros((DRAWS, len(projection.features)), np.float32)
            move[:, lacking] = shared[:, positions] + noise[:, positions]
            moves.append(move if projection.weights is None else move @ projection.weights)
        return moves


def _antithetic(random: np.random.Generator, count: int) -> np.ndarray:
    """Standard normal draws in opposite pairs, so that a linear score's mean is exact."""
    half = random.standard_normal((DRAWS // 2, count), np.float32)
    return np.vstack([half, -half])
