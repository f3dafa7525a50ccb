"""CP decomposition of patients × slabs × width, with absent slabs masked and an L1 penalty.

    minimise  ½ Σ present (X[i, s, j] − Σ_r A[i, r] B[s, r] C[j, r])² / patients  +  penalty ‖C‖₁

A's columns have mean square 1 and B's have length 1, so C carries the scale and the penalty bites.
Alternating least squares: A and B are linear solves, and C takes soft-thresholded coordinate steps.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.multi_omics_encoder import FactorProjection
from omistrata.preprocessing.pca import principal_components

tenalg = lazy_import("tensorly.tenalg")
proximal = lazy_import("tensorly.tenalg.proximal")

MAX_STEPS = 200
TOLERANCE = 1e-4
RIDGE = 1e-6


@dataclass
class CP:
    """A fitted CP (PARAFAC) decomposition.

    Attributes
    ----------
    patients : ndarray of shape (n_patients, rank)
        A.
    slabs : ndarray of shape (n_slabs, rank)
        B.
    positions : ndarray of shape (width, rank)
        C.
    residual : float
        The mean squared error of a present entry.
    """

    patients: np.ndarray
    slabs: np.ndarray
    positions: np.ndarray
    residual: float

    @property
    def loadings(self) -> np.ndarray:
        """The Khatri-Rao product of B and C, of shape (n_slabs × width, rank)."""
        return tenalg.khatri_rao([self.slabs, self.positions])


def fit_cp(tensor: np.ndarray, rank: int, penalty: float = 0.0, tolerance: float = TOLERANCE) -> CP:
    """Fit the decomposition by alternating least squares (Kolda and Bader, 2009).

    Parameters
    ----------
    tensor : ndarray of shape (n_patients, n_slabs, width)
        NaN throughout an absent slab.
    rank : int
    penalty : float
    tolerance : float
        It stops when the squared error changes by less than this share of the tensor's sum of squares.

    Returns
    -------
    CP
        Components come largest first, and those that the penalty empties are dropped.
    """
    present = ~np.isnan(tensor[:, :, 0])
    x = np.nan_to_num(tensor).astype(float)
    count, slabs, width = x.shape
    squares = float((x * x).sum())
    b, c = _start(x, rank)
    patterns, pattern = np.unique(present, axis=0, return_inverse=True)
    members = [np.flatnonzero(pattern == index) for index in range(len(patterns))]
    ridge = RIDGE * np.eye(b.shape[1])
    error = np.inf
    for _ in range(MAX_STEPS):
        # A: one solve for each pattern of present slabs.
        along = (x.reshape(-1, width) @ c).reshape(count, slabs, -1)
        a = np.einsum("isr,sr->ir", along, b)
        cc = c.T @ c
        for has, rows in zip(patterns, members):
            gram = b[has].T @ b[has] * cc
            a[rows] = a[rows] @ np.linalg.inv(gram + ridge * (1 + np.trace(gram)))
        a /= np.sqrt((a * a).mean(axis=0)) + 1e-12
        # B: one solve for each slab, on the patients who have it.
        aa = np.tensordot(patterns.T, [a[rows].T @ a[rows] for rows in members], 1) / count
        b = np.linalg.solve(aa * cc + ridge, (np.einsum("isr,ir->sr", along, a) / count)[..., None])[..., 0]
        size = np.linalg.norm(b, axis=0) + 1e-12
        b /= size
        # C
        c = c * size
        gram = np.einsum("srq,sr,sq->rq", aa, b, b) + ridge
        target = np.einsum("rsj,sr->jr", (a.T @ x.reshape(count, -1)).reshape(-1, slabs, width), b) / count
        if penalty:
            for r in range(len(gram)):
                c[:, r] = (
                    proximal.soft_thresholding(target[:, r] - c @ gram[r] + c[:, r] * gram[r, r], penalty) / gram[r, r]
                )
        else:
            c = np.linalg.solve(gram, target.T).T
        before, error = error, squares + count * float((c * (c @ gram - 2 * target)).sum())
        if abs(before - error) <= tolerance * squares:
            break
    size = np.linalg.norm(c, axis=0)
    order = np.argsort(-size, kind="stable")[: max(1, np.count_nonzero(size > 1e-8))]
    return CP(a[:, order], b[:, order], c[:, order], max(error, 0) / (present.sum() * width))


def _start(x: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The nearest rank-one matrix to each principal component of the patients."""
    components = principal_components(x.reshape(len(x), -1), rank).T.reshape(-1, *x.shape[1:])
    left, _, right = np.linalg.svd(components, full_matrices=False)
    return left[:, :, 0].T, right[:, 0].T


