"""How far apart a few groups of patients stand, beside the halves of a uniform gradient."""

from itertools import combinations

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.outcome import rows_of_each

hierarchy = lazy_import("scipy.cluster.hierarchy")

MOST_SEPARATED = 8  # clusters
FEWEST_SEPARATED = 4  # patients in each
GRADIENT_RATIO = 1.8  # a little over √3, which the two halves of a uniform density have
NO_SEPARATION = -10.0


def widest_gap(scores: np.ndarray) -> float:
    """By how many standard errors the widest gap between Ward's clusters exceeds that of a cut through a gradient."""
    tree = hierarchy.linkage(scores, "ward")
    widest = -np.inf
    for count in range(2, MOST_SEPARATED + 1):
        labels = hierarchy.fcluster(tree, count, "maxclust")
        groups = [scores[rows] for rows in rows_of_each(labels) if len(rows) >= FEWEST_SEPARATED]
        if len(groups) > 1:  # the widest gap that no third cluster bridges is the last of single linkage
            gaps = np.array([_gap(*pair) for pair in combinations(groups, 2)])
            widest = max(widest, hierarchy.linkage(gaps - gaps.min(), "single")[-1, 2] + gaps.min())
    return max(widest, NO_SEPARATION)


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    """On the line between two groups' centres, their distance over the sum of their SDs, as a z-score of its log."""
    line = a.mean(axis=0) - b.mean(axis=0)
    along = np.r_[a, b] @ line
    upper = along > (along[: len(a)].mean() + along[len(a) :].mean()) / 2
    a, b = along[upper], along[~upper]
    if min(len(a), len(b)) < FEWEST_SEPARATED:
        return NO_SEPARATION
    ratio = (a.mean() - b.mean()) / (a.std(ddof=1) + b.std(ddof=1) + 1e-3 * along.std())
    return float(3 * np.log(ratio / GRADIENT_RATIO) / np.sqrt(1 / len(a) + 1 / len(b)))
