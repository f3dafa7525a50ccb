"""Folds that keep each group of samples together, and each stratum in even shares."""

from dataclasses import dataclass

import numpy as np

VALIDATION_SHARE, MOST_VALIDATION = 0.1, 512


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


def hold_back(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train on, and rows that say when to stop."""
    order = np.random.default_rng(seed).permutation(count)
    held = min(max(1, round(count * VALIDATION_SHARE)), MOST_VALIDATION)
    return order[held:] if count > 1 else order, order[:held]


def deal(strata: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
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
