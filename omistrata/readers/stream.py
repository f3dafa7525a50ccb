"""An omics file on its way in, from its first feature to its last."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from omistrata.readers.cleaning import FeatureFilter, SampleFilter, cleaning_notes
from omistrata.storage.hashing import RunningDigest, digest_bytes
from omistrata.storage.matrix import Chunk, InMemoryMatrix
from omistrata.storage.streaming.chunks import in_groups, only_kept


@dataclass
class OmicsStream:
    """An omics file's values in chunks of features, cleaned by the rules that hold for every format.

    A feature comes once, where the file first lists it. A sample may repeat only with the same values. Rows and
    columns that summarise the others are left out. A stream is read once.

    Attributes
    ----------
    uri : str
    columns : list of str
        The samples, as the file lists them.
    source : iterable of Chunk
        Feature ids, and their values as features × `columns`. A generator may return further notes.
    notes : list of str
        How the file was read, and what was left out. Complete once the chunks have run out.
    sparse : bool
        Whether a feature that is not listed is zero, as in a list of mutations.
    window : int or None
        How many features are cleaned together, where the edges of the source's chunks are arbitrary.
        By default, each chunk is cleaned by itself.
    samples : list of str
        The `columns` that are kept.
    repeats : Repeats
        Complete once the chunks have run out, when it is to be merged into them.
    """

    uri: str
    columns: list[str]
    source: Iterable[Chunk]
    notes: list[str] = field(default_factory=list)
    sparse: bool = False
    window: int | None = None

    def __post_init__(self) -> None:
        self._sample_filter = SampleFilter(self.uri, self.columns)
        self.samples = self._sample_filter.samples
        self._feature_filter = FeatureFilter(self.uri)
        self.repeats = self._feature_filter.repeats

    def chunks(self) -> Iterator[Chunk]:
        """Yield the kept features' ids, and their first rows as features × `samples`."""
        chunks = ((ids, self._sample_filter.checked(ids, values)) for ids, values in self._source_chunks())
        for group in in_groups(chunks, self.window) if self.window else ([chunk] for chunk in chunks):
            ids, blocks = zip(*group)
            kept = self._feature_filter.keep(pl.concat(ids), partial(np.concatenate, blocks))
            yield from map(only_kept, group, np.split(kept, np.cumsum(list(map(len, ids)))))
        self.notes.extend(cleaning_notes(self._sample_filter, self._feature_filter))

    def matrix(self) -> InMemoryMatrix:
        """Read the whole stream into memory."""
        features, values = zip(*map(self.repeats.merged, list(self.chunks())))
        names = pl.concat(features).to_list()
        return InMemoryMatrix(self.samples, names, np.concatenate(values), sparse=self.sparse, notes=self.notes)

    def fingerprint(self) -> str:
        """Read the whole stream for a digest of its ids and values, which is the same for chunks of any size."""
        of_values, features = RunningDigest(), []
        for ids, values in self.chunks():
            features += ids.to_list()
            of_values.update(_as_bytes(values))
        for values in self.repeats.rows.values():
            of_values.update(_as_bytes(values))
        ids_and_kind = (self.samples, features, list(self.repeats.rows), self.sparse)
        return digest_bytes(repr((ids_and_kind, of_values.hexdigest())).encode())

    def _source_chunks(self) -> Iterator[Chunk]:
        closing_notes = yield from cast(Generator[Chunk, None, list[str] | None], self.source)
        self.notes.extend(closing_notes or [])


def _as_bytes(values: np.ndarray) -> bytes:
    """NaN has many bit patterns, and no omics holds an infinity."""
    return np.fmin(values, np.inf, dtype=np.float32).tobytes()
