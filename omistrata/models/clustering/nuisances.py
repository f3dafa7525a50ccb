"""What should not decide clusters, such as batch or sex: how to remove it, and how to see that it did."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from omistrata.tune_spaces.discovery import NUISANCE_SHARE, UNEVEN_DEPTH

BIMODAL_SHARE = 0.8  # of the variance, between two groups; it is 0.64 for a normal and 0.75 for a uniform variable
FEWEST_IN_BATCH = 30  # patients, for its covariance to count
SHARED_VARIANCE = 0.6  # of the pooled variance; a direction in which every batch has this much counts in full
LEAST_LOG_SD = 0.05  # library sizes that vary less were normalised already


@dataclass
class Nuisance:
    """Something known of each patient that is not a subtype.

    Attributes
    ----------
    name : str
        As a sentence gives it.
    values : ndarray of shape (n_patients,)
        Text that is empty where unknown, or numbers that are NaN.
    kind : {"category", "log", "two groups"}
        Whether the values are categories, logarithms, or a score that counts only if it falls into two groups.
    removed_from : list of str
        The omics from which it is removed.
    is_batch : bool
        Whether its categories were measured apart, and so may each have a noise of their own.
    """

    name: str
    values: np.ndarray
    kind: str
    removed_from: list[str]
    is_batch: bool = False

    def basis(self, rows: np.ndarray) -> np.ndarray:
        """Orthonormal, centred columns that span it among the patients at `rows`. There are none if it is constant."""
        values = self.values[rows]
        known = values != "" if self.kind == "category" else np.isfinite(values)
        if known.sum() < 2 or (self.kind == "log" and values[known].std() < LEAST_LOG_SD):
            return np.zeros((len(rows), 0))
        values = _two_groups(values[known]) if self.kind == "two groups" else values[known]
        columns = values[:, None] if self.kind == "log" else _indicators(values)
        centred = np.zeros((len(rows), columns.shape[1]))
        centred[known] = columns - columns.mean(axis=0)
        return linalg.orth(centred, rcond=1e-6)

    def is_removed(self, omics: str, rows: np.ndarray) -> bool:
        """Whether it is to be removed from this omics of the training patients at `rows`."""
        return omics in self.removed_from and (self.kind != "log" or self.values[rows].std() >= UNEVEN_DEPTH)

    def association(self, rows: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
        """Its association with the `clusters` of the patients at `rows`, and the p-value.

        That is Cramér's V for categories and the correlation ratio for numbers, each less what chance gives.
        """
        ours, members = self.basis(rows), _indicators(clusters)
        theirs = linalg.orth(members - members.mean(axis=0), rcond=1e-6)
        if not (freedom := ours.shape[1] * theirs.shape[1]):
            return 0.0, 1.0
        shared = float(((ours.T @ theirs) ** 2).sum())
        strength = max(shared - freedom / (len(rows) - 1), 0) / min(ours.shape[1], theirs.shape[1])
        return strength**0.5, float(special.chdtrc(freedom, len(rows) * shared))


def nuisance_directions(scores: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The directions in which a nuisance moves patients, where it explains most of some combination of the scores.

    Parameters
    ----------
    scores : ndarray of shape (n_patients, n_components)
        Centred, and largest first.
    basis : ndarray of shape (n_patients, n_columns)
        From `Nuisance.basis`.

    Returns
    -------
    ndarray of shape (n_components, n_directions)
    """
    n_patients, n_columns = basis.shape
    leading = linalg.orth(scores[:, : max(n_patients // 4, 1)])
    if not leading.size or not 0 < n_columns < n_patients / 2:
        return np.zeros((scores.shape[1], 0))
    variates, correlations, _ = np.linalg.svd(basis.T @ leading, full_matrices=False)
    a, b = leading.shape[1] / n_patients, n_columns / n_patients
    chance = (np.sqrt(a * (1 - b)) + np.sqrt(b * (1 - a))) ** 2  # the largest squared canonical correlation of noise
    return scores.T @ basis @ variates[:, correlations**2 > chance + NUISANCE_SHARE * (1 - chance)]


def shared_by_batches(scores: np.ndarray, batches: np.ndarray) -> np.ndarray | None:
    """Weights that damp each direction as far as it varies in only some of the batches.

    Once batches have one centre, a platform's own noise still makes its patients each other's neighbours. So each batch's
    covariance is compared with the pooled one, along the directions in which the two differ most.

    Parameters
    ----------
    scores : ndarray of shape (n_patients, n_components)
        Centred.
    batches : ndarray of shape (n_patients,)

    Returns
    -------
    ndarray of shape (n_components, n_components), or None
        None unless there are several large batches, whose centres agree.
    """
    names, sizes = np.unique(batches, return_counts=True)
    parts = [scores[batches == name] for name in names[sizes > max(scores.shape[1], FEWEST_IN_BATCH)]]
    between = sum(len(part) * np.square(part.mean(axis=0)).sum() for part in parts)
    if len(parts) < 2 or between > (len(parts) - 1) * scores.var(axis=0).sum():  # more than by chance
        return None
    weights = np.eye(scores.shape[1])
    for part in parts:
        own, pooled = (weights.T @ (one.T @ one / len(one)) @ weights for one in (part, scores))
        directions = np.linalg.eigh(own - pooled)[1]
        own_variance, variance = (np.einsum("ij,ij->j", directions, one @ directions) for one in (own, pooled))
        kept = np.minimum(own_variance / np.maximum(SHARED_VARIANCE * variance, 1e-12), 1)
        weights = weights @ (directions * kept) @ directions.T
    return weights


def _indicators(values: np.ndarray) -> np.ndarray:
    return (values[:, None] == np.unique(values)).astype(float)


def _two_groups(values: np.ndarray) -> np.ndarray:
    """Who is above the best cut; nobody, if the values do not fall into two groups."""
    ordered = np.sort(values)
    centred, below = ordered - ordered.mean(), np.arange(1, len(values))
    between = centred.cumsum()[:-1] ** 2 * len(values) / (below * below[::-1])
    return (values > ordered[between.argmax()]) & (between.max() > BIMODAL_SHARE * (centred**2).sum())
