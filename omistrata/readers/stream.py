"""An omics file on its way in, and the rules that hold for every format."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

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
    """Of features with one id the first is kept. A sample may repeat only with the same values.

    Rows and columns that summarise the others are left out.
    """

    uri: str
    columns: list[str]  # the samples, as the file lists them
    source: Iterable[Chunk]
    notes: list[str] = field(default_factory=list)  # complete once the chunks have run out
    sparse: bool = False

    def __post_init__(self) -> None:
        check_size(self.uri, len(self.columns), 0)
        if not self.columns or "" in self.columns:
            raise InputError(f"{self.uri}: a sample has no id, or there are no samples. Name every sample.")
        first: dict[str, int] = {}
        self._twin = np.array(
            [
                first.setdefault(ids.spelling(name) if ids.barcode(name) else name, at)
                for at, name in enumerate(self.columns)
            ]
        )
        self._repeats = len(self.columns) - len(first)
        self._kept = [at for at in first.values() if not summaries.is_summary_sample(self.columns[at])]
        if not self._kept:
            raise InputError(f"{self.uri} has no samples, only the summaries {examples(self.columns)}.")
        self.samples = [self.columns[at] for at in self._kept]

    def chunks(self) -> Iterator[Chunk]:
        seen: set[str] = set()
        dropped: Counter[str] = Counter()
        left_out = [name for name in self.columns if summaries.is_summary_sample(name)]
        for features, values in self.source:
            values = self._without_twins(features, values)
            if (summary := summaries.summary_features(features, values)).any():
                left_out += features.filter(summary).to_list()
                features, values = features.filter(~summary), values[~summary]
            names = features.to_list()
            fresh = set(names)
            if len(fresh) < len(names) or "" in fresh or not seen.isdisjoint(fresh):
                keep = (features.is_first_distinct() & (features != "")).to_numpy()
                keep = keep & np.array([name not in seen for name in names])
                dropped.update(features.filter(~keep))
                features, values = features.filter(keep), values[keep]
            seen |= fresh - {""}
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
        features, values = zip(*self.chunks())
        return InMemoryMatrix(
            self.samples, pl.concat(features).to_list(), np.concatenate(values), self.sparse, self.notes
        )

    def _without_twins(self, features: pl.Series, values: np.ndarray) -> np.ndarray:
        if len(self._kept) == len(self.columns):
            return values
        twins = values[:, self._twin]
        differ = (values != twins) & ~(np.isnan(values) & np.isnan(twins))
        if differ.any():
            row, column = np.argwhere(differ)[0].tolist()
            raise InputError(
                f"{self.uri}: sample {self.columns[column]!r} is there twice with different values "
                f"({twins[row, column]:g} and {values[row, column]:g} for {features[row]!r}). "
                "Remove one, or give each its own id."
            )
        return values[:, self._kept]


def check_size(uri: str, samples: int, features: int) -> None:
    if samples > MAX_SAMPLES:
        raise InputError(
            f"{uri} has {samples:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "If those are features, set `patients_in` for this file in the study."
        )
    if features > MAX_FEATURES:
        raise InputError(f"{uri} has more than {MAX_FEATURES:,} features, the limit. Filter them first.")
