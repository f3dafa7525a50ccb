"""Sample space: every patient's coordinates in the span of the training patients.

With Z the scaled features × patients, T its training columns and Q a basis of training patients, one
pass gives C = Zᵀ T Q. With Qᵀ C_train = W Λ Wᵀ, the columns of V = T Q W Λ^-½ are orthonormal, and the
coordinates Zᵀ V are C W Λ^-½. For Q = I, C is the Gram matrix and the span is exact. For many patients,
Q comes from one more pass with a random Q, and has bounded rank (a randomised range finder).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.storage.records import stored
from omistrata.threads import IMPORTING

EIGENVALUE_FLOOR = 1e-6  # of the largest; float32 products are noise below it
ENCODER_AXES, FEWEST_AXES = 256, 8


@stored("sample-space-pca", fields="coordinates dual variance squares")
@dataclass
class SampleSpacePCA:
    coordinates: np.ndarray  # (columns of the view, rank), on principal axes, largest first
    dual: np.ndarray  # (training columns, rank): the axes, in features, are T @ dual
    variance: np.ndarray  # of the training patients along each axis
    squares: np.ndarray  # each column's squared length, with what lies outside the span

    def n_components(self, width: int) -> int:
        """How many axes an encoder gets.

        With more features than patients, every training patient has an axis of their own noise, on
        which new patients are near zero. Axes are kept while they stand clear of that floor.
        """
        rank = min(len(self.variance), ENCODER_AXES, max(len(self.dual) // 2, 1))
        if width <= len(self.dual):
            return rank
        floor = self.variance[int(0.95 * (len(self.variance) - 1))]
        return min(rank, max(FEWEST_AXES, int((self.variance > 2 * floor).sum())))


def _multiply(device: str, *factors: np.ndarray) -> np.ndarray:
    """The product, taken from the right. Half precision would drown the minor axes."""
    if device == "cpu":
        return factors[0] @ (factors[1] if len(factors) == 2 else factors[1] @ factors[2])
    with IMPORTING:
        import torch

    return torch.linalg.multi_dot([torch.as_tensor(factor, device=device) for factor in factors]).cpu().numpy()


@dataclass
class RangeFinder(BlockAggregator):
    """An orthonormal basis of training patients that holds most of their variance."""

    rank: int
    seed: int
    device: str = "cpu"

    def map(self, block: Block) -> np.ndarray:
        if "_random" not in vars(self):
            shape = block.view.training, min(self.rank, block.view.training)
            self._random = np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        return _multiply(self.device, block.z_training.T, block.z_training, self._random)

    def finalize(self, total: np.ndarray, view: SplitView) -> np.ndarray:
        vars(self).pop("_random", None)
        return linalg.qr(total, mode="economic")[0]


@dataclass
class GramMatrix(BlockAggregator):
    """The frame, through the Gram matrix or through its product with a basis."""

    basis: np.ndarray | None = None
    device: str = "cpu"

    def map(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        if self.basis is None:
            gram = _multiply(self.device, block.z.T, block.z)
            return gram, gram.diagonal().copy()
        products = _multiply(self.device, block.z.T, block.z_training, self.basis)
        return products, np.einsum("ij,ij->j", block.z, block.z)

    def merge(self, total: Any, part: Any) -> Any:
        return tuple(np.add(ours, theirs, out=ours) for ours, theirs in zip(total, part))

    def finalize(self, total: Any, view: SplitView) -> SampleSpacePCA:
        (products, squares), count = total, view.training
        if self.basis is None:
            values, vectors = _principal(products[:count, :count])
            dual = vectors / np.sqrt(values)
            coordinates = np.vstack([vectors * np.sqrt(values), products[count:, :count] @ dual])
            return _pca(coordinates, dual, values, squares)
        values, vectors = _principal(self.basis.T.astype(float) @ products[:count])
        coordinates = products @ (whiten := vectors / np.sqrt(values))
        values, turn = _principal(coordinates[:count].T @ coordinates[:count])
        return _pca(coordinates @ turn, self.basis @ (whiten @ turn), values, squares)


@dataclass
class Covariance(BlockAggregator):
    """The frame of an omics with fewer features than patients, from the features' covariance."""

    def map(self, block: Block) -> list[np.ndarray]:
        return [block.z]

    def finalize(self, total: list[np.ndarray], view: SplitView) -> SampleSpacePCA:
        z = np.vstack(total, dtype=float)
        values, vectors = _principal(z[:, : view.training] @ z[:, : view.training].T)
        coordinates = z.T @ vectors
        return _pca(coordinates, coordinates[: view.training] / values, values, (z * z).sum(axis=0))


def _principal(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues above the floor, largest first, and their vectors with the largest entry positive."""
    values, vectors = np.linalg.eigh(matrix.astype(float))
    if values[-1] <= 0:  # nothing varies: one axis, on which everyone is at zero
        return np.ones(1), np.zeros((len(matrix), 1))
    keep = np.flatnonzero(values > EIGENVALUE_FLOOR * values[-1])[::-1]
    vectors = vectors[:, keep]
    return values[keep], vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(keep))])


def _pca(coordinates: np.ndarray, dual: np.ndarray, values: np.ndarray, squares: np.ndarray) -> SampleSpacePCA:
    return SampleSpacePCA(
        *(np.ascontiguousarray(part, np.float32) for part in (coordinates, dual, values / len(dual), squares))
    )
