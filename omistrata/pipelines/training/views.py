"""How each split sees an omics. The transform is chosen from its training patients alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from omistrata.cohort.cohort import Modality
from omistrata.errors import InputError
from omistrata.evaluation.splits import Split
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.execution.runner import Key, Runner
from omistrata.preprocessing.blocks import BlockAggregator, SplitView
from omistrata.preprocessing.normalisation import Normalisation, SampleRanges, Scaling, Transform
from omistrata.preprocessing.sample_statistics import LibrarySizes, SampleMoments

FEWEST_TRAINING_PATIENTS = 5  # training patients; with fewer, a split does without the omics


@dataclass(eq=False)
class ViewFactory:
    """Makes the `SplitView` of one omics for each split.

    Attributes
    ----------
    name : str
    modality : Modality
    transform, scaling : str
        As in the study file.
    lengths : ndarray of shape (n_features,), optional
        Of the features, in bases, for TPM.
    """

    name: str
    modality: Modality
    transform: Transform = "auto"
    scaling: Scaling = "feature"
    lengths: np.ndarray | None = None

    @cached_property
    def ranges(self) -> SampleRanges:
        """Of every sample of the omics. Each depends on that sample alone."""
        return SampleRanges.probe(self.modality.omics)

    def check(self) -> None:
        """Raise InputError if the chosen transform cannot apply to the values."""
        ranges = self.ranges.take(self.modality.columns[self.modality.present])
        low = ranges.low.min()
        if self.transform in ("log", "cpm", "tpm") and low < 0:
            raise InputError(
                f"{self.name} has negative values, such as {low:g}, so it is not counts and `transform: "
                f"{self.transform}` cannot apply. If it is logarithms already, remove that key."
            )

    @property
    def all_zero(self) -> bool:
        """Whether the omics holds nothing else, as it does when its values are too small for float32."""
        omics = self.modality.omics
        if self.ranges.high.max() > 0:
            return False
        return not any(np.nan_to_num(omics.block(index)).any() for index in omics.blocks)

    def usable(self, split: Split) -> bool:
        """Whether enough of the split's training patients have the omics."""
        return int(self.modality.present[split.train].sum()) >= FEWEST_TRAINING_PATIENTS

    def rows(self, split: Split) -> np.ndarray:
        """The patients behind the view's columns."""
        rows = np.r_[split.train, split.test]
        return rows[self.modality.present[rows]]

    def view(self, split: Split) -> SplitView:
        """The split's samples, with the normalisation and the steps that its training patients call for."""
        omics = self.modality.omics
        columns = self.modality.columns[self.rows(split)]
        training = int(self.modality.present[split.train].sum())
        normalisation = Normalisation.choose(
            self.ranges.take(columns[:training]), omics.n_features, self.transform, self.scaling
        )
        return SplitView(omics, columns, training, normalisation, self.lengths).with_steps()


def with_sample_statistics(
    views: Mapping[Key, SplitView], runner: Runner, coverage: Mapping[Key, np.ndarray] | None = None
) -> dict[Key, SplitView]:
    """Copies of the views, with the sums over each sample's features that their normalisation needs.

    Parameters
    ----------
    views : mapping of any key to SplitView
    runner : Runner
    coverage : mapping of the same keys to ndarray of shape (the omics' samples,), optional
        The share of each sample's library that its measured features are expected to hold. By default, all of it.

    Returns
    -------
    dict of the same keys to SplitView
        With `totals` for CPM and TPM, and with `moments` for scaling by sample.
    """
    # Every sample is read, so that splits with one normalisation share one result.
    whole = {key: replace(view, columns=np.arange(len(view.omics.samples)), training=0) for key, view in views.items()}
    counted = {key: _summed(view, LibrarySizes()) for key, view in whole.items() if view.normalisation.needs_totals}
    for key, totals in runner.compute(counted).items():
        whole[key] = replace(whole[key], totals=totals / (coverage or {}).get(key, 1))
    scaled = {
        key: _summed(view, SampleMoments()) for key, view in whole.items() if view.normalisation.scaling == "sample"
    }
    for key, moments in runner.compute(scaled).items():
        whole[key] = replace(whole[key], moments=moments)
    return {key: replace(whole[key].take(view.columns), training=view.training) for key, view in views.items()}


def _summed(view: SplitView, aggregator: BlockAggregator) -> Aggregate[np.ndarray]:
    return Aggregate("totals", view, aggregator, stored=True)
