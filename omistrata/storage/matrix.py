"""An omics matrix as the rest of the package sees it: feature-major blocks, read one at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from omistrata.storage.hashing import digest_bytes

BLOCK_VALUES = 2**21
FEWEST_ROWS = 256  # thinner blocks make products wait for memory


def block_rows(n_samples: int) -> int:
    """Features per block. It depends on the shape alone, so sums do not depend on the file's form."""
    return max(BLOCK_VALUES // max(n_samples, 256), min(FEWEST_ROWS, 16 * BLOCK_VALUES // max(n_samples, 1)))


def empty_columns(block: np.ndarray) -> set[int]:
    """The samples that have no value in a block of features × samples."""
    suspects = np.flatnonzero(np.isnan(block[:8]).all(axis=0))
    return set(suspects[np.isnan(block[:, suspects]).all(axis=0)].tolist())


class OmicsMatrix(ABC):
    """One omics of one cohort, read in blocks of features.

    Attributes
    ----------
    samples : list of str, of length n_samples
    sparse : bool
        Whether a feature that is not listed is zero, as in a list of mutations.
    notes : list of str
        How the file was read, and what was left out.
    """

    samples: list[str]
    sparse: bool
    notes: list[str]

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """The features' ids."""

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
        """The positions of the samples without a single value. They count as absent."""

    @property
    def rows_per_block(self) -> int:
        """The number of features in every block but the last."""
        return block_rows(len(self.samples))

    @abstractmethod
    def block(self, index: int) -> np.ndarray:
        """The values of the features in `span(index)`: float32, features × samples, NaN where missing."""

    @property
    def blocks(self) -> range:
        """The blocks' indices."""
        return range(-(-self.n_features // self.rows_per_block))

    def span(self, index: int) -> slice:
        """The features that a block holds."""
        return slice(index * self.rows_per_block, min((index + 1) * self.rows_per_block, self.n_features))

    def chunks(self) -> Iterator["Chunk"]:
        """Each block, with its features' ids."""
        names = pl.Series(self.features)
        return ((names[self.span(index)], self.block(index)) for index in self.blocks)


@dataclass(eq=False)
class InMemoryMatrix(OmicsMatrix):
    """An omics in memory, as `omistrata.read_omics` gives it.

    Attributes
    ----------
    samples : list of str, of length n_samples
    names : list of str, of length n_features
        The features' ids, which `features` also gives.
    values : ndarray of float32, of shape (n_features, n_samples)
        NaN where missing. `to_numpy` gives its transpose.
    sparse : bool
    notes : list of str

    Examples
    --------
    >>> rna = InMemoryMatrix(["P1", "P2"], ["TP53"], np.array([[1, np.nan]], np.float32))
    >>> rna.to_numpy().shape, rna.empty
    ((2, 1), [1])
    """

    samples: list[str]
    names: list[str]
    values: np.ndarray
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
        return sorted(set.intersection(*(empty_columns(self.values[self.span(index)]) for index in self.blocks)))

    def block(self, index: int) -> np.ndarray:
        return np.ascontiguousarray(self.values[self.span(index)])

    def to_numpy(self) -> np.ndarray:
        """The values as patients × features."""
        return self.values.T


Chunk = tuple[pl.Series, np.ndarray]  # feature ids, and their values as features × samples