def corcondia(tensor: np.ndarray, cp: CP) -> float:
    """Core consistency (Bro and Kiers, 2003), in percent, on the patients who have every slab.

    100 where the least-squares Tucker core of the CP factors is the identity. With fewer slabs than
    components it cannot exceed 100 × slabs / rank.

    Parameters
    ----------
    tensor : ndarray of shape (n_patients, n_slabs, width)
    cp : CP
        Fitted to that tensor.

    Returns
    -------
    float
        NaN if no more patients than components have every slab.
    """
    whole = ~np.isnan(tensor).any(axis=(1, 2))
    rank = cp.slabs.shape[1]
    if whole.sum() <= rank:
        return np.nan
    factors = [cp.patients[whole], cp.slabs, cp.positions]
    lengths = [np.linalg.norm(factor, axis=0) + 1e-300 for factor in factors]
    even = np.prod(lengths, axis=0) ** (1 / 3)
    core = tenalg.multi_mode_dot(tensor[whole], [np.linalg.pinv(f * even / size) for f, size in zip(factors, lengths)])
    core[np.diag_indices(rank, 3)] -= 1
    return float(100 * (1 - (core**2).sum() / rank))


def slab_layout(codes: np.ndarray, widths: list[int]) -> np.ndarray:
    """The orthogonal map from joined codes to slabs as wide as the smallest: codes × slabs × width.

    Each autoencoder numbers its latents in its own way, while CP needs a position to mean the same in
    every slab. So each slab is first turned to face the principal components of all codes (Procrustes).

    Parameters
    ----------
    codes : ndarray of shape (n_patients, sum(widths))
    widths : list of int
        The size of each omics' code.

    Returns
    -------
    ndarray of shape (sum(widths), n_slabs, min(widths))
    """
    width = min(widths)
    filled = np.nan_to_num(codes).astype(float)
    components = principal_components(filled, width)
    shared = np.pad(filled @ components, [(0, 0), (0, width - components.shape[1])])
    slabs = []
    for start, size in zip(np.cumsum([0, *widths]), widths):
        turn, _, back = np.linalg.svd(filled[:, start : start + size].T @ shared)
        turn[:, :width] = turn[:, :width] @ back
        for first in range(0, size, width):
            part = turn[:, first : first + width]
            slabs.append(np.pad(part, [(start, sum(widths) - start - size), (0, width - part.shape[1])]))
    return np.stack(slabs, axis=1)


def factorise(codes: np.ndarray, widths: list[int], rank: int, penalty: float) -> tuple[FactorProjection, float]:
    """Lay joined codes out as a tensor, and decompose it.

    Parameters
    ----------
    codes : ndarray of shape (n_patients, sum(widths))
        NaN for an absent omics.
    widths : list of int
    rank : int
    penalty : float

    Returns
    -------
    projection : FactorProjection
        From any patient's codes to their CP factors.
    consistency : float
        See `corcondia`.
    """
    layout = slab_layout(codes, widths)
    tensor = np.tensordot(np.nan_to_num(codes), layout, 1)
    tensor[np.isnan(codes) @ layout.any(axis=2)] = np.nan
    cp = fit_cp(tensor, rank, penalty)
    size = np.linalg.norm(cp.positions, axis=0) + 1e-12  # factors keep their size, so penalties spare the large
    loadings = layout.reshape(len(layout), -1) @ cp.loadings / size
    return FactorProjection(loadings, cp.residual / size**2 + RIDGE), corcondia(tensor, cp)
