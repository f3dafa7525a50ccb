"""Passes that collect fitted steps, and that move weights between components and features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.feature_selection import GatherFeatures
from omistrata.preprocessing.projection import LinearProjection
from omistrata.preprocessing.steps.fitted_step import FittedStep


@dataclass
class CollectSteps(BlockAggregator):
    """Each fitted step over all features, as a list in the order in which they ran. The scaler is the last."""

    def map(self, block: Block) -> list[list[FittedStep]]:
        return [[*block.steps, block.scaler]]

    def finalize(self, total: list[list[FittedStep]], view: SplitView) -> list[FittedStep]:
        return [type(parts[0]).concatenate(parts) for parts in zip(*total)]


@dataclass
class BackProject(BlockAggregator):
    """Weights on features, of shape (n_features, k), from weights on training patients.

    Attributes
    ----------
    dual : ndarray of shape (view.training, k)
    """

    dual: np.ndarray

    def map(self, block: Block) -> list[np.ndarray]:
        return [block.z_training @ self.dual]

    def finalize(self, total: Any, view: SplitView) -> np.ndarray:
        return np.vstack(total)


@dataclass
class ProjectFeatures(BlockAggregator):
    """The scaled values times weights on all features, of shape (n_columns, k).

    Attributes
    ----------
    weights : ndarray of shape (n_features, k)
    """

    weights: np.ndarray

    def map(self, block: Block) -> np.ndarray:
        return block.z.T.astype(float) @ self.weights[block.features[0] : block.features[-1] + 1]


@dataclass
class ProjectSelected(GatherFeatures):
    """The scaled values of some features times `weights` of shape (len(features), k), of shape (n_columns, k)."""

    weights: np.ndarray

    def finalize(self, total: Any, view: SplitView) -> np.ndarray:
        return super().finalize(total, view).astype(float) @ self.weights


def projection_aggregator(projection: LinearProjection) -> BlockAggregator:
    """The pass that gives the values of an exported model's projection, of shape (n_columns, projection.n_columns)."""
    if projection.features is None:
        assert projection.weights is not None
        return ProjectFeatures(projection.weights)
    if projection.weights is None:
        return GatherFeatures(projection.features)
    return ProjectSelected(projection.features, projection.weights)
