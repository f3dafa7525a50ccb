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
from omistrata.models.early_stopping import hold_back
from omistrata.models.encoders import EncoderConfig
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.folds import FoldData
from omistrata.preprocessing.blocks import Block, BlockAggregator
from omistrata.storage import files
from omistrata.storage.records import digest

TILE_VALUES = 2**25


@dataclass
class Tiles(BlockAggregator):
    """Writes the tiles, and then serves them as a network's examples. The last holds the validation patients."""

    view: str  # its digest
    patients: list[np.ndarray]  # the view's columns in each tile
    edges: list[int]  # of the bands of features
    seed: int
    folder: str = field(compare=False)

    def map(self, block: Block) -> list[np.ndarray]:
        return [block.z_training]

    def close_partition(self, total: list[np.ndarray], last: Block) -> int:
        z, partition = np.vstack(total), self.edges.index(last.features[-1] + 1) - 1
        for tile, columns in enumerate(self.patients):
            files.write(f"{self.folder}/{tile}-{partition}", z[:, columns].T.tobytes())
        return 1

    def load(self, tile: int) -> np.ndarray:
        parts = (files.read(f"{self.folder}/{tile}-{partition}") for partition in range(len(self.edges) - 1))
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
def tiled(
    wanted: list[tuple[FoldData, EncoderConfig]], runner: Runner
) -> Iterator[dict[tuple[FoldData, EncoderConfig], Any]]:
    """The tiles last as long as the block."""
    with ExitStack() as stack:
        if not wanted:
            yield {}
            return
        folder = stack.enter_context(runner.cache.scratch() if runner.cache else tempfile.TemporaryDirectory())
        requests = {}
        for fold, encoder_config in wanted:
            view = fold.views[encoder_config.omics[0]]
            rows, held = hold_back(view.training, fold.seed)
            tiles = np.array_split(rows, -(-len(rows) // max(128, TILE_VALUES // view.omics.n_features)))
            edges = [0, *(view.omics.span(partition[-1]).stop for partition in view.omics.partitions)]
            requests[fold, encoder_config] = (
                view,
                Tiles(key := digest(view), [*tiles, held], edges, fold.seed, f"{folder}/{key}"),
            )
        runner.scan("tile", requests)
        yield {pair: tiles for pair, (_, tiles) in requests.items()}
