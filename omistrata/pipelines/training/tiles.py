"""Mini-batches for a dense solver whose omics does not fit in memory.

Shards hold features in rows, and a network needs patients in rows. One pass writes the scaled training
patients, shuffled, as tiles: one file for each tile of patients and partition of features.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from omistrata.actors.batches import prefetched, replica
from omistrata.models.early_stopping import validation_split
from omistrata.models.encoders import EncoderConfig
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.folds import FoldData
from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.storage import files
from omistrata.storage.records import digest

TILE_VALUES = 2**25
FEWEST_IN_TILE = 128  # patients

FoldEncoder = tuple[FoldData, EncoderConfig]


@dataclass
class Tiles(BlockAggregator):
    """Writes the tiles, and then serves them as a network's examples.

    Attributes
    ----------
    view : str
        The digest of the view that is tiled, through which its content enters cache keys.
    patients : list of ndarray of int
        The view's columns in each tile. The last tile holds the validation patients.
    edges : list of int
        The first feature of each partition, and the number of features.
    seed : int
    folder : str
    """

    view: str
    patients: list[np.ndarray]
    edges: list[int]
    seed: int
    folder: str = field(compare=False)

    @classmethod
    def of(cls, view: SplitView, seed: int, scratch: str) -> "Tiles":
        """Plan the tiles of a view's training patients, in a folder of their own under `scratch`."""
        training, validation = validation_split(view.training, seed)
        per_tile = max(FEWEST_IN_TILE, TILE_VALUES // view.omics.n_features)
        tiles = np.array_split(training, -(-len(training) // per_tile))
        edges = [0, *(view.omics.span(partition[-1]).stop for partition in view.omics.partitions)]
        key = digest(view)
        return cls(view=key, patients=[*tiles, validation], edges=edges, seed=seed, folder=f"{scratch}/{key}")

    def map(self, block: Block) -> list[np.ndarray]:
        return [block.z_training]

    def close_partition(self, total: list[np.ndarray], last: Block) -> int:
        z = np.vstack(total)
        partition = self.edges.index(last.features[-1] + 1) - 1
        for tile, columns in enumerate(self.patients):
            files.write(f"{self.folder}/{tile}-{partition}", z[:, columns].T.tobytes())
        return 1

    def load(self, tile: int) -> np.ndarray:
        """One tile's scaled values, of shape (n_patients_in_tile, n_features)."""
        parts = (files.read(f"{self.folder}/{tile}-{partition}") for partition in range(len(self.edges) - 1))
        return np.hstack([np.frombuffer(part, np.float32).reshape(len(self.patients[tile]), -1) for part in parts])

    def training(self, epoch: int, size: int) -> Iterable[list[np.ndarray]]:
        """An epoch's shuffled batches of up to `size` patients. Replicas take equal shares of each."""
        random = np.random.default_rng([self.seed, epoch])
        rank, replicas = replica()
        for x in prefetched(self.load, random.permutation(len(self.patients) - 1).tolist()):
            for rows in np.array_split(random.permutation(len(x)), -(-len(x) // size)):
                yield [x[np.resize(rows, max(len(rows), replicas))[rank::replicas]]]

    def validation(self) -> Iterable[list[np.ndarray]]:
        """The validation patients, as one batch."""
        return [[self.load(len(self.patients) - 1)]]


@contextmanager
def tiled(encoders: list[FoldEncoder], runner: Runner) -> Iterator[dict[FoldEncoder, Tiles]]:
    """Write the tiles of each encoder's omics. They last as long as the `with` block."""
    if not encoders:
        yield {}
        return
    with runner.cache.scratch() if runner.cache else tempfile.TemporaryDirectory() as scratch:
        views = {(fold, config): fold.views[config.omics[0]] for fold, config in encoders}
        tiles = {(fold, config): Tiles.of(view, fold.seed, scratch) for (fold, config), view in views.items()}
        runner.scan("tile", {key: (views[key], tiles[key]) for key in encoders})
        yield tiles
