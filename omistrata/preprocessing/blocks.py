"""One pass over an omics answers many questions, for many splits.

Blocks are added up in bands whose edges depend on the omics' shape alone, and bands are added in
order. So the answer does not depend on where, or on how many workers, the bands were read.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from omistrata.preprocessing.new_samples.imputation import Imputation
from omistrata.preprocessing.new_samples.shifts import Corrections
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.scaling import Scaler, fit_scale
from omistrata.storage.matrix import OmicsMatrix


@dataclass(eq=False)
class SplitView:
    """An omics as one split sees it."""

    omics: OmicsMatrix
    columns: np.ndarray  # the samples to read, those of training patients first
    training: int
    normalisation: Normalisation
    lengths: np.ndarray | None = None  # of the features, for TPM
    totals: np.ndarray | None = None  # of each column, for CPM and TPM
    moments: np.ndarray | None = None  # each column's mean and spread, for scaling by sample
    scaler: Scaler | None = None  # a saved model's; without one, it is fitted on the training columns
    corrections: Corrections | None = None  # of new patients' shifts
    imputation: Imputation | None = None  # of new patients' missing values; without one, they are 0 when scaled

    def take(self, positions: np.ndarray) -> "SplitView":
        """The view of some of its columns, none of which counts as a training column."""
        return replace(
            self,
            columns=self.columns[positions],
            training=0,
            totals=None if self.totals is None else self.totals[positions],
            moments=None if self.moments is None else self.moments[:, positions],
        )


class Block:
    """Some features of a view. Each form of their values is computed once, when first asked for."""

    def __init__(self, view: SplitView, features: np.ndarray, stored: np.ndarray) -> None:
        self.view, self.features, self._stored = view, features, stored

    def only(self, features: np.ndarray) -> tuple[np.ndarray, "Block"]:
        """The places in `features` of those that this block holds, and a block of just these."""
        places = np.flatnonzero((features >= self.features[0]) & (features <= self.features[-1]))
        return places, Block(self.view, features[places], self._stored[features[places] - self.features[0]])

    def raw(self) -> np.ndarray:
        return self._stored.take(self.view.columns, axis=1, mode="clip")

    @property
    def lengths(self) -> np.ndarray | None:
        return None if self.view.lengths is None else self.view.lengths[self.features]

    def prepared(self) -> np.ndarray:
        values = self.view.normalisation.apply(self.raw(), self.lengths, self.view.totals)
        if self.view.moments is not None:
            values -= self.view.moments[0]
            values /= self.view.moments[1]
        if self.view.corrections is not None and self.view.scaler is not None:
            values = self.view.corrections.apply(values, self.view.scaler.take(self.features))
        return values

    @cached_property
    def _scaled(self) -> tuple[np.ndarray, Scaler]:
        values = self.prepared()
        if self.view.scaler is None:
            return values, fit_scale(values, self.view.training, self.view.normalisation)
        scaler = self.view.scaler.take(self.features)
        if self.view.imputation is None:
            return scaler.apply(values), scaler
        missing = np.isnan(values)
        return self.view.imputation.fill(scaler.apply(values), missing, self.features), scaler

    @property
    def z(self) -> np.ndarray:
        """Scaled values, features × columns."""
        return self._scaled[0]

    @property
    def z_training(self) -> np.ndarray:
        return self.z[:, : self.view.training]

    @property
    def scaler(self) -> Scaler:
        return self._scaled[1]


class BlockAggregator(ABC):
    """Something asked of every block. Parts add up with `+` unless `merge` says otherwise."""

    @abstractmethod
    def map(self, block: Block) -> Any: ...

    def merge(self, total: Any, part: Any) -> Any:
        total += part
        return total

    def close_partition(self, total: Any, last: Block) -> Any:
        """What leaves the worker that read a band."""
        return total

    def finalize(self, total: Any, view: SplitView) -> Any:
        return total


@dataclass(eq=False)
class Scan:
    """Questions about one omics."""

    omics: OmicsMatrix
    aggregators: list[tuple[SplitView, BlockAggregator]]

    def answer(self, partition: range) -> list[Any]:
        totals: list[Any] = [None] * len(self.aggregators)
        for index in partition:
            stored, span = self.omics.block(index), self.omics.span(index)
            block = None
            for at, (view, aggregator) in enumerate(self.aggregators):
                if block is None or block.view is not view:
                    block = Block(view, np.arange(span.start, span.stop), stored)
                part = aggregator.map(block)
                totals[at] = part if index == partition[0] else aggregator.merge(totals[at], part)
                if index == partition[-1]:
                    totals[at] = aggregator.close_partition(totals[at], block)
        return totals

    def merge(self, totals: list[Any] | None, parts: list[Any]) -> list[Any]:
        if totals is None:
            return parts
        return [aggregator.merge(*pair) for (_, aggregator), *pair in zip(self.aggregators, totals, parts)]
