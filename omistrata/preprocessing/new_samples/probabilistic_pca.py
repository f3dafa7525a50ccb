"""Probabilistic PCA of an omics' scaled values (Tipping and Bishop, 1999), for patients with missing features."""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.pca import eigendecomposition
from omistrata.storage.records import stored

MOST_COMPONENTS = 32
LEAST_NOISE = 0.02  # as a share of a feature's variance


def component_count(patients: int, features: int) -> int:
    """Few enough components to leave most of the dimensions to the noise."""
    return min(MOST_COMPONENTS, patients // 4, (features + 2) // 4)


@stored("probabilistic-pca", fields="loadings noise")
@dataclass
class ProbabilisticPCA:
    """The model ``z = loadings @ factors + noise``, with standard normal factors.

    Attributes
    ----------
    loadings : ndarray of shape (features, components)
    noise : ndarray of shape (features,)
        The variance that the components leave unexplained.
    """

    loadings: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray, scores: np.ndarray) -> "ProbabilisticPCA":
        """Regress `z` (features, patients) on orthonormal principal component `scores` (patients, components)."""
        patients = z.shape[1]
        loadings = z @ (scores / np.sqrt(patients)).astype(np.float32)
        variance = np.einsum("ij,ij->i", z, z) / patients
        return cls(loadings, np.maximum(variance - np.einsum("ij,ij->i", loadings, loadings), LEAST_NOISE * variance))

    @classmethod
    def fit(cls, z: np.ndarray) -> "ProbabilisticPCA":
        """Fit to centred values of shape (features, patients), through their Gram matrix."""
        _, scores = eigendecomposition(z.T @ z, component_count(z.shape[1], len(z)))
        return cls.of(z, scores)

    def take(self, features: np.ndarray) -> "ProbabilisticPCA":
        """The model of some features, in single precision."""
        return ProbabilisticPCA(self.loadings[features].astype(np.float32), self.noise[features].astype(np.float32))


class Posterior:
    """Each patient's factors, given the features that they have.

    Parameters
    ----------
    subspace : ProbabilisticPCA
    missing : ndarray of bool, of shape (features, patients)

    Attributes
    ----------
    covariance : ndarray of shape (patients, components, components)
    """

    def __init__(self, subspace: ProbabilisticPCA, missing: np.ndarray) -> None:
        self.loadings = subspace.loadings.astype(float)
        self.missing = missing
        self.noise = max(float(subspace.noise.sum()) / max(len(subspace.noise), 1), 1e-6)
        prior = np.eye(self.loadings.shape[1])
        self.covariance = np.empty((missing.shape[1], *prior.shape))
        by_pattern: dict[bytes, np.ndarray] = {}
        for patient, absent in enumerate(missing.T):
            if (pattern := np.packbits(absent).tobytes()) not in by_pattern:
                observed = self.loadings[~absent]
                by_pattern[pattern] = np.linalg.inv(prior + observed.T @ observed / self.noise)
            self.covariance[patient] = by_pattern[pattern]

    def factors(self, z: np.ndarray) -> np.ndarray:
        """The posterior means, of shape (patients, components), for `z` of shape (features, patients)."""
        evidence = np.where(self.missing, 0, z).T @ self.loadings / self.noise
        return np.einsum("pij,pj->pi", self.covariance, evidence)

    def error_roots(self, training: int) -> np.ndarray:
        """Square roots (patients, components, components) of the covariances of the factors' errors.

        Loadings from a few `training` patients hold noise, which passes for evidence about the factors. So evidence
        counts only beyond what noise gives, which is the Marchenko-Pastur edge.
        """
        variances, directions = np.linalg.eigh(self.covariance)
        aspect = (~self.missing).sum(axis=0)[:, None] / training
        seeming = 1 / variances - 1
        real = np.maximum(seeming - aspect - 2 * np.sqrt(aspect), 0)
        errors = (1 - real * variances) ** 2 + seeming * variances**2
        return (directions * np.sqrt(errors)[:, None]) @ directions.transpose(0, 2, 1)

    def residuals(self, z: np.ndarray) -> np.ndarray:
        """What the components leave of `z`, and 0 where it is missing."""
        return np.where(self.missing, 0, z - self.loadings @ self.factors(z).T)
