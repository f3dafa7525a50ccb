"""Passes that collect fitted steps, and that move weights between components and features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.scaling import Scaler


@dataclass
class Scalers(BlockAggregator):
    def map(self, block: Block) -> list[Scaler]:
        return [block.scaler]

    def finalize(self, total: list[Scaler], view: SplitView) -> Scaler:
        steps, variances = [part.steps for part in total], [part.variance for part in total]
        return Scaler(np.concatenate(steps, axis=2), np.concatenate(variances))


@dataclass
class BackProject(BlockAggregator):
    """Weights on features, from weights on training patients."""

    dual: np.ndarray

    def map(self, block: Block) -> list[np.ndarray]:
        return [block.z_training @ self.dual]

    def finalize(self, total: Any, view: SplitView) -> np.ndarray:
        return np.vstack(total)


@dataclass
class ProjectFeatures(BlockAggregator):
    """Columns × k: the scaled values times weights on all features."""

    weights: np.ndarray

    def map(self, block: Block) -> np.ndarray:
        return block.z.T.astype(float) @ self.weights[block.features[0] : block.features[-1] + 1]
