"""The rules that hold for every format: which of a file's samples and features are kept, and the limits."""

from collections.abc import Callable

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.repeated_features import Repeats
from omistrata.errors import InputError, examples
from omistrata.readers import summaries

MAX_SAMPLES = 500_000
MAX_FEATURES = 5_000_000


class CopiesDifferError(InputError):
    """A sample is there twice with different values."""


class SampleFilter:
    """Leaves out the samples that summarise the others, and identical copies.

    Parameters
    ----------
    uri : str
    columns : list of str
        The samples, as the file lists them.

    Attributes
    ----------
    samples : list of str
        The `columns` that are kept.
    summaries : list of str
    n_copies : int
    """

    def __init__(self, uri: str, columns: list[str]) -> None:
        check_size(uri, len(columns), 0)
        if not columns or "" in columns:
            raise InputError(f"{uri}: a sample has no id, or there are no samples. Name every sample.")
        self._uri = uri
        self._columns = columns
        first_column: dict[str, int] = {}
        keys = [ids.spelling(name) if ids.barcode(name) else name for name in columns]
        self._first_copy = np.array([first_column.setdefault(key, column) for column, key in enumerate(keys)])
        self._kept = [column for column in first_column.values() if not summaries.is_summary_sample(columns[column])]
        if not self._kept:
            raise InputError(f"{uri} has no samples, only the summaries {examples(columns)}.")
        self.samples = [columns[column] for column in self._kept]
        self.summaries = [name for name in columns if summaries.is_summary_sample(name)]
        self.n_copies = len(columns) - len(first_column)

    def select(self, values: np.ndarray) -> np.ndarray:
        """Values as features × `samples`, from features × `columns`."""
        return values if len(self._kept) == len(self._columns) else values[:, self._kept]

    def checked(self, features: pl.Series, values: np.ndarray) -> np.ndarray:
        """As `select`, after checking that each repeated sample equals its first column."""
        if self.n_copies:
            originals = values[:, self._first_copy]
            differ = (values != originals) & ~(np.isnan(values) & np.isnan(originals))
            if differ.any():
                row, column = np.argwhere(differ)[0].tolist()
                raise CopiesDifferError(
                    f"{self._uri}: sample {self._columns[column]!r} is there twice with different values "
                    f"({originals[row, column]:g} and {values[row, column]:g} for {features[row]!r}). "
                    "Remove one, or give each its own id."
                )
        return self.select(values)


class FeatureFilter:
    """Leaves out summaries and features without an id, and sets aside the later rows of a repeated feature.

    Parameters
    ----------
    uri : str

    Attributes
    ----------
    kept : set of str
    summaries : list of str
    repeats : Repeats
    n_unnamed : int
    """

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.kept: set[str] = set()
        self.summaries: list[str] = []
        self.repeats = Repeats()
        self.n_unnamed = 0

    def keep(self, features: pl.Series, read_values: Callable[[], np.ndarray]) -> np.ndarray:
        """Choose among the file's next features.

        Parameters
        ----------
        features : Series of shape (n_features,)
        read_values : callable
            Gives their values, of shape (n_features, n_samples). It is called only where the ids do not decide.

        Returns
        -------
        ndarray of bool, shape (n_features,)
        """
        is_summary = summaries.summary_features(features, read_values)
        is_unnamed = (features == "").to_numpy()
        self.summaries += features.filter(is_summary).to_list()
        self.n_unnamed += int(is_unnamed.sum())
        named = ~is_summary & ~is_unnamed
        keep = named.copy()
        keep[named] = self._is_first(features.filter(named))
        if (is_repeat := named & ~keep).any():
            self.repeats.add(features.filter(is_repeat), read_values()[is_repeat])
        check_size(self.uri, 0, len(self.kept))
        return keep

    def _is_first(self, features: pl.Series) -> np.ndarray:
        names = features.to_list()
        distinct = set(names)
        is_first = np.ones(len(names), bool)
        if len(distinct) < len(names) or not self.kept.isdisjoint(distinct):
            is_first = features.is_first_distinct().to_numpy() & np.array([name not in self.kept for name in names])
        self.kept |= distinct
        return is_first


def cleaning_notes(samples: SampleFilter, features: FeatureFilter) -> list[str]:
    """What the filters left out of a whole file. Raises `InputError` if that was every feature."""
    if not features.kept:
        raise InputError(f"{features.uri} holds no features.")
    notes = []
    if left_out := samples.summaries + features.summaries:
        notes.append(f"left out the summaries {examples(left_out, 8)}")
    if features.n_unnamed:
        notes.append(f"left out {features.n_unnamed:,} features without an id")
    if (repeats := features.repeats).count:
        notes.append(
            f"merged {repeats.count:,} repeated features, keeping each sample's largest value other than 0 "
            f"of {examples(repeats.rows)}"
        )
    if samples.n_copies:
        notes.append(f"left out {samples.n_copies:,} identical copies of samples")
    return notes


def check_size(uri: str, n_samples: int, n_features: int) -> None:
    """Refuse a file with more samples or features than the limits."""
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"{uri} has {n_samples:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "If those are features, set `patients_in` for this file in the study."
        )
    if n_features > MAX_FEATURES:
        raise InputError(f"{uri} has more than {MAX_FEATURES:,} features, the limit. Filter them first.")
