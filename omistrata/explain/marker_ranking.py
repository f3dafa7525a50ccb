"""The order of biomarkers: by evidence against a null first, and then by what the model uses.

SHAP values alone cannot be compared across omics, since a narrow omics spreads its importance over few features,
whether or not they carry signal. P-values can, but they are the same for every method, and they miss a feature
that matters only together with others.
"""

import numpy as np
from scipy import special

from omistrata.explain.association import Association
from omistrata.lazy import lazy_import
from omistrata.preprocessing.top_k import top_k

stats = lazy_import("scipy.stats")

FDR = 0.05
TYPICAL_IMPORTANCE = 4.0  # times an omics' median; the most important of a few noise features reaches about this
PLACES_PER_UNUSUAL = 2  # among features that do not pass, how many come in by p for each that comes in by importance


def false_discovery_rates(log_p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values, over all entries of an array of log p-values of any shape."""
    return stats.false_discovery_control(np.exp(log_p).ravel()).reshape(log_p.shape)


def unusual_importance(importance: np.ndarray, omics: np.ndarray) -> np.ndarray:
    """By how much each feature's importance exceeds what is typical of its omics, or 0.

    Parameters
    ----------
    importance : ndarray of shape (n_features,)
    omics : ndarray of int, of shape (n_features,)
        Each feature's omics, numbered from 0.
    """
    medians = np.array([np.median(importance[omics == index]) for index in range(omics.max() + 1)])
    return np.maximum(importance - TYPICAL_IMPORTANCE * medians[omics], 0)


def rank_markers(
    log_p: np.ndarray, fdr: np.ndarray, importance: np.ndarray, unusual: np.ndarray, tests: int
) -> np.ndarray:
    """Order features in three tiers.

    1. Those that pass Bonferroni's correction, by the product of their ranks by p and by importance. A model's
       preference counts only here, where hardly any feature is noise.
    2. The others at FDR < 0.05, by p.
    3. The rest, by p, and in between them those of unusual importance, which may matter jointly with others.

    Parameters
    ----------
    log_p, fdr, importance : ndarray of shape (n_features,)
    unusual : ndarray of shape (n_features,)
        From `unusual_importance`.
    tests : int
        The number of tests to correct for.

    Returns
    -------
    ndarray of shape (n_features,)
        Indices of the features, best first.
    """
    by_p = np.argsort(log_p, kind="stable")
    certain = log_p[by_p] < np.log(FDR / tests)
    passes = fdr[by_p] < FDR
    first, second, rest = by_p[certain], by_p[passes & ~certain], by_p[~passes & ~certain]
    product = np.arange(1, len(first) + 1) * _ranks(importance[first])
    places = np.arange(1, len(rest) + 1)
    used = np.flatnonzero(unusual[rest] > 0)
    places[used] = np.minimum(places[used], PLACES_PER_UNUSUAL * _ranks(unusual[rest[used]]))
    return np.concatenate([first[np.argsort(product, kind="stable")], second, rest[np.argsort(places, kind="stable")]])


def shortlist(log_p: np.ndarray, unusual: np.ndarray, omics: np.ndarray, count: int) -> np.ndarray:
    """The indices of each omics' `count` best features by p, and as many by unusual importance."""
    kept = np.zeros(len(log_p), bool)
    for index in range(omics.max() + 1):
        features = np.flatnonzero(omics == index)
        for rows, key in ((features, log_p), (features[unusual[features] > 0], -unusual)):
            kept[rows[top_k(-key[rows], count)]] = True
    return np.flatnonzero(kept)


def stability(tests: Association, fdr: np.ndarray) -> np.ndarray:
    """The share of folds whose training patients alone give a feature the p-value that FDR < 0.05 takes.

    A fold's p-value is estimated by scaling the feature's normal deviate as its score scales.

    Parameters
    ----------
    tests : Association
    fdr : ndarray of shape (n_features,)

    Returns
    -------
    ndarray of shape (n_features,)
        0 for a feature that does not pass in all patients, and NaN throughout with fewer than two folds.
    """
    if tests.retained.shape[1] < 2:
        return np.full(len(fdr), np.nan)
    passing = np.flatnonzero(fdr < FDR)
    shares = np.zeros(len(fdr))
    if len(passing):
        needed = -special.ndtri(FDR * len(passing) / len(fdr) / tests.log_p.shape[1] / 2)
        deviates = -special.ndtri_exp(tests.log_p[passing].min(axis=1).astype(float) - np.log(2))
        shares[passing] = (deviates[:, None] * tests.retained[passing] > needed).mean(axis=1)
    return shares


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 1 for the largest. Ties keep their order."""
    return np.argsort(np.argsort(-values, kind="stable")) + 1
