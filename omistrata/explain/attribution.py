"""From credit for a model's lenses back to features, a block at a time.

A feature's SHAP value is z × slope + direct: its scaled value times its slope through every lens, plus
what trees give it directly. Patients with the same slopes, as under a linear model, share the work.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.projection import Attribution
from omistrata.preprocessing.top_k import top_k
from omistrata.storage.records import stored


@dataclass
class FeatureAttribution:
    """For one omics and some patients."""

    columns: np.ndarray  # of the view: the patients explained
    groups: np.ndarray  # each patient's row of `slopes`
    slopes: np.ndarray  # (k, groups, outputs), along the k columns of `dual` or `weights`
    dual: np.ndarray | None  # (training columns, k), for lenses in the frame
    weights: np.ndarray | None  # (features, k), for lenses over all features
    features: np.ndarray  # those read by lenses of chosen features, in rising order
    own_slopes: np.ndarray  # (these features, patients, outputs)
    direct: np.ndarray  # the same shape

    @classmethod
    def of(
        cls, attributions: list[Attribution], rows: np.ndarray, columns: np.ndarray, dual: np.ndarray | None
    ) -> "FeatureAttribution":
        """`rows` are the patients of `attributions` who have this omics; `columns` are theirs in the view."""
        outputs = attributions[0].values.shape[2]
        chosen = [
            attribution.projection.features
            for attribution in attributions
            if attribution.projection.features is not None
        ]
        features = np.unique(np.concatenate([np.empty(0, int), *chosen]))
        own_slopes, direct = np.zeros((2, len(features), len(rows), outputs), np.float32)
        bases, slopes = [], [np.empty((len(rows), 0, outputs), np.float32)]
        for attribution in attributions:
            projection, values = attribution.projection, attribution.values[rows].astype(np.float32)
            if projection.features is not None:
                values = values if projection.weights is None else projection.weights @ values
                (direct if attribution.direct else own_slopes)[np.searchsorted(features, projection.features)] += (
                    values.transpose(1, 0, 2)
                )
            elif projection.weights is not None:
                bases.append(
                    projection.weights
                    if dual is None or not projection.on_components
                    else dual[:, : len(projection.weights)] @ projection.weights
                )
                slopes.append(values)
        joined = np.hstack(slopes)
        _, first, groups = np.unique(joined.reshape(len(rows), -1), axis=0, return_index=True, return_inverse=True)
        on_components, base = (
            any(attribution.projection.on_components for attribution in attributions),
            np.hstack(bases) if bases else None,
        )
        shared = np.ascontiguousarray(joined[first].transpose(1, 0, 2))
        return cls(
            columns,
            groups,
            shared,
            base if on_components else None,
            None if on_components else base,
            features,
            own_slopes,
            direct,
        )

    def shared_slopes(self, block: Block) -> np.ndarray:
        """Features × groups × outputs."""
        axes = np.empty((len(block.features), 0), np.float32)
        if self.dual is not None:
            axes = block.z_training @ self.dual
        elif self.weights is not None:
            axes = self.weights[block.features]
        count, groups, outputs = self.slopes.shape
        return (axes @ self.slopes.reshape(count, groups * outputs)).reshape(len(axes), groups, outputs)

    def chosen(self, block: Block, slopes: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The block's rows that are among `features`, and their SHAP values: rows × patients × outputs."""
        places = np.flatnonzero((self.features >= block.features[0]) & (self.features <= block.features[-1]))
        rows = self.features[places] - block.features[0]
        total = slopes[rows][:, self.groups] + self.own_slopes[places]
        return rows, total * z[rows, :, None] + self.direct[places]

    def values(self, block: Block) -> np.ndarray:
        """SHAP values: features × patients × outputs."""
        slopes, z = self.shared_slopes(block), block.z[:, self.columns]
        values = slopes[:, self.groups] * z[:, :, None]
        rows, chosen = self.chosen(block, slopes, z)
        values[rows] = chosen
        return values


@stored("attribution-summary", fields="size trend")
@dataclass
class AttributionSummary:
    """Features × outputs, summed over patients."""

    size: np.ndarray  # of the SHAP values
    trend: np.ndarray  # SHAP value × scaled value: positive where higher values raise the output


@dataclass
class Importance(BlockAggregator):
    attribution: FeatureAttribution

    def map(self, block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
        given = self.attribution
        slopes, z = given.shared_slopes(block), block.z[:, given.columns]
        member = np.eye(slopes.shape[1], dtype=np.float32)[given.groups]
        trend = ((z * z @ member)[:, None] @ slopes)[:, 0]
        rows, chosen = given.chosen(block, slopes, z)
        size = ((np.abs(z) @ member)[:, None] @ np.abs(slopes, out=slopes))[:, 0]
        size[rows], trend[rows] = np.abs(chosen).sum(axis=1), (z[rows, None] @ chosen)[:, 0]
        return [(size, trend)]

    def finalize(self, total: Any, view: SplitView) -> AttributionSummary:
        return AttributionSummary(*map(np.vstack, zip(*total)))


@dataclass
class Reasons(BlockAggregator):
    """Each patient's features with the largest SHAP values of one output, and those values: patients × count."""

    count: int
    attribution: FeatureAttribution

    def map(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        values = self.attribution.values(block)[:, :, 0].T
        return self._largest(np.broadcast_to(block.features, values.shape), values)

    def merge(self, total: Any, part: Any) -> tuple[np.ndarray, np.ndarray]:
        return self._largest(*map(np.hstack, zip(total, part)))

    def _largest(self, features: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = top_k(np.abs(values), self.count)
        return np.take_along_axis(features, places, 1), np.take_along_axis(values, places, 1)
