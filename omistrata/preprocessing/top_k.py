"""The largest few of many scores, without sorting them all."""

import numpy as np


def top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """The indices of the `k` largest scores along the last axis, in no order.

    Parameters
    ----------
    scores : ndarray of shape (..., n)
    k : int
        At least 1.

    Returns
    -------
    ndarray of int, of shape (..., min(k, n))

    Examples
    --------
    >>> sorted(top_k(np.array([3.0, 9.0, 1.0, 7.0]), 2).tolist())
    [1, 3]
    """
    k = min(k, scores.shape[-1])
    return np.argpartition(scores, -k, axis=-1)[..., -k:]
