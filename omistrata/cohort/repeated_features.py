"""One value for each sample, where a file lists a feature several times.

The choice is made within each sample. Choosing a whole row by its variance would let held-out patients shape the
training data, and could not be repeated for a new patient who comes alone.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from omistrata.storage.matrix import Chunk


def most_informative(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each pair of values, a measured one before a missing one, any other before zero, and then the larger.

    Examples
    --------
    >>> most_informative(np.array([np.nan, 0, 2, -1]), np.array([0, -3, 5, np.nan])).tolist()
    [0.0, -3.0, 5.0, -1.0]
    """
    is_better = (second != 0) & ~np.isnan(second) & ((first == 0) | (second > first))
    return np.where(np.isnan(first) | is_better, second, first)


@dataclass
class Repeats:
    """What a file's later rows hold of the features that it has listed before.

    Attributes
    ----------
    rows : dict of str to ndarray of shape (n_samples,)
        For each repeated feature, the most informative values of its later rows.
    count : int
        The number of those rows.
    """

    rows: dict[str, np.ndarray] = field(default_factory=dict)
    count: int = 0

    def add(self, features: pl.Series, values: np.ndarray) -> None:
        """Take in some later rows, of shape (n_features, n_samples)."""
        self.count += len(features)
        for name, row in zip(features, values):
            self.rows[name] = most_informative(self.rows.get(name, row), row)

    def among(self, features: pl.Series) -> list[int]:
        """The positions of the repeated ones among some features."""
        return features.is_in(list(self.rows)).arg_true().to_list() if self.rows else []

    def merged(self, chunk: Chunk) -> Chunk:
        """Some features' first rows, with the values of their later rows where those are more informative."""
        features, values = chunk
        if positions := self.among(features):
            later = np.stack([self.rows[name] for name in features.gather(positions)])
            values = values.copy()
            values[positions] = most_informative(values[positions], later)
        return features, values
