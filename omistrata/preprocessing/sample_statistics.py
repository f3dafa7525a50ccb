"""Sums over all of a sample's features. Each depends on that sample alone, so none can leak."""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView


@dataclass
class LibrarySizes(BlockAggregator):
    """Library sizes of shape (n_columns,), for CPM and TPM."""

    def map(self, block: Block) -> np.ndarray:
        return np.nansum(block.view.normalisation.rates(block.raw(), block.lengths), axis=0, dtype=float)


@dataclass
class SampleMoments(BlockAggregator):
    """Each sample's mean and standard deviation, of shape (2, n_columns), for scaling by sample."""

    def map(self, block: Block) -> np.ndarray:
        values = block.normalised().astype(float)
        return np.array([(~np.isnan(values)).sum(axis=0), np.nansum(values, 0), np.nansum(values**2, 0)])

    def finalize(self, total: np.ndarray, view: SplitView) -> np.ndarray:
        mean, square = total[1:] / np.maximum(total[0], 1)
        return np.array([mean, np.sqrt(np.maximum(square - mean**2, 1e-12))], np.float32)
