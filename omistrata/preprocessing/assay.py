"""Some features of an omics, prepared as they must be where nothing else was measured.

A lab that measures 30 genes knows neither the library size of the transcriptome nor a sample's mean over all
features. Where an omics' normalisation needs those, a panel takes them over its own features, in training too.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.preprocessing.feature_selection import BestSoFar, Ranked
from omistrata.preprocessing.sample_statistics import LibrarySizes, SampleMoments
from omistrata.storage.matrix import InMemoryMatrix


def assay_name(omics: str, method: str) -> str:
    """The name under which a saved panel reads its own features of an omics.

    Examples
    --------
    >>> assay_name("rna", "panel"), omics_behind("rna [panel]"), omics_behind("rna")
    ('rna [panel]', 'rna', 'rna')
    """
    return f"{omics} [{method}]"


def omics_behind(name: str) -> str:
    """The study's omics that an `assay_name` stands for. An omics stands for itself, as its name has no brackets."""
    return name.split(" [")[0]


def fewest_features(view: SplitView) -> int:
    """How many features of an omics a panel needs to tell samples apart: 1, unless they normalise each other."""
    if view.moments is not None:
        return 3
    return 1 if view.totals is None else 2


@dataclass
class Assay:
    """The values, as they were read, of the features that a panel may take from one omics.

    Attributes
    ----------
    view : SplitView
        Of the whole omics.
    features : ndarray of int, of shape (n_candidates,)
        Positions in the omics, in rising order.
    raw : ndarray of shape (n_candidates, the omics' samples)
    """

    view: SplitView
    features: np.ndarray
    raw: np.ndarray

    def block(self, features: np.ndarray) -> Block:
        """Some of the features, normalised with the whole omics."""
        return Block(self.view, features, self.raw[np.searchsorted(self.features, features)])

    def alone(self, features: np.ndarray) -> Block:
        """Some of the features, as the only block of an omics that has no others.

        Counts are brought to the total that these features usually have in training, so they keep their scale.
        """
        whole, raw = self.view, self.raw[np.searchsorted(self.features, features)]
        view = replace(
            whole,
            omics=InMemoryMatrix(whole.omics.samples, list(map(str, features)), raw, whole.omics.sparse),
            lengths=None if whole.lengths is None else whole.lengths[features],
            moments=None,
        )
        positions = np.arange(len(features))
        if whole.totals is not None:
            totals = LibrarySizes().map(Block(view, positions, raw))
            share = float((totals / np.maximum(whole.totals, 1e-32))[: whole.training].mean())
            normalisation = replace(whole.normalisation, library_size=share * whole.normalisation.library_size)
            view = replace(view, totals=totals, normalisation=normalisation)
        if whole.moments is not None:
            moments = SampleMoments()
            view = replace(view, moments=moments.finalize(moments.map(Block(view, positions, raw)), view))
        return Block(view, positions, raw)

    def named_view(self, features: np.ndarray) -> SplitView:
        """The view of some features `alone`, with their ids."""
        view, ids = self.alone(features).view, self.view.omics.features
        assert isinstance(view.omics, InMemoryMatrix)
        return replace(view, omics=replace(view.omics, names=[ids[position] for position in features]))


@dataclass
class GatherAssay(BlockAggregator):
    """The `Assay` of some features, which are in rising order."""

    features: np.ndarray

    def map(self, block: Block) -> list[np.ndarray]:
        positions, wanted = block.only(self.features)
        return [wanted.raw()] if len(positions) else []

    def finalize(self, total: Any, view: SplitView) -> Assay:
        raw = np.full((len(self.features), len(view.omics.samples)), np.nan, np.float32)
        if total:
            raw[:, view.columns] = np.vstack(total)
        return Assay(view, self.features, raw)


@dataclass
class MostStable(Ranked):
    """Features by how little they vary in training, like the reference genes of an assay. Zeros count against them."""

    def map(self, block: Block) -> BestSoFar:
        measured = np.abs(block.raw()[:, : block.view.training]) > 0
        usable = (measured.mean(axis=1) > 0.99) & (block.scaler.gain > 0)
        return self.rank(block, np.where(usable, -block.scaler.variance, -np.inf)[None])
