"""From the attributions of a model's linear projections back to features, a block at a time.

A feature's SHAP value is z × slope + direct: its scaled value times its slope through every projection, plus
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
    """What gives the SHAP values of any block of one omics' features, for some patients.

    Attributes
    ----------
    columns : ndarray of int, of shape (n_patients,)
        The patients' columns in the view.
    groups : ndarray of int, of shape (n_patients,)
        Each patient's group in `slopes`.
    slopes : ndarray of shape (k, n_groups, n_outputs)
        Along the k columns of `dual` or `weights`.
    dual : ndarray of shape (n_training, k), or None
        For projections on principal components: as combinations of the training patients.
    weights : ndarray of shape (n_features, k), or None
        For projections over all features.
    features : ndarray of int, of shape (n_selected,)
        Those read by projections of selected features, in rising order.
    feature_slopes, direct : ndarray of shape (n_selected, n_patients, n_outputs)
    """

    columns: np.ndarray
    groups: np.ndarray
    slopes: np.ndarray
    dual: np.ndarray | None
    weights: np.ndarray | None
    features: np.ndarray
    feature_slopes: np.ndarray
    direct: np.ndarray

    @classmethod
    def of(
        cls, attributions: list[Attribution], rows: np.ndarray, columns: np.ndarray, dual: np.ndarray | None
    ) -> "FeatureAttribution":
        """Gather the attributions of one omics' projections.

        Parameters
        ----------
        attributions : list of Attribution
        rows : ndarray of int, of shape (n_patients,)
            The patients of `attributions` who have this omics.
        columns : ndarray of int, of shape (n_patients,)
            Theirs in the view.
        dual : ndarray of shape (n_training, n_components), or None
            The principal components as combinations of the training patients. An exported model needs none.

        Returns
        -------
        FeatureAttribution
        """
        n_outputs = attributions[0].values.shape[2]
        projections = [attribution.projection for attribution in attributions]
        selected = [projection.features for projection in projections if projection.features is not None]
        features = np.unique(np.concatenate([np.empty(0, int), *selected]))
        feature_slopes, direct = np.zeros((2, len(features), len(rows), n_outputs), np.float32)
        bases = []
        slopes = [np.empty((len(rows), 0, n_outputs), np.float32)]
        for projection, attribution in zip(projections, attributions):
            values = attribution.values[rows].astype(np.float32)
            if projection.features is not None:
                values = values if projection.weights is None else projection.weights @ values
                target = direct if attribution.direct else feature_slopes
                target[np.searchsorted(features, projection.features)] += values.transpose(1, 0, 2)
            elif projection.weights is not None:
                if dual is not None and projection.on_components:
                    bases.append(dual[:, : len(projection.weights)] @ projection.weights)
                else:
                    bases.append(projection.weights)
                slopes.append(values)
        joined = np.hstack(slopes)
        _, first, groups = np.unique(joined.reshape(len(rows), -1), axis=0, return_index=True, return_inverse=True)
        on_components = any(projection.on_components for projection in projections)
        basis = np.hstack(bases) if bases else None
        return cls(
            columns=columns,
            groups=groups,
            slopes=np.ascontiguousarray(joined[first].transpose(1, 0, 2)),
            dual=basis if on_components else None,
            weights=None if on_components else basis,
            features=features,
            feature_slopes=feature_slopes,
            direct=direct,
        )

    def shared_slopes(self, block: Block) -> np.ndarray:
        """The slopes through projections over all features, of shape (n_block_features, n_groups, n_outputs)."""
        loadings = np.empty((len(block.features), 0), np.float32)
        if self.dual is not None:
            loadings = block.z_training @ self.dual
        elif self.weights is not None:
            loadings = self.weights[block.features]
        count, groups, outputs = self.slopes.shape
        return (loadings @ self.slopes.reshape(count, groups * outputs)).reshape(len(loadings), groups, outputs)

    def chosen(self, block: Block, slopes: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The block's rows that are among `features`, and their SHAP values: rows × patients × outputs."""
        places = np.flatnonzero((self.features >= block.features[0]) & (self.features <= block.features[-1]))
        rows = self.features[places] - block.features[0]
        total = slopes[rows][:, self.groups] + self.feature_slopes[places]
        return rows, total * z[rows, :, None] + self.direct[places]

    def values(self, block: Block) -> np.ndarray:
        """SHAP values of shape (n_block_features, n_patients, n_outputs)."""
        slopes = self.shared_slopes(block)
        z = block.z[:, self.columns]
        values = slopes[:, self.groups] * z[:, :, None]
        rows, chosen = self.chosen(block, slopes, z)
        values[rows] = chosen
        return values


@stored("attribution-summary", fields="size trend")
@dataclass
class AttributionSummary:
    """Sums over patients.

    Attributes
    ----------
    size : ndarray of shape (n_features, n_outputs)
        Of absolute SHAP values.
    trend : ndarray of shape (n_features, n_outputs)
        Of SHAP value × scaled value: positive where higher values raise the output.
    """

    size: np.ndarray
    trend: np.ndarray


@dataclass
class Importance(BlockAggregator):
    """Sums an omics' SHAP values into an `AttributionSummary`, without holding them all."""

    attribution: FeatureAttribution

    def map(self, block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
        attribution = self.attribution
        slopes = attribution.shared_slopes(block)
        z = block.z[:, attribution.columns]
        member = np.eye(slopes.shape[1], dtype=np.float32)[attribution.groups]
        trend = ((z * z @ member)[:, None] @ slopes)[:, 0]
        rows, chosen = attribution.chosen(block, slopes, z)
        size = ((np.abs(z) @ member)[:, None] @ np.abs(slopes, out=slopes))[:, 0]
        size[rows] = np.abs(chosen).sum(axis=1)
        trend[rows] = (z[rows, None] @ chosen)[:, 0]
        return [(size, trend)]

    def finalize(self, total: Any, view: SplitView) -> AttributionSummary:
        return AttributionSummary(*map(np.vstack, zip(*total)))


@dataclass
class _Largest:
    """Features and their SHAP values, of shape (n_patients, at most `count`). Two add up to the largest of both."""

    features: np.ndarray
    values: np.ndarray
    count: int

    @classmethod
    def among(cls, features: np.ndarray, values: np.ndarray, count: int) -> "_Largest":
        places = top_k(np.abs(values), count)
        return cls(np.take_along_axis(features, places, 1), np.take_along_axis(values, places, 1), count)

    def __add__(self, other: "_Largest") -> "_Largest":
        return self.among(
            np.hstack([self.features, other.features]), np.hstack([self.values, other.values]), self.count
        )


@dataclass
class Reasons(BlockAggregator):
    """Each patient's `count` features with the largest absolute SHAP values of the first output.

    It gives their indices and their values, both of shape (n_patients, count).
    """

    count: int
    attribution: FeatureAttribution

    def map(self, block: Block) -> _Largest:
        values = self.attribution.values(block)[:, :, 0].T
        return _Largest.among(np.broadcast_to(block.features, values.shape), values, self.count)

    def finalize(self, total: _Largest, view: SplitView) -> tuple[np.ndarray, np.ndarray]:
        return total.features, total.values
