"""Principal component analysis. Every PCA in the package comes down to `eigendecomposition`."""

import numpy as np

MOST_ROWS = 2000
ROUNDING_FLOOR = 1e-9  # as a share of the largest eigenvalue


def eigendecomposition(
    products: np.ndarray, n_components: int | None = None, floor: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors of a covariance or Gram matrix, in its own precision.

    Parameters
    ----------
    products : ndarray of shape (n, n)
        Symmetric and positive semi-definite.
    n_components : int, optional
        The most to keep.
    floor : float, optional
        Keep only the eigenvalues above this share of the largest. A matrix of zeros then has none.

    Returns
    -------
    eigenvalues : ndarray of shape (n_kept,)
        Largest first.
    eigenvectors : ndarray of shape (n, n_kept)
        Each with its largest entry positive, so that signs do not depend on the LAPACK build.

    Examples
    --------
    >>> eigenvalues, eigenvectors = eigendecomposition(np.diag([1.0, 0.0, 4.0]), floor=1e-6)
    >>> eigenvalues, eigenvectors.argmax(axis=0)
    (array([4., 1.]), array([2, 0]))
    """
    eigenvalues, eigenvectors = np.linalg.eigh(products)
    ascending = np.arange(len(products)) if floor is None else np.flatnonzero(eigenvalues > floor * eigenvalues[-1])
    kept = ascending[::-1][:n_components]
    return eigenvalues[kept], _largest_entry_positive(eigenvectors[:, kept])


def principal_components(x: np.ndarray, n_components: int) -> np.ndarray:
    """The principal components of a matrix in memory, through the smaller of its two matrices of products.

    Parameters
    ----------
    x : ndarray of shape (n_samples, n_features)
        Centred. Of more than `MOST_ROWS` samples, evenly spaced ones are used.
    n_components : int

    Returns
    -------
    ndarray of shape (n_features, n_kept)
        Orthonormal columns, each with its largest entry positive. There are fewer than `n_components` if `x` has a
        lower rank, but always one.
    """
    x = x[:: -(-len(x) // MOST_ROWS)].astype(float)
    wide = len(x) < x.shape[1]
    eigenvalues, eigenvectors = eigendecomposition(x @ x.T if wide else x.T @ x, n_components, ROUNDING_FLOOR)
    if not len(eigenvalues):
        return np.eye(x.shape[1], 1)
    return _largest_entry_positive(x.T @ eigenvectors / np.sqrt(eigenvalues)) if wide else eigenvectors


def _largest_entry_positive(vectors: np.ndarray) -> np.ndarray:
    return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
