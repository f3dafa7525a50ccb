"""Intervals that stay honest where a score is at or near its bound.

No resample of faultless patients holds a fault, so a perfect score's bootstrap has no width. Each draw
therefore also gets a Gamma(½) weight of patients at either bound. For a proportion that gives the Jeffreys
interval (Brown, Cai and DasGupta, Stat Sci 2001), and far from the bounds it changes little.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import gammaincinv

from omistrata.evaluation.metrics import interval

Interval = dict[str, float | None]


@dataclass(frozen=True)
class Support:
    """What a score rests on: it is like a mean of `count` independent values between `least` and `most`."""

    count: float
    least: float = 0.0
    most: float = 1.0


def effective_count(groups: np.ndarray) -> float:
    """Kish's effective number of groups, from each sample's group."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum()) if len(sizes) else 0.0


def bounded_interval(draws: np.ndarray, support: Support | None) -> Interval:
    """The score and its 95% interval, which is never narrower than the plain bootstrap's.

    Parameters
    ----------
    draws : ndarray of shape (1 + n_draws,)
        The score, then its bootstrap.
    support : Support or None
        None for a score without bounds.

    Returns
    -------
    dict
        `value`, `low` and `high`, each None where it is undefined.

    Examples
    --------
    An accuracy of 1 in 50 patients:

    >>> round(bounded_interval(np.ones(1001), Support(50))["low"], 2)
    0.95
    """
    plain = interval(draws)
    if support is None or plain["low"] is None or plain["high"] is None:
        return plain
    below, above = _prior_weights(len(draws) - 1)
    total = support.count * draws[1:] + support.least * below + support.most * above
    widened = interval(np.r_[draws[0], total / (support.count + below + above)])
    ends = [end for candidate in (plain, widened) for end in candidate.values() if end is not None]
    return {"value": plain["value"], "low": min(ends), "high": max(ends)}


@cache
def _prior_weights(draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced quantiles in two fixed orders, which have less noise than random draws."""
    quantiles = gammaincinv(0.5, (np.arange(draws) + 0.5) / draws)
    random = np.random.default_rng(0)
    return random.permutation(quantiles), random.permutation(quantiles)
