"""Mini-batches for a dense solver whose omics does not fit in memory.

Shards hold features in rows, and a network needs patients in rows. One pass writes each block again with the scaled
training patients in rows, shuffled. A tile of patients is then one range of bytes in each of those files.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from omistrata.actors.batches import prefetched, replica
from omistrata.actors.graph import Deferred
from omistrata.models.early_stopping import validation_split
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.execution.runner import Runner
from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.storage import files

TILE_VALUES = 2**25
FEWEST_IN_TILE = 128  # patients


@dataclass
class Tiles(BlockAggregator):
    """Writes the tiles, and then serves them as a network's examples.

    Attributes
    ----------
    patients : list of ndarray of int
        The view's columns in each tile. The last tile holds the validation patients.
    spans : list of (int, int)
        Each block's first feature, and its number of features.
    seed : int
    folder : str
    """

    patients: list[np.ndarray]
    spans: list[tuple[int, int]]
    seed: int
    folder: str = field(compare=False)

    @classmethod
    def write(cls, view: SplitView, seed: int, runner: Runner) -> Deferred["Tiles"]:
        """The tiles of a view's training patients, in a scratch folder of their own."""
        training, validation = validation_split(view.training, seed)
        per_tile = max(FEWEST_IN_TILE, TILE_VALUES // view.omics.n_features)
        tiles = np.array_split(training, -(-len(training) // per_tile))
        spans = [(span.start, span.stop - span.start) for span in map(view.omics.span, view.omics.blocks)]
        return Aggregate("tile", view, cls([*tiles, validation], spans, seed, runner.scratch()))

    def map(self, block: Block) -> list[None]:
        files.write(f"{self.folder}/{block.features[0]}", block.z.T[np.concatenate(self.patients)].tobytes())
        return []

    def finalize(self, total: list[None], view: SplitView) -> "Tiles":
        return self

    def load(self, tile: int) -> np.ndarray:
        """One tile's scaled values, of shape (n_patients_in_tile, n_features)."""
        before, count = sum(map(len, self.patients[:tile])), len(self.patients[tile])
        ranges = [
            (f"{self.folder}/{first}", 4 * size * before, 4 * size * (before + count)) for first, size in self.spans
        ]
        return np.hstack([np.frombuffer(part, np.float32).reshape(count, -1) for part in files.read_ranges(ranges)])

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
