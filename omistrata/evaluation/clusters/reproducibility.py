"""Whether the clusters that a frozen model assigns in another cohort are clusters there.

A rule cuts any cloud of patients into pieces, and in few dimensions most patients' neighbours are in their own piece.
So the in-group proportion (Kapp and Tibshirani, Biostatistics 2007) is compared with that of Gaussian clouds that have
the cohort's covariance, cut by a linear copy of the rule. Kapp and Tibshirani's random centroids are a weaker null: a
cut across a long cloud beats them.
"""

from typing import Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.preprocessing.pca import principal_components

linear_model = lazy_import("sklearn.linear_model")
stats = lazy_import("scipy.stats")

FDR = 0.05
NEIGHBOURS = 5
FEWEST_MEMBERS = 5  # for a test
MOST_PATIENTS = 1000  # of a larger cohort, an evenly spaced sample is tested
MOST_COMPONENTS = 20
PATIENTS_PER_COMPONENT = 10
NULL_COHORTS = 499


def reproducibility(x: np.ndarray, clusters: np.ndarray, names: list[str]) -> dict[str, dict[str, Any]]:
    """Test each cluster.

    Parameters
    ----------
    x : ndarray of shape (n_patients, n_columns)
        Linear functions of the omics, since others could bend noise into clumps.
    clusters : ndarray of str, of shape (n_patients,)
    names : list of str
        The model's clusters.

    Returns
    -------
    dict of str to dict
        For each name: `in_group_proportion`, the share of its patients' nearest neighbours who are in it too;
        `expected`, the same without clusters; `p`, `fdr` and `reproduced`. A cluster with too few patients, or with
        nearly all, has no numbers, and is not reproduced.
    """
    untested = dict.fromkeys(("in_group_proportion", "expected", "p", "fdr")) | {"reproduced": False}
    results = dict.fromkeys(names, untested)
    step = max(1, -(-len(x) // MOST_PATIENTS))
    present, labels, sizes = np.unique(clusters[::step], return_inverse=True, return_counts=True)
    tested = np.flatnonzero(np.minimum(sizes, len(labels) - sizes) >= FEWEST_MEMBERS)
    if not len(tested):
        return results
    scores = _leading_components(x[::step])
    rule = linear_model.LogisticRegression(C=100, max_iter=1000).fit(scores, labels)
    rng = np.random.default_rng(0)
    null = []
    for _ in range(NULL_COHORTS):
        cloud = rng.standard_normal(scores.shape) * scores.std(axis=0)
        null.append(_cohesion(cloud, rule.predict(cloud), len(present)))
    observed, by_chance = _cohesion(scores, labels, len(present))[tested], np.array(null)[:, tested]
    comparable = ~np.isnan(by_chance)
    p = (1 + (by_chance >= observed).sum(axis=0)) / (1 + comparable.sum(axis=0))
    expected = np.nansum(by_chance, axis=0) / np.maximum(comparable.sum(axis=0), 1)
    share = (sizes[tested] - 1) / (len(labels) - 1)
    fdr = stats.false_discovery_control(p)
    columns = np.c_[share + observed * (1 - share), share + expected * (1 - share), p, fdr]
    for name, row in zip(present[tested].tolist(), columns.tolist()):
        results[name] = dict(zip(untested, [*row, row[-1] < FDR]))
    return results


def _leading_components(x: np.ndarray) -> np.ndarray:
    """Uncorrelated scores, with a total variance of 1."""
    centred = x - x.mean(axis=0)
    count = int(np.clip(len(x) // PATIENTS_PER_COMPONENT, 2, MOST_COMPONENTS))
    scores = centred @ principal_components(centred, count)
    return scores / (np.sqrt(scores.var(axis=0).sum()) or 1)


def _cohesion(x: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Each cluster's in-group proportion beyond its share of the patients, from 0 to 1. NaN if it has none or all."""
    x = x.astype(np.float32)
    closeness = x @ x.T - (x * x).sum(axis=1) / 2
    np.fill_diagonal(closeness, -np.inf)
    inside, everyone = np.zeros(len(x)), np.arange(len(x))
    for _ in range(NEIGHBOURS):
        nearest = closeness.argmax(axis=1)
        inside += labels[nearest] == labels
        closeness[everyone, nearest] = -np.inf
    sizes = np.bincount(labels, minlength=n_clusters)
    sizes = np.where((sizes > 1) & (sizes < len(x)), sizes, np.nan)
    share = (sizes - 1) / (len(x) - 1)
    return (np.bincount(labels, inside, n_clusters) / (NEIGHBOURS * sizes) - share) / (1 - share)
