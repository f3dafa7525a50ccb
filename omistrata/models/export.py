"""A model that stands alone: its lenses act on features, and it holds no training matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.models.matrix import Omics
from omistrata.models.preparation import LARGEST_LOG, Preparation, Ranges
from omistrata.models.records import digest, stored
from omistrata.models.scaling import Scaler
from omistrata.models.scan import Block, Question, View

FAR = 10.0  # spreads; a value counts as no farther than this from its centre
TYPICAL_FEATURES = 256  # of each block, for judging a sample's scale
TELLING_FEATURES = 20
SIGNED_FEATURES = 32


@stored("sample-profile", fields="ranges distance")
@dataclass
class Profile:
    """For each sample: its range, and its values' mean distance from the training centres, in spreads."""

    ranges: Ranges
    distance: np.ndarray  # (sum and count, samples)

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(self.ranges + other.ranges, self.distance + other.distance)

    @property
    def mean_distance(self) -> np.ndarray:
        return self.distance[0] / np.maximum(self.distance[1], 1)


@dataclass
class Profiles(Question):
    def ask(self, block: Block) -> Profile:
        _, few = block.only(block.features[:: -(-len(block.features) // TYPICAL_FEATURES)])
        varied = (scaler := few.scaler).steps[0, 1] > 0
        distance = np.minimum(np.abs(scaler.deviations(few.prepared())[varied]), FAR)
        return Profile(Ranges.of(few.raw()), np.array([np.nansum(distance, 0), (distance >= 0).sum(axis=0)]))


@dataclass
class Scalers(Question):
    def ask(self, block: Block) -> list[Scaler]:
        return [block.scaler]

    def finish(self, total: list[Scaler], view: View) -> Scaler:
        steps, variances = [part.steps for part in total], [part.variance for part in total]
        return Scaler(np.concatenate(steps, axis=2), np.concatenate(variances))


@dataclass
class BackProject(Question):
    """Weights on features, from weights on training patients."""

    dual: np.ndarray

    def ask(self, block: Block) -> list[np.ndarray]:
        return [block.z_training @ self.dual]

    def finish(self, total: Any, view: View) -> np.ndarray:
        return np.vstack(total)


@dataclass
class Apply(Question):
    """Columns × k: the scaled values times weights on all features."""

    weights: np.ndarray

    def ask(self, block: Block) -> np.ndarray:
        return block.z.T.astype(float) @ self.weights[block.features[0] : block.features[-1] + 1]


def signatures(omics: Omics, columns: np.ndarray) -> list[str]:
    """A hash of each sample's first values, by which to know it again; empty if they are too plain for that."""
    values = np.nan_to_num(omics.block(0)[:SIGNED_FEATURES, columns].T)
    return [digest(row)[:16] if len(set(row)) >= SIGNED_FEATURES // 4 else "" for row in values]


@stored("omics-reference", fields="features preparation scaler lengths unit_share farthest signatures")
@dataclass
class Assay:
    """What a saved model knows of one omics."""

    features: list[str]
    preparation: Preparation
    scaler: Scaler
    lengths: np.ndarray | None
    unit_share: float  # of training samples with every value between 0 and 1
    farthest: float  # the greatest mean distance at which a sample is still on the training scale
    signatures: list[str]  # of the training samples

    @classmethod
    def of(cls, view: View, scaler: Scaler, training: Profile) -> "Assay":
        distance = training.mean_distance
        farthest = max(2 * np.quantile(distance, 0.95), 1.25 * distance.max(), 1.5)
        share = float(training.ranges.unit.mean())
        seen = sorted(set(signatures(view.omics, view.columns)) - {""})
        return cls(view.omics.features, view.preparation, scaler, view.lengths, share, float(farthest), seen)

    def off_scale(self, profile: Profile) -> np.ndarray:
        """For each sample, why it cannot be on the training scale; empty if it can."""
        ranges, kind, telling = profile.ranges, self.preparation.kind, profile.distance[1] >= TELLING_FEATURES
        reasons = {
            "the model was trained on values between 0 and 1, and these are not": (self.unit_share == 1)
            & ((ranges.low < -0.1) | (ranges.high > 1.1)),
            "these all lie between 0 and 1, and no training sample's did": (self.unit_share == 0)
            & ranges.unit
            & telling,
            "the model was trained on counts, and these look like logarithms": (kind == "counts")
            & ((ranges.low < 0) | ((ranges.high < LARGEST_LOG) & telling)),
            "these lie much farther from the training values than any training sample": (kind != "binary")
            & (profile.mean_distance > np.where(telling, self.farthest, max(self.farthest, FAR / 2))),
        }
        return np.select(list(reasons.values()), list(reasons), "")
