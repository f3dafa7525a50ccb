"""Sample space: every patient's coordinates in the span of the training patients.

With Z the scaled features × patients, T its training columns and Q a basis of training patients, one
pass gives C = Zᵀ T Q. With Qᵀ C_train = W Λ Wᵀ, the columns of V = T Q W Λ^-½ are orthonormal, and the
coordinates Zᵀ V are C W Λ^-½. For Q = I, C is the Gram matrix and the span is exact. For many patients,
Q comes from one more pass with a random Q, and has bounded rank (the randomised range finder of Halko,
Martinsson and Tropp, "Finding structure with randomness", SIAM Review, 2011).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from omistrata.devices import usable_device
from omistrata.lazy import lazy_import
from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.pca import eigendecomposition
from omistrata.storage.records import stored

torch = lazy_import("torch")

EIGENVALUE_FLOOR = 1e-6  # of the largest; float32 products are noise below it
MOST_ENCODER_COMPONENTS = 256  # the most components that an encoder gets
FEWEST_COMPONENTS = 8


@stored("sample-space-pca", fields="coordinates dual variance squares")
@dataclass
class SampleSpacePCA:
    """The PCA of one view, without the components themselves, which are as large as the omics.

    Attributes
    ----------
    coordinates : ndarray of shape (n_columns, rank)
        Each column's scores on the principal components, largest first.
    dual : ndarray of shape (n_training, rank)
        The components, in features, are ``T @ dual``.
    variance : ndarray of shape (rank,)
        Of the training patients along each component.
    squares : ndarray of shape (n_columns,)
        Each column's squared length, with what lies outside the span.
    """

    coordinates: np.ndarray
    dual: np.ndarray
    variance: np.ndarray
    squares: np.ndarray

    def weights_on_patients(self, weights: np.ndarray) -> np.ndarray:
        """From weights (n_leading_components, n_outputs) to the equivalent weights (n_training, n_outputs)."""
        return self.dual[:, : len(weights)] @ weights

    def n_components(self, n_features: int) -> int:
        """How many components an encoder gets, for an omics of `n_features`.

        With more features than patients, every training patient has a component of their own noise, on
        which new patients are near zero. Components are kept while they stand clear of that floor.
        """
        rank = min(len(self.variance), MOST_ENCODER_COMPONENTS, max(len(self.dual) // 2, 1))
        if n_features <= len(self.dual):
            return rank
        floor = self.variance[int(0.95 * (len(self.variance) - 1))]
        return min(rank, max(FEWEST_COMPONENTS, int((self.variance > 2 * floor).sum())))


def _multiply(device: str, *factors: np.ndarray) -> np.ndarray:
    """The product, taken from the right. Half precision would drown the minor components."""
    if (device := usable_device(device)) == "cpu":
        return factors[0] @ (factors[1] if len(factors) == 2 else factors[1] @ factors[2])
    return torch.linalg.multi_dot([torch.as_tensor(factor, device=device) for factor in factors]).cpu().numpy()


@dataclass
class RangeFinder(BlockAggregator):
    """An orthonormal basis of training patients that holds most of their variance, of shape (n_training, rank).

    Attributes
    ----------
    start : ndarray of shape (n_training, rank)
        From `random_start`.
    device : str
        Where the products are taken: "cpu" for NumPy, or a device of PyTorch's.
    """

    start: np.ndarray
    device: str = "cpu"

    def map(self, block: Block) -> np.ndarray:
        return _multiply(self.device, block.z_training.T, block.z_training, self.start)

    def finalize(self, total: np.ndarray, view: SplitView) -> np.ndarray:
        return linalg.qr(total, mode="economic")[0]


def random_start(n_training: int, rank: int, seed: int) -> np.ndarray:
    """The random directions from which a `RangeFinder` of this rank starts."""
    return np.random.default_rng(seed).standard_normal((n_training, min(rank, n_training)), np.float32)


@dataclass
class GramMatrix(BlockAggregator):
    """The `SampleSpacePCA`, through the Gram matrix or through its product with a basis.

    Attributes
    ----------
    basis : ndarray of shape (n_training, rank), optional
        From `RangeFinder`. Without one the PCA is exact, and memory grows with the square of the columns.
    device : str
        As for `RangeFinder`.
    """

    basis: np.ndarray | None = None
    device: str = "cpu"

    def map(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        if self.basis is None:
            gram = _multiply(self.device, block.z.T, block.z)
            return gram, gram.diagonal().copy()
        products = _multiply(self.device, block.z.T, block.z_training, self.basis)
        return products, np.einsum("ij,ij->j", block.z, block.z)

    def finalize(self, total: Any, view: SplitView) -> SampleSpacePCA:
        products, squares = total
        n_training = view.training
        if self.basis is None:
            values, vectors = _principal(products[:n_training, :n_training])
            dual = vectors / np.sqrt(values)
            coordinates = np.vstack([vectors * np.sqrt(values), products[n_training:, :n_training] @ dual])
            return _pca(coordinates, dual, values, squares)
        values, vectors = _principal(self.basis.T.astype(float) @ products[:n_training])
        whiten = vectors / np.sqrt(values)
        coordinates = products @ whiten
        values, rotation = _principal(coordinates[:n_training].T @ coordinates[:n_training])
        return _pca(coordinates @ rotation, self.basis @ (whiten @ rotation), values, squares)


@dataclass
class Covariance(BlockAggregator):
    """The `SampleSpacePCA` of an omics with fewer features than patients, from the features' covariance."""

    def map(self, block: Block) -> list[np.ndarray]:
        return [block.z]

    def finalize(self, total: list[np.ndarray], view: SplitView) -> SampleSpacePCA:
        z = np.vstack(total, dtype=float)
        values, vectors = _principal(z[:, : view.training] @ z[:, : view.training].T)
        coordinates = z.T @ vectors
        return _pca(coordinates, coordinates[: view.training] / values, values, (z * z).sum(axis=0))


def _principal(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues above the floor and their vectors. If nothing varies, one component with everyone at zero."""
    values, vectors = eigendecomposition(products.astype(float), floor=EIGENVALUE_FLOOR)
    return (values, vectors) if len(values) else (np.ones(1), np.zeros((len(products), 1)))


def _pca(coordinates: np.ndarray, dual: np.ndarray, eigenvalues: np.ndarray, squares: np.ndarray) -> SampleSpacePCA:
    return SampleSpacePCA(
        coordinates=np.ascontiguousarray(coordinates, np.float32),
        dual=np.ascontiguousarray(dual, np.float32),
        variance=np.ascontiguousarray(eigenvalues / len(dual), np.float32),
        squares=np.ascontiguousarray(squares, np.float32),
    )
