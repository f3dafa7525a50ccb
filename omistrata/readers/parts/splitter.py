"""What a format provides, so that its files can be read in parts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

MOST_PARTS = 4096


@dataclass
class Outline:
    """What a file's parts hold together, before it is cleaned.

    Attributes
    ----------
    samples : list of str
    features : polars.Series of str
    axis : {0, 1}
        0 if each part holds some features, and 1 if it holds some samples.
    window : int
        How many features the file's `OmicsStream` cleans together.
    notes : list of str
    values : ndarray of shape (n_features, n_samples) or None
        Where the parts found rows of a list, which could only be laid out together.
    sparse : bool
    """

    samples: list[str]
    features: pl.Series
    axis: int
    window: int
    notes: list[str]
    values: np.ndarray | None = None
    sparse: bool = False


class FilePart(ABC):
    """Some rows of a file, or some files of a folder. It is small when pickled."""

    @abstractmethod
    def read(self) -> tuple[np.ndarray, Any]:
        """Parse the part. A fault in the data is not raised, since an earlier part may have one too.

        Returns
        -------
        values : ndarray of float32, of shape (n_features, n_samples)
        findings : object
            What `Splitter.outline` needs of this part: ids, counts, and any fault.
        """


class Splitter(ABC):
    """Cuts one omics file into parts, and puts together what they found."""

    @abstractmethod
    def parts(self, part_bytes: int) -> list[FilePart]:
        """Parts of about `part_bytes`, in order; or none, if this file is no larger or can only be read whole."""

    @abstractmethod
    def outline(self, findings: list[Any]) -> Outline:
        """Describe the file from each part's findings. Raises `InputError` for the first fault."""


def even_runs(items: range, n_runs: int) -> list[range]:
    """Cut a range into runs of nearly one length, of which some are empty if there are too few items.

    Examples
    --------
    >>> even_runs(range(10, 15), 2)
    [range(10, 12), range(12, 15)]
    """
    return [items[start:stop] for start, stop in pairwise(len(items) * run // n_runs for run in range(n_runs + 1))]


def count_parts(n_bytes: int, part_bytes: int) -> int:
    """The number of parts for an input of some size. Beyond `MOST_PARTS`, the parts grow."""
    return min(-(-n_bytes // part_bytes), MOST_PARTS)
