"""Folds that keep each group of samples together, and each stratum in even shares."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SWAP_PARTNERS = 4  # folds tried for each fold
SWAP_CANDIDATES = 128  # groups tried in each of them


@dataclass(eq=False)
class Split:
    """One division of the cohort. The split without test patients is the final fit.

    Attributes
    ----------
    fold : int or str
        A number from 1, or the value of a fold or site column.
    repeat : int
        From 1.
    train, test : ndarray of int
        Indices into the cohort's samples.
    """

    fold: int | str
    repeat: int
    train: np.ndarray
    test: np.ndarray

    @property
    def final(self) -> bool:
        """Whether this is the fit on all patients."""
        return not len(self.test)


def assign_folds(strata: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Stratified folds that keep groups whole. Large groups go first, each to the fold that most lacks its strata.

    Unlike scikit-learn's StratifiedGroupKFold, this takes strata that are smaller than the fold count.

    Parameters
    ----------
    strata, groups : ndarray of shape (n_samples,)
    folds : int
        Their number.
    seed : int

    Returns
    -------
    ndarray of int, of shape (n_samples,)
        Each sample's fold, from 0.

    Examples
    --------
    >>> strata = np.array(["a", "a", "a", "a", "b", "b"])
    >>> fold = assign_folds(strata, np.arange(6), 2, seed=0)
    >>> strata[fold == 0].tolist()
    ['a', 'a', 'b']
    """
    strata, groups = (np.unique(part, return_inverse=True)[1] for part in (strata, groups))
    content = np.zeros((groups.max() + 1, strata.max() + 1))  # each group's samples of each stratum
    np.add.at(content, (groups, strata), 1)
    sizes = content.sum(axis=1)
    shares = content / content.sum(axis=0)
    order = np.random.default_rng(seed).permutation(len(content))
    order = order[np.lexsort((content[order].argmax(axis=1), -sizes[order]))]
    in_fold = np.zeros((folds, content.shape[1]))
    total = np.zeros(folds)
    fold_of = np.empty(len(content), int)
    for group in order:
        fold_of[group] = fold = np.lexsort((total, in_fold @ shares[group], total > 0))[0]
        in_fold[fold] += content[group]
        total[fold] += sizes[group]
    return fold_of[groups]


def balance(fold_of: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Swap groups of one size between folds, until no swap spreads the labels of several tasks more evenly.

    A fold with too many of a class is predicted by a model that saw too few, which pulls a pooled score
    below the truth (Parker et al., "Stratification bias in low signal microarray studies", BMC
    Bioinformatics 2007). Many tasks have more combinations of labels than there are patients, so each
    task's own counts are evened out: this minimises the sum of the tasks' chi-squared statistics of fold
    against label, in which a rare label weighs most.

    Parameters
    ----------
    fold_of : ndarray of shape (n_samples,)
        Folds from 0, which keep each group together.
    labels : ndarray of shape (n_tasks, n_samples)
        Integers from 0, or −1 where a task lacks the patient.
    groups : ndarray of shape (n_samples,)

    Returns
    -------
    ndarray of shape (n_samples,)
        The new folds, each of its former size.
    """
    _, first, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    counts = np.array([np.bincount(groups, task == label) for task in labels for label in np.unique(task[task >= 0])])
    content = counts.T / np.sqrt(counts.sum(axis=1))  # (n_groups, n_labels), scaled as in chi-squared
    folds = fold_of[first]
    shares = np.bincount(fold_of) / len(fold_of)
    excess = np.array([content[folds == fold].sum(axis=0) for fold in range(len(shares))])
    excess -= shares[:, None] * content.sum(axis=0)
    swapped = True
    while swapped:
        swapped = False
        for fold in range(len(shares)):
            unlike = np.argsort(-((excess - excess[fold]) ** 2).sum(axis=1).round(9), kind="stable")
            for other in unlike[unlike != fold][:SWAP_PARTNERS]:
                ours, theirs = np.flatnonzero(folds == fold), np.flatnonzero(folds == other)
                if swap := _best_swap(content, sizes, ours, theirs, excess[fold] - excess[other]):
                    leaving, arriving = swap
                    folds[leaving], folds[arriving] = other, fold
                    excess[fold] += content[arriving] - content[leaving]
                    excess[other] -= content[arriving] - content[leaving]
                    swapped = True
    return folds[groups]


def _best_swap(
    content: np.ndarray, sizes: np.ndarray, ours: np.ndarray, theirs: np.ndarray, surplus: np.ndarray
) -> tuple[int, int] | None:
    """Moving d = content[theirs] − content[ours] changes the sum of squares by 2 (d · surplus + d · d)."""
    pull = (content @ surplus).round(9)
    ours = ours[np.argsort(-pull[ours], kind="stable")[:SWAP_CANDIDATES]]
    theirs = theirs[np.argsort(pull[theirs], kind="stable")[:SWAP_CANDIDATES]]
    leaving, arriving = content[ours], content[theirs]
    change = ((leaving**2).sum(axis=1) - pull[ours])[:, None] + (arriving**2).sum(axis=1) + pull[theirs]
    change = np.where(sizes[ours, None] == sizes[theirs], change - 2 * leaving @ arriving.T, 0).round(9)
    if not change.size or change.min() > -1e-7:
        return None
    row, column = np.unravel_index(change.argmin(), change.shape)
    return int(ours[row]), int(theirs[column])


def join_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The finest groups that split no group of `first` and none of `second`, numbered in the order of `first`.

    Examples
    --------
    >>> join_groups(np.array([0, 0, 1, 2]), np.array([5, 6, 6, 7])).tolist()
    [0, 0, 0, 1]
    """
    first, second = (np.unique(part, return_inverse=True)[1] for part in (first, second))
    count = len(first)
    graph = coo_array((np.ones(count), (first, second + count)), shape=(2 * count, 2 * count))
    return connected_components(graph, directed=False)[1][first]
