"""Put a new file's values in the order of a model's features."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from omistrata.cohort import ids
from omistrata.cohort.feature_ids import feature_keys
from omistrata.cohort.repeated_features import most_informative
from omistrata.storage.matrix import Chunk, InMemoryMatrix

if TYPE_CHECKING:
    import polars as pl

IN_MEMORY = 2**27  # values; more wait in a temporary file
EXAMPLE_IDS = 5


@dataclass(eq=False)
class AlignedMatrix(InMemoryMatrix):
    """New samples of one omics, with a model's features in its order.

    Attributes
    ----------
    matched : ndarray of bool, of shape (n_features,)
        The features that the file lists. The others are NaN, or 0 if the file is sparse.
    example_ids : list of str
        The file's first feature ids, to show when too few match.
    """

    matched: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    example_ids: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        """Nothing of it is cached, so the content need not be hashed."""
        return str(id(self))

    @property
    def empty(self) -> list[int]:
        """Only the empty samples of patients who have another. A patient with none keeps their row, without a call."""
        if not (empty := set(super().empty)):
            return []
        measured = {ids.patient(sample) for column, sample in enumerate(self.samples) if column not in empty}
        return [column for column in sorted(empty) if ids.patient(self.samples[column]) in measured]

    @property
    def coverage(self) -> float:
        """The share of the model's features that the file gives values for."""
        return 1.0 if self.sparse else float(self.matched.mean())


def align_features(chunks: Iterable[Chunk], samples: list[str], wanted: "pl.Series", sparse: bool) -> AlignedMatrix:
    """Match features by id, and failing that by `feature_keys`. A key that two wanted features share matches neither.

    Of several rows that match one feature, such as an array's replicate probes, each sample keeps its
    `most_informative` value.

    Parameters
    ----------
    chunks : iterable of (polars.Series of str, ndarray of shape (n_ids, n_samples))
        The file's feature ids and values, a part at a time.
    samples : list of str
    wanted : polars.Series of str
        The model's features.
    sparse : bool
        Whether a feature that the file does not list is 0, as in a list of mutations.

    Returns
    -------
    AlignedMatrix

    Examples
    --------
    >>> import polars as pl
    >>> chunk = pl.Series(["egfr", "MYC", "TP53"]), np.array([[1.0], [2.0], [3.0]])
    >>> align_features([chunk], ["a"], pl.Series(["TP53", "KRAS", "EGFR"]), sparse=False).values.tolist()
    [[3.0], [nan], [1.0]]
    """
    values = allocate(len(wanted), len(samples))
    matched = np.zeros(len(wanted), bool)
    exact = np.zeros(len(wanted), bool)  # a match by id is never replaced
    lookups: list[dict[str, int]] = []
    example_ids: list[str] = []
    n_read = 0
    for features, block in chunks:
        example_ids = example_ids or features.head(EXAMPLE_IDS).to_list()
        rows = slice(n_read, n_read + len(features))
        n_read += len(features)
        if features.equals(wanted[rows]) and not exact[rows].any():  # the training file's own order needs no lookup
            values[rows] = block
            matched[rows] = exact[rows] = True
            continue
        lookups = lookups or [_positions(wanted), _positions(feature_keys(wanted))]
        for lookup, names, is_exact in zip(lookups, (features, feature_keys(features)), (True, False)):
            positions = np.array([lookup.get(name, -1) for name in names.to_list()], int)
            taken = np.flatnonzero((positions >= 0) & (is_exact | ~exact[positions]))
            while len(taken):  # one row of each feature at a time
                targets, firsts = np.unique(positions[taken], return_index=True)
                given = block[taken[firsts]]
                again = (exact if is_exact else matched)[targets]
                given[again] = most_informative(values[targets[again]], given[again])
                values[targets] = given
                matched[targets] = True
                exact[targets] |= is_exact
                taken = np.delete(taken, firsts)
    values[~matched] = 0 if sparse else np.nan
    return AlignedMatrix(samples, wanted.to_list(), values, sparse, matched=matched, example_ids=example_ids)


def allocate(n_features: int, n_samples: int) -> np.ndarray:
    """An uninitialised matrix, in a temporary file if it is large."""
    if n_features * n_samples <= IN_MEMORY:
        return np.empty((n_features, n_samples), np.float32)
    with tempfile.TemporaryFile() as spill:  # the mapping outlives the handle
        return np.memmap(spill, np.float32, "w+", shape=(n_features, n_samples))


def _positions(names: "pl.Series") -> dict[str, int]:
    unique = names.is_unique()
    return dict(zip(names.filter(unique).to_list(), unique.arg_true().to_list()))
