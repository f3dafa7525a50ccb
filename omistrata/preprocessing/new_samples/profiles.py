"""A coarse profile of each sample, which shows when it is on quite another scale than the training samples."""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator
from omistrata.preprocessing.normalisation import SampleRanges
from omistrata.storage.records import stored

FAR = 10.0  # spreads; a value counts as no farther than this from its centre
PROFILED_FEATURES = 256  # of each block


@stored("sample-profile", fields="ranges distance")
@dataclass
class Profile:
    """Each sample's range, and how far its values lie from the training centres.

    Attributes
    ----------
    ranges : SampleRanges
        Of the values as they were read.
    distance : ndarray of shape (2, n_samples)
        The sum of the distances, in spreads, and the number of features in it.
    """

    ranges: SampleRanges
    distance: np.ndarray

    def __add__(self, other: "Profile") -> "Profile":
        """That of the same samples over both sets of features."""
        return Profile(self.ranges + other.ranges, self.distance + other.distance)

    @property
    def n_features(self) -> np.ndarray:
        """How many features each sample's distance rests on."""
        return self.distance[1]

    @property
    def mean_distance(self) -> np.ndarray:
        """Of each sample, in spreads."""
        return self.distance[0] / np.maximum(self.n_features, 1)


@dataclass
class Profiles(BlockAggregator):
    """The `Profile` of a view's columns, from evenly spaced features."""

    def map(self, block: Block) -> Profile:
        step = -(-len(block.features) // PROFILED_FEATURES)
        thinned = block if step == 1 else block.only(block.features[::step])[1]
        scaler = thinned.scaler
        distance = np.minimum(np.abs(scaler.deviations(thinned.unscaled())[scaler.gain > 0]), FAR)
        return Profile(SampleRanges.of(thinned.raw()), np.array([np.nansum(distance, 0), (distance >= 0).sum(axis=0)]))
