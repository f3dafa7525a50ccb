"""How each split sees an omics. The transform is chosen from its training patients alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from omistrata.errors import InputError
from omistrata.models.preparation import Preparation, Ranges, Scaling, Transform
from omistrata.models.scan import View
from omistrata.models.splits import Split
from omistrata.models.totals import Moments, Totals
from omistrata.pipelines.cohort import Layer
from omistrata.pipelines.runner import Key, Runner

FEWEST_FOR_OMICS = 5  # training patients; with fewer, a split does without the omics


@dataclass(eq=False)
class Viewer:
    name: str
    layer: Layer
    transform: Transform = "auto"
    scaling: Scaling = "feature"
    lengths: np.ndarray | None = None

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges.probe(self.layer.omics)

    def check(self) -> None:
        ranges = self.ranges.take(self.layer.columns[self.layer.present])
        low = ranges.low.min()
        if low == ranges.high.max() == 0 and not self.layer.omics.sparse and self._all_zero():
            raise InputError(
                f"{self.name} holds nothing but zeros. Values smaller than 1e-38 read as zero: give them in a larger "
                "unit, or take this omics out of the study."
            )
        if self.transform in ("log", "cpm", "tpm") and low < 0:
            raise InputError(
                f"{self.name} has negative values, such as {low:g}, so it is not counts and `transform: "
                f"{self.transform}` cannot apply. If it is logarithms already, remove that key."
            )

    def _all_zero(self) -> bool:
        omics = self.layer.omics
        return not any(np.nan_to_num(omics.block(index)).any() for index in omics.blocks)

    def usable(self, split: Split) -> bool:
        return int(self.layer.present[split.train].sum()) >= FEWEST_FOR_OMICS

    def rows(self, split: Split) -> np.ndarray:
        """The patients behind the view's columns."""
        rows = np.r_[split.train, split.test]
        return rows[self.layer.present[rows]]

    def view(self, split: Split) -> View:
        omics, columns = self.layer.omics, self.layer.columns[self.rows(split)]
        training = int(self.layer.present[split.train].sum())
        preparation = Preparation.choose(
            self.ranges.take(columns[:training]), omics.width, self.transform, self.scaling
        )
        return View(omics, columns, training, preparation, self.lengths)


def complete(views: dict[Key, View], runner: Runner, coverage: dict[Key, np.ndarray] | None = None) -> dict[Key, View]:
    """Add the sums over each sample's features that a view's preparation needs.

    `coverage` is, for each sample, the share of a library that its measured features are expected to hold.
    """
    whole = {key: replace(view, columns=np.arange(len(view.omics.samples)), training=0) for key, view in views.items()}
    asks = {key: (view, Totals()) for key, view in whole.items() if view.preparation.needs_totals}
    for key, totals in runner.scan("totals", asks).items():
        whole[key].totals = totals = totals / (coverage or {}).get(key, 1)
        views[key].totals = totals[views[key].columns]
    scaled = {key: (view, Moments()) for key, view in whole.items() if view.preparation.scaling == "sample"}
    for key, moments in runner.scan("totals", scaled).items():
        views[key].moments = moments[:, views[key].columns]
    return views
