"""An omics matrix as the rest of the package sees it: feature-major blocks, read one at a time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from omistrata.storage.hashing import digest_bytes

BLOCK_VALUES = 2**21
FEWEST_ROWS = 256  # thinner blocks make products wait for memory
PARTITION_BLOCKS, MOST_PARTITIONS = 8, 128


def block_rows(samples: int) -> int:
    """Features per block. It depends on the shape alone, so sums do not depend on the file's form."""
    return max(BLOCK_VALUES // max(samples, 256), min(FEWEST_ROWS, 16 * BLOCK_VALUES // max(samples, 1)))


def empty_columns(block: np.ndarray) -> set[int]:
    suspects = np.flatnonzero(np.isnan(block[:8]).all(axis=0))
    return set(suspects[np.isnan(block[:, suspects]).all(axis=0)].tolist())


class OmicsMatrix(ABC):
    """One omics of one cohort. Blocks are float32, features × samples, NaN where missing."""

    samples: list[str]
    sparse: bool  # a feature that is not listed is zero, as in a list of mutations
    notes: list[str]  # how the file was read, and what was left out

    @property
    @abstractmethod
    def features(self) -> list[str]: ...

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The number of features."""

    @property
    @abstractmethod
    def key(self) -> str:
        """A digest of the content."""

    @property
    @abstractmethod
    def empty(self) -> list[int]:
        """The samples without a single value. They count as absent."""

    @property
    def rows_per_block(self) -> int:
        return block_rows(len(self.samples))

    @abstractmethod
    def block(self, index: int) -> np.ndarray: ...

    @property
    def blocks(self) -> range:
        return range(-(-self.n_features // self.rows_per_block))

    @property
    def partitions(self) -> list[range]:
        """The runs of blocks that one worker reads at a time."""
        step = max(PARTITION_BLOCKS, -(-len(self.blocks) // MOST_PARTITIONS))
        return [self.blocks[start : start + step] for start in self.blocks[::step]]

    def span(self, index: int) -> slice:
        """The features that a block holds."""
        return slice(index * self.rows_per_block, min((index + 1) * self.rows_per_block, self.n_features))


@dataclass(eq=False)
class InMemoryMatrix(OmicsMatrix):
    """An omics held in memory."""

    samples: list[str]
    names: list[str]
    values: np.ndarray  # (features, samples)
    sparse: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def features(self) -> list[str]:
        return self.names

    @property
    def n_features(self) -> int:
        return len(self.names)

    @cached_property
    def key(self) -> str:
        return digest_bytes(np.ascontiguousarray(self.values).data)

    @property
    def empty(self) -> list[int]:
        return sorted(set.intersection(*(empty_columns(self.values[self.span(at)]) for at in self.blocks)))

    def block(self, index: int) -> np.ndarray:
        return np.ascontiguousarray(self.values[self.span(index)])

    def to_numpy(self) -> np.ndarray:
        """The values as patients × features."""
        return self.values.T


Chunk = tuple[pl.Series, np.ndarray]  # feature ids, and their values as features × samples
