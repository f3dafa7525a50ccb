"""The streaming pass: one reading of an omics, a block of features at a time, serves many aggregators and splits.

Blocks are added up in the order of `tree_sum`, so a result does not depend on where, or on how many workers, they
were read.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from omistrata.preprocessing.cohort_effects.aligner import Aligner, TrainingFeatures
from omistrata.preprocessing.new_samples.imputation import Imputation
from omistrata.preprocessing.new_samples.shifts import Corrections
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.steps import STEPS
from omistrata.preprocessing.steps.fitted_step import FittedStep
from omistrata.preprocessing.steps.scaling import CLIP, Scaler
from omistrata.preprocessing.tree_sum import add_lists, branches
from omistrata.storage.matrix import OmicsMatrix


@dataclass(eq=False)
class AlignedColumns:
    """Columns of a view that come from a cohort that training has not seen, and what scales them.

    Attributes
    ----------
    positions : ndarray of int
        Among the view's columns.
    aligner : Aligner
    loadings : ndarray of shape (n_features, n_components), optional
        A saved model's.
    dual : ndarray of shape (view.training, n_components), optional
        While a model is trained, the weights on the training columns that give the loadings.
    """

    positions: np.ndarray
    aligner: Aligner
    loadings: np.ndarray | None = None
    dual: np.ndarray | None = None


@dataclass(eq=False)
class SplitView:
    """An omics as one split, or one cohort of new patients, sees it: which samples, and how they are prepared.

    Values go through `normalisation`, scaling by sample, the fitted steps, `corrections`, the scaler and
    `imputation`, in that order. The `aligned` columns go from the second of those straight to their aligner.

    Attributes
    ----------
    omics : OmicsMatrix
    columns : ndarray of int, of shape (n_columns,)
        The samples to read, those of training patients first.
    training : int
        How many of the columns are of training patients.
    normalisation : Normalisation
    lengths : ndarray of shape (n_features,), optional
        Of the features, in bases, for TPM.
    totals : ndarray of shape (n_columns,), optional
        Library sizes, for CPM and TPM.
    moments : ndarray of shape (2, n_columns), optional
        Each column's mean and SD, for scaling by sample.
    step_names : tuple of str
        The steps in `STEPS` to fit on the training columns.
    steps : list of FittedStep
        A saved model's steps, over all features, which are applied as they are.
    scaler : Scaler, optional
        A saved model's. Without one, it is fitted on the training columns.
    corrections : Corrections, optional
        Of new patients' shifts.
    imputation : Imputation, optional
        Of new patients' missing values. Without one, they are 0 when scaled.
    batches : ndarray of int, of shape (n_columns,), optional
        Each column's cohort or batch, where those are corrected: a position in `batch_names`, or -1.
    batch_names : tuple of str
    aligned : list of AlignedColumns
    """

    omics: OmicsMatrix
    columns: np.ndarray
    training: int
    normalisation: Normalisation
    lengths: np.ndarray | None = None
    totals: np.ndarray | None = None
    moments: np.ndarray | None = None
    step_names: tuple[str, ...] = ()
    steps: list[FittedStep] = field(default_factory=list)
    scaler: Scaler | None = None
    corrections: Corrections | None = None
    imputation: Imputation | None = None
    batches: np.ndarray | None = None
    batch_names: tuple[str, ...] = ()
    aligned: list[AlignedColumns] = field(default_factory=list)

    def with_steps(self) -> "SplitView":
        """The view with the names of the steps that apply to it."""
        return replace(self, step_names=tuple(name for name, step in STEPS.items() if step.applies_to(self)))

    def take(self, positions: np.ndarray) -> "SplitView":
        """The view of some of its columns, before any imputation or alignment. None counts as a training column."""
        corrections = None if self.corrections is None else self.corrections.take(positions)
        return replace(
            self,
            columns=self.columns[positions],
            training=0,
            totals=None if self.totals is None else self.totals[positions],
            moments=None if self.moments is None else self.moments[:, positions],
            corrections=corrections,
            imputation=None,
            batches=None if self.batches is None else self.batches[positions],
            aligned=[],
        )


class Block:
    """Some features of a view. Every form of their values has the shape (len(features), len(view.columns)).

    Parameters
    ----------
    view : SplitView
    features : ndarray of int
        Positions in the omics, in rising order.
    stored : ndarray of shape (len(features), the omics' samples)
        The values as the omics holds them.
    """

    def __init__(self, view: SplitView, features: np.ndarray, stored: np.ndarray) -> None:
        self.view = view
        self.features = features
        self._stored = stored

    def only(self, features: np.ndarray) -> tuple[np.ndarray, "Block"]:
        """The positions in `features` of those that this block of consecutive features holds, and a block of these."""
        positions = np.flatnonzero((features >= self.features[0]) & (features <= self.features[-1]))
        wanted = features[positions]
        return positions, Block(self.view, wanted, self._stored[wanted - self.features[0]])

    @property
    def lengths(self) -> np.ndarray | None:
        """Of these features, for TPM."""
        return None if self.view.lengths is None else self.view.lengths[self.features]

    def raw(self) -> np.ndarray:
        """A new array of the values as they were read, NaN where missing."""
        return self._stored.take(self.view.columns, axis=1, mode="clip")

    def normalised(self) -> np.ndarray:
        """A new array of the values after all that acts on each sample alone."""
        values = self.view.normalisation.apply(self.raw(), self.lengths, self.view.totals)
        if self.view.moments is not None:
            values -= self.view.moments[0]
            values /= self.view.moments[1]
        return values

    def unscaled(self) -> np.ndarray:
        """A new array of the values as the scaler gets them: after the fitted steps and any corrections."""
        return self._through_steps()[1]

    @property
    def z(self) -> np.ndarray:
        """The scaled values. They are computed once and shared between aggregators, so must not be changed."""
        return self._scaled[2]

    @property
    def z_training(self) -> np.ndarray:
        """The training columns of `z`."""
        return self.z[:, : self.view.training]

    @property
    def steps(self) -> list[FittedStep]:
        """The steps before the scaler, for these features."""
        return self._scaled[0]

    @property
    def scaler(self) -> Scaler:
        """The scaler of these features."""
        return self._scaled[1]

    def _through_steps(self) -> tuple[list[FittedStep], np.ndarray]:
        view = self.view
        values = self.normalised()
        steps = [step.take(self.features) for step in view.steps]
        for step in steps:
            values = step.transform(values, view)
        for name in view.step_names:
            step, values = STEPS[name].fit_transform(values, view)
            steps.append(step)
        if view.corrections is not None and view.scaler is not None:
            values = view.corrections.apply(values, view.scaler.take(self.features))
        return steps, values

    @cached_property
    def _scaled(self) -> tuple[list[FittedStep], Scaler, np.ndarray]:
        steps, scaler, z = self._through_scaler()
        normalised = self.normalised() if self.view.aligned else z
        for part in self.view.aligned:
            if part.loadings is None:
                training = TrainingFeatures.of(scaler, z[:, : self.view.training] @ part.dual)
            else:
                training = TrainingFeatures.of(scaler, part.loadings[self.features])
            z[:, part.positions] = part.aligner.scaled(normalised[:, part.positions], training).clip(-CLIP, CLIP)
        return steps, scaler, z

    def _through_scaler(self) -> tuple[list[FittedStep], Scaler, np.ndarray]:
        steps, values = self._through_steps()
        if self.view.scaler is None:
            return steps, *Scaler.fit_transform(values, self.view)
        scaler = self.view.scaler.take(self.features)
        if self.view.imputation is None:
            return steps, scaler, scaler.transform(values)
        missing = np.isnan(values)
        return steps, scaler, self.view.imputation.fill(scaler.transform(values), missing, self.features)


class BlockAggregator(ABC):
    """A computation over all the features of a view, as map and reduce. A dataclass, so that it can key the cache."""

    @abstractmethod
    def map(self, block: Block) -> Any:
        """One block's part of the result. Parts are summed by `tree_sum.add`: arrays add up, and lists join."""

    def finalize(self, total: Any, view: SplitView) -> Any:
        """The result, from the total over all blocks."""
        return total


@dataclass
class Nothing(BlockAggregator):
    """Stands in where it turns out that there is nothing to aggregate. Its result is None."""

    def map(self, block: Block) -> list[None]:
        return []

    def finalize(self, total: Any, view: SplitView) -> None:
        return None


def map_blocks(
    requests: list[tuple[SplitView, list[BlockAggregator]]], blocks: range, values: Iterable[np.ndarray]
) -> list[list[Any]]:
    """Each aggregator's total over some blocks of an omics.

    Parameters
    ----------
    requests : list of (SplitView, list of BlockAggregator)
        The aggregators of one view share its scaled values.
    blocks : range
        A branch of the tree of sums.
    values : iterable of ndarray
        Those blocks, as the omics stores them.

    Returns
    -------
    list of list
        By view, then by aggregator.
    """
    totals = iter(_totals(requests, blocks, iter(values)))
    return [[next(totals) for _ in aggregators] for _, aggregators in requests]


def _totals(
    requests: list[tuple[SplitView, list[BlockAggregator]]], blocks: range, values: Iterator[np.ndarray]
) -> Iterator[Any]:
    """A block's parts are made one at a time, so that each is added before the next takes memory."""
    if len(blocks) > 1:
        yield from add_lists(_totals(requests, branch, values) for branch in branches(blocks))
        return
    stored = next(values)
    for view, aggregators in requests:
        span = view.omics.span(blocks[0])
        block = Block(view, np.arange(span.start, span.stop), stored)
        for aggregator in aggregators:
            yield aggregator.map(block)
