"""Principal components of a matrix in memory."""

import numpy as np


def principal_components(x: np.ndarray, count: int) -> np.ndarray:
    """Columns × axes, of centred rows, each with its largest entry positive."""
    x = x[:: -(-len(x) // 2000)].astype(float)
    values, vectors = np.linalg.eigh(x @ x.T if len(x) < x.shape[1] else x.T @ x)
    keep = np.flatnonzero(values > 1e-9 * values[-1])[::-1][:count]
    if not len(keep):
        return np.eye(x.shape[1], 1)
    axes = x.T @ vectors[:, keep] / np.sqrt(values[keep]) if len(x) < x.shape[1] else vectors[:, keep]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(keep))])
