"""Folds that keep each group of samples together, and each stratum in even shares."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SWAP_PARTNERS, SWAP_CANDIDATES = 4, 128  # folds tried for each fold, and groups tried in each of them


@dataclass(eq=False)
class Split:
    """The split without test patients is the final fit."""

    fold: int | str
    repeat: int
    train: np.ndarray
    test: np.ndarray

    @property
    def final(self) -> bool:
        return not len(self.test)


def assign_folds(strata: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold, from 0, for each sample. Large groups go first, each to the fold that most lacks its strata.

    Unlike scikit-learn's StratifiedGroupKFold, this takes strata that are smaller than the fold count.
    """
    strata, groups = (np.unique(part, return_inverse=True)[1] for part in (strata, groups))
    content = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(content, (groups, strata), 1)
    sizes, shares = content.sum(axis=1), content / content.sum(axis=0)
    order = np.random.default_rng(seed).permutation(len(content))
    order = order[np.lexsort((content[order].argmax(axis=1), -sizes[order]))]
    held, total, fold_of = np.zeros((folds, content.shape[1])), np.zeros(folds), np.empty(len(content), int)
    for group in order:
        fold_of[group] = fold = np.lexsort((total, held @ shares[group], total > 0))[0]
        held[fold] += content[group]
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
    fold_of : ndarray of shape (samples,)
        Folds from 0, which keep each group together.
    labels : ndarray of shape (tasks, samples)
        Integers from 0, or −1 where a task lacks the patient.
    groups : ndarray of shape (samples,)

    Returns
    -------
    ndarray of shape (samples,)
        The new folds, each of its former size.
    """
    _, first, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    counts = np.array([np.bincount(groups, task == label) for task in labels for label in np.unique(task[task >= 0])])
    content, folds = counts.T / np.sqrt(counts.sum(axis=1)), fold_of[first]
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
    """The finest groups that split no group of `first` and none of `second`, numbered in the order of `first`."""
    first, second = (np.unique(part, return_inverse=True)[1] for part in (first, second))
    count = len(first)
    graph = coo_array((np.ones(count), (first, second + count)), shape=(2 * count, 2 * count))
    return connected_components(graph, directed=False)[1][first]
