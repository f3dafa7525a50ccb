"""An omics file on its way in, and the rules that hold for every format."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.errors import InputError, examples
from omistrata.readers import summaries
from omistrata.storage.matrix import Chunk, InMemoryMatrix

MAX_SAMPLES = 500_000
MAX_FEATURES = 5_000_000


@dataclass
class OmicsStream:
    """An omics file's values in chunks of features, cleaned by the rules that hold for every format.

    Of features with one id the first is kept. A sample may repeat only with the same values. Rows and columns that
    summarise the others are left out. A stream is read once.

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
    samples : list of str
        The `columns` that are kept.
    """

    uri: str
    columns: list[str]
    source: Iterable[Chunk]
    notes: list[str] = field(default_factory=list)
    sparse: bool = False

    def __post_init__(self) -> None:
        check_size(self.uri, len(self.columns), 0)
        if not self.columns or "" in self.columns:
            raise InputError(f"{self.uri}: a sample has no id, or there are no samples. Name every sample.")
        first_column: dict[str, int] = {}
        keys = [ids.spelling(name) if ids.barcode(name) else name for name in self.columns]
        self._first_copy = np.array([first_column.setdefault(key, column) for column, key in enumerate(keys)])
        self._repeats = len(self.columns) - len(first_column)
        self._kept = [
            column for column in first_column.values() if not summaries.is_summary_sample(self.columns[column])
        ]
        if not self._kept:
            raise InputError(f"{self.uri} has no samples, only the summaries {examples(self.columns)}.")
        self.samples = [self.columns[column] for column in self._kept]

    def chunks(self) -> Iterator[Chunk]:
        """Yield the kept features' ids, and their values as features × `samples`."""
        seen: set[str] = set()
        dropped: Counter[str] = Counter()
        left_out = [name for name in self.columns if summaries.is_summary_sample(name)]
        for features, values in self._source_chunks():
            values = self._without_copies(features, values)
            if (summary := summaries.summary_features(features, values)).any():
                left_out += features.filter(summary).to_list()
                features, values = features.filter(~summary), values[~summary]
            names = features.to_list()
            distinct = set(names)
            if len(distinct) < len(names) or "" in distinct or not seen.isdisjoint(distinct):
                keep = (features.is_first_distinct() & (features != "")).to_numpy()
                keep = keep & np.array([name not in seen for name in names])
                dropped.update(features.filter(~keep))
                features, values = features.filter(keep), values[keep]
            seen |= distinct - {""}
            check_size(self.uri, 0, len(seen))
            yield features, values
        if not seen:
            raise InputError(f"{self.uri} holds no features.")
        if left_out:
            self.notes.append(f"left out the summaries {examples(left_out, 8)}")
        if unnamed := dropped.pop("", 0):
            self.notes.append(f"left out {unnamed:,} features without an id")
        if dropped:
            self.notes.append(
                f"left out {dropped.total():,} repeated features, keeping the first of {examples(dropped)}"
            )
        if self._repeats:
            self.notes.append(f"left out {self._repeats:,} identical copies of samples")

    def matrix(self) -> InMemoryMatrix:
        """Read the whole stream into memory."""
        features, values = zip(*self.chunks())
        names = pl.concat(features).to_list()
        return InMemoryMatrix(self.samples, names, np.concatenate(values), sparse=self.sparse, notes=self.notes)

    def _source_chunks(self) -> Iterator[Chunk]:
        closing_notes = yield from cast(Generator[Chunk, None, list[str] | None], self.source)
        self.notes.extend(closing_notes or [])

    def _without_copies(self, features: pl.Series, values: np.ndarray) -> np.ndarray:
        """The values of the kept samples, after checking that each repeated one equals its first column."""
        if len(self._kept) == len(self.columns):
            return values
        originals = values[:, self._first_copy]
        differ = (values != originals) & ~(np.isnan(values) & np.isnan(originals))
        if differ.any():
            row, column = np.argwhere(differ)[0].tolist()
            raise InputError(
                f"{self.uri}: sample {self.columns[column]!r} is there twice with different values "
                f"({originals[row, column]:g} and {values[row, column]:g} for {features[row]!r}). "
                "Remove one, or give each its own id."
            )
        return values[:, self._kept]


def check_size(uri: str, n_samples: int, n_features: int) -> None:
    """Refuse a file with more samples or features than the limits."""
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"{uri} has {n_samples:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "If those are features, set `patients_in` for this file in the study."
        )
    if n_features > MAX_FEATURES:
        raise InputError(f"{uri} has more than {MAX_FEATURES:,} features, the limit. Filter them first.")
