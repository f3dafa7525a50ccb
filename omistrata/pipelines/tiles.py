"""Mini-batches for a dense solver whose omics does not fit in memory.

Shards hold features in rows, and a network needs patients in rows. One pass writes the scaled training
patients, shuffled, as tiles: one file for each tile of patients and band of features.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from omistrata.actors.batches import prefetched, replica
from omistrata.models.encoders import Plan
from omistrata.models.records import digest
from omistrata.models.scan import Block, Question
from omistrata.models.splits import hold_back
from omistrata.pipelines.folds import Fold
from omistrata.pipelines.runner import Runner
from omistrata.storage import files

TILE_VALUES = 2**25


@dataclass
class Tiles(Question):
    """Writes the tiles, and then serves them as a network's examples. The last holds the validation patients."""

    view: str  # its digest
    patients: list[np.ndarray]  # the view's columns in each tile
    edges: list[int]  # of the bands of features
    seed: int
    folder: str = field(compare=False)

    def ask(self, block: Block) -> list[np.ndarray]:
        return [block.z_training]

    def close_band(self, total: list[np.ndarray], last: Block) -> int:
        z, band = np.vstack(total), self.edges.index(last.features[-1] + 1) - 1
        for tile, columns in enumerate(self.patients):
            files.write(f"{self.folder}/{tile}-{band}", z[:, columns].T.tobytes())
        return 1

    def load(self, tile: int) -> np.ndarray:
        parts = (files.read(f"{self.folder}/{tile}-{band}") for band in range(len(self.edges) - 1))
        return np.hstack([np.frombuffer(part, np.float32).reshape(len(self.patients[tile]), -1) for part in parts])

    def training(self, epoch: int, size: int) -> Iterable[list[np.ndarray]]:
        """Replicas take equal shares of each batch."""
        random, (rank, replicas) = np.random.default_rng([self.seed, epoch]), replica()
        for x in prefetched(self.load, random.permutation(len(self.patients) - 1).tolist()):
            for rows in np.array_split(random.permutation(len(x)), -(-len(x) // size)):
                yield [x[np.resize(rows, max(len(rows), replicas))[rank::replicas]]]

    def validation(self) -> Iterable[list[np.ndarray]]:
        return [[self.load(len(self.patients) - 1)]]


@contextmanager
def tiled(wanted: list[tuple[Fold, Plan]], runner: Runner) -> Iterator[dict[tuple[Fold, Plan], Any]]:
    """The tiles last as long as the block."""
    with ExitStack() as stack:
        if not wanted:
            yield {}
            return
        folder = stack.enter_context(runner.cache.scratch() if runner.cache else tempfile.TemporaryDirectory())
        asks = {}
        for fold, plan in wanted:
            view = fold.views[plan.omics[0]]
            rows, held = hold_back(view.training, fold.seed)
            tiles = np.array_split(rows, -(-len(rows) // max(128, TILE_VALUES // view.omics.width)))
            edges = [0, *(view.omics.span(band[-1]).stop for band in view.omics.bands)]
            asks[fold, plan] = (view, Tiles(key := digest(view), [*tiles, held], edges, fold.seed, f"{folder}/{key}"))
        runner.scan("tile", asks, keep=lambda _: False)
        yield {pair: tiles for pair, (_, tiles) in asks.items()}
