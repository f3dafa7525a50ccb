"""Ranks in place of values."""

import numpy as np
from scipy import special


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Ranks on the scale of a normal distribution, so that no outlier decides a test."""
    ordered = np.sort(values)
    middle = (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2
    return special.ndtri(middle / len(values))
