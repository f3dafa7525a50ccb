"""The few features of an omics that are worth holding in memory, and their values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.top_k import top_k
from omistrata.storage.records import stored

LEAST_WITHIN_STRATA = 0.01  # share of a feature's variance; what is left of one that only marks a stratum is rounding


@stored("ranking", fields="features scores")
@dataclass
class Ranking:
    """The best features by each of several scores.

    Attributes
    ----------
    features : ndarray of int, of shape (n_scores, n_kept)
        Positions in the omics.
    scores : ndarray of shape (n_scores, n_kept)
    """

    features: np.ndarray
    scores: np.ndarray

    def best(self, count: int) -> "Ranking":
        """The `count` best by each score, in no order."""
        if self.scores.shape[1] <= count:
            return self
        positions = top_k(self.scores, count)
        return Ranking(*(np.take_along_axis(part, positions, 1) for part in (self.features, self.scores)))


@dataclass
class BestSoFar:
    """The `count` best features of some blocks. Two of them add up to the best of both."""

    ranking: Ranking
    count: int

    def __add__(self, other: "BestSoFar") -> "BestSoFar":
        ours, theirs = self.ranking, other.ranking
        both = Ranking(np.hstack([ours.features, theirs.features]), np.hstack([ours.scores, theirs.scores]))
        return BestSoFar(both.best(self.count), self.count)


@dataclass
class Ranked(BlockAggregator):
    """Keeps the `count` best features as blocks go by, and gives their `Ranking`, best first."""

    count: int

    def rank(self, block: Block, scores: np.ndarray) -> BestSoFar:
        """A block's best features, by `scores` of shape (n_scores, len(block.features))."""
        return BestSoFar(Ranking(np.broadcast_to(block.features, scores.shape), scores).best(self.count), self.count)

    def finalize(self, total: BestSoFar, view: SplitView) -> Ranking:
        best = total.ranking
        order = np.lexsort((best.features, -best.scores))
        return Ranking(*(np.take_along_axis(part, order, 1) for part in (best.features, best.scores)))


@dataclass
class MostVariable(Ranked):
    """Features by their variance in training, before scaling."""

    def map(self, block: Block) -> BestSoFar:
        return self.rank(block, block.scaler.variance[None])


@dataclass
class ScoreRanking(Ranked):
    """Features by their score test against each row of `targets` (scores × training columns).

    `strata` is 1 for the members of each (strata × training columns). With it, a score is taken against the
    feature's spread within strata, so that a feature loses nothing by also differing between them.
    """

    targets: np.ndarray
    strata: np.ndarray | None = None

    def map(self, block: Block) -> BestSoFar:
        return self.rank(block, self.scores(block.z_training))

    def scores(self, z: np.ndarray) -> np.ndarray:
        """From scaled values of shape (n_features, training columns), to the shape (n_scores, n_features)."""
        scores = np.abs(self.targets @ z.T)
        if self.strata is not None:
            total = np.einsum("ij,ij->i", z, z) + 1e-9
            between = ((z @ self.strata.T) ** 2 / self.strata.sum(axis=1)).sum(axis=1)
            scores /= np.sqrt(np.maximum(1 - between / total, LEAST_WITHIN_STRATA))
        return scores


def ranking_targets(residuals: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The `targets` of a `ScoreRanking`, whose product with a scaled feature is in proportion to its score test.

    Parameters
    ----------
    residuals : ndarray of shape (n_patients, n_outputs)
    used : ndarray of bool, of shape (n_patients,)
        The patients whose outcomes may be seen.

    Returns
    -------
    ndarray of shape (n_outputs, n_patients)
        Rows of length 1, centred on the `used` patients and 0 on the others.
    """
    targets = np.zeros(residuals.T.shape, np.float32)
    if used.sum() > 1:
        centred = residuals[used] - residuals[used].mean(axis=0)
        targets[:, used] = (centred / (np.linalg.norm(centred, axis=0) + 1e-9)).T
    return targets


def take_turns(rankings: dict[str, Ranking], count: int) -> dict[str, np.ndarray]:
    """The best features over several omics. Each score picks in turn, so that small classes get theirs.

    Parameters
    ----------
    rankings : dict of str to Ranking
        By omics, all with the same scores.
    count : int
        How many features to choose in all.

    Returns
    -------
    dict of str to ndarray of int
        Features in rising order, for each omics that has any.

    Examples
    --------
    >>> ranking = Ranking(features=np.array([[4, 2], [7, 4]]), scores=np.array([[9.0, 8.0], [2.0, 1.0]]))
    >>> take_turns({"rna": ranking}, 2)
    {'rna': array([4, 7])}
    """
    parts = list(rankings.values())
    # One number stands for a feature and its omics.
    keys = np.hstack([part.features.astype(np.int64) * len(parts) + number for number, part in enumerate(parts)])
    order = np.argsort(-np.hstack([part.scores for part in parts]), axis=1, kind="stable")[:, :count]
    turns = np.take_along_axis(keys, order, 1).T.ravel()
    chosen = np.sort(turns[np.sort(np.unique(turns, return_index=True)[1])[:count]])
    by_omics = {name: chosen[chosen % len(parts) == number] // len(parts) for number, name in enumerate(rankings)}
    return {name: features for name, features in by_omics.items() if len(features)}


@dataclass
class GatherFeatures(BlockAggregator):
    """The scaled values of some features, in rising order, as columns × features."""

    features: np.ndarray

    def map(self, block: Block) -> list[np.ndarray]:
        positions, wanted = block.only(self.features)
        return [wanted.z] if len(positions) else []

    def finalize(self, total: Any, view: SplitView) -> np.ndarray:
        return np.ascontiguousarray(np.vstack(total).T) if total else np.empty((len(view.columns), 0), np.float32)
