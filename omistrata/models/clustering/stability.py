"""The one meaning of a clustering's stability.

Each patient is placed by a clustering that never saw them. A cluster's stability is the Jaccard overlap of its
patients with those who were placed in it, and a clustering's is the mean over its clusters, however small they are.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment


def stability_by_cluster(held_out: np.ndarray, final: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The stability of each cluster, in the order of ``np.unique(final)``.

    Parameters
    ----------
    held_out : ndarray of shape (n_patients,)
        From `placed_as_in`.
    final : ndarray of shape (n_patients,)
        The clusters of the fit on all patients.
    weights : ndarray of shape (n_draws, n_patients)

    Returns
    -------
    ndarray of shape (n_draws, n_clusters)
        NaN where a draw has none of a cluster's patients.

    Examples
    --------
    >>> stability_by_cluster(np.array(list("1111")), np.array(list("1112")), np.ones((1, 4))).tolist()
    [[0.75, 0.0]]
    """
    placed, members = (labels[:, None] == np.unique(final) for labels in (held_out, final))
    both, either = weights @ (placed & members), weights @ (placed | members)
    return np.where(either > 0, both / np.maximum(either, 1e-12), np.nan).astype(float)


def placed_as_in(final: np.ndarray, placed: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """The clusters of the `unseen` patients (a mask), renamed after the `final` clusters of the others."""
    names = match_clusters(placed[~unseen], final[~unseen])
    return np.array([names.get(name, name) for name in placed[unseen].tolist()], final.dtype)


def match_clusters(labels: np.ndarray, reference: np.ndarray) -> dict[str, str]:
    """Pair the groups of two clusterings of the same patients, for the greatest total Jaccard overlap.

    Parameters
    ----------
    labels, reference : ndarray of shape (n_patients,)

    Returns
    -------
    dict
        Each group's name in the reference.

    Examples
    --------
    >>> match_clusters(np.array(list("aabb")), np.array(list("2221")))
    {'a': '2', 'b': '1'}
    """
    names, group = np.unique(labels, return_inverse=True)
    reference_names, reference_group = np.unique(reference, return_inverse=True)
    both = np.zeros((len(names), len(reference_names)))
    np.add.at(both, (group, reference_group), 1)
    jaccard = both / (both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both)
    rows, columns = linear_sum_assignment(jaccard, maximize=True)
    paired = jaccard.argmax(axis=1)  # for any group that the assignment leaves over
    paired[rows] = columns
    return dict(zip(names.tolist(), reference_names[paired].tolist()))
