"""The few features of an omics that are worth holding in memory, and their values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.top_k import top_k
from omistrata.storage.records import stored


@stored("ranking", fields="features scores")
@dataclass
class Ranking:
    """The best features by each of several scores: both arrays are scores × places."""

    features: np.ndarray
    scores: np.ndarray

    def best(self, count: int) -> "Ranking":
        if self.scores.shape[1] <= count:
            return self
        places = top_k(self.scores, count)
        return Ranking(*(np.take_along_axis(part, places, 1) for part in (self.features, self.scores)))


@dataclass
class Ranked(BlockAggregator):
    count: int

    def rank(self, block: Block, scores: np.ndarray) -> Ranking:
        return Ranking(np.broadcast_to(block.features, scores.shape), scores).best(self.count)

    def merge(self, total: Ranking, part: Ranking) -> Ranking:
        both = Ranking(np.hstack([total.features, part.features]), np.hstack([total.scores, part.scores]))
        return both.best(self.count)

    def finalize(self, total: Ranking, view: SplitView) -> Ranking:
        order = np.lexsort((total.features, -total.scores))
        return Ranking(*(np.take_along_axis(part, order, 1) for part in (total.features, total.scores)))


@dataclass
class MostVariable(Ranked):
    def map(self, block: Block) -> Ranking:
        return self.rank(block, block.scaler.variance[None])


@dataclass
class ScoreRanking(Ranked):
    """Features by their score test against each row of `targets` (scores × training columns)."""

    targets: np.ndarray

    def map(self, block: Block) -> Ranking:
        return self.rank(block, np.abs(self.targets @ block.z_training.T))


def ranking_targets(residuals: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Residuals (patients × outputs) as rows of unit length, centred on the `used` patients and 0 on others."""
    targets = np.zeros(residuals.T.shape, np.float32)
    if used.sum() > 1:
        centred = residuals[used] - residuals[used].mean(axis=0)
        targets[:, used] = (centred / (np.linalg.norm(centred, axis=0) + 1e-9)).T
    return targets


def take_turns(rankings: dict[str, Ranking], count: int) -> dict[str, np.ndarray]:
    """The best features over some omics. Each score picks in turn, so that small classes get theirs."""
    parts = list(rankings.values())
    keys = np.hstack([part.features.astype(np.int64) * len(parts) + at for at, part in enumerate(parts)])
    order = np.argsort(-np.hstack([part.scores for part in parts]), axis=1, kind="stable")[:, :count]
    turns = np.take_along_axis(keys, order, 1).T.ravel()
    chosen = np.sort(turns[np.sort(np.unique(turns, return_index=True)[1])[:count]])
    found = {name: chosen[chosen % len(parts) == at] // len(parts) for at, name in enumerate(rankings)}
    return {name: features for name, features in found.items() if len(features)}


@dataclass
class GatherFeatures(BlockAggregator):
    """The scaled values of some features, in rising order, as columns × features."""

    features: np.ndarray

    def map(self, block: Block) -> list[np.ndarray]:
        places, wanted = block.only(self.features)
        return [wanted.z] if len(places) else []

    def finalize(self, total: Any, view: SplitView) -> np.ndarray:
        return np.ascontiguousarray(np.vstack(total).T)
