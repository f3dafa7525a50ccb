"""Ranks in place of values."""

import numpy as np
from scipy import special


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Ranks on the scale of a normal distribution, so that no outlier decides a test.

    Parameters
    ----------
    values : ndarray of shape (n,)
        Ties share their middle rank.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> normal_scores(np.array([1.0, 1000.0, 2.0])).round(2).tolist()
    [-0.97, 0.97, 0.0]
    """
    ordered = np.sort(values)
    middle = (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2
    return special.ndtri(middle / len(values))
