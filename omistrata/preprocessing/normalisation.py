"""What kind of values an omics holds, and the steps that act on each sample alone."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from omistrata.storage.matrix import OmicsMatrix
from omistrata.storage.records import stored

Transform = Literal["auto", "none", "log", "cpm", "tpm"]
Scaling = Literal["feature", "sample", "minmax"]

MILLION = 1e6
PSEUDOCOUNT_READS = 4
USUAL_READS = 200  # of a feature, in units of the pseudocount
PROBE_FEATURES = 8000
PROBE_BLOCKS = 16
LARGEST_LOG = 50  # no logarithm of a measurement is this large
SMALLEST_BETA = 0.1  # for a sample's greatest value; smaller values are on some small scale, and are no proportions
SMALLEST_COUNT = 20  # likewise; smaller whole numbers are calls, such as copy numbers
FEWEST_FOR_LIBRARY = 10  # features; the total of fewer says more of the patient than of the sequencing depth


@stored("sample-ranges", fields="low high whole total")
@dataclass
class SampleRanges:
    """What each sample's values span, from which an omics' kind is told.

    Attributes
    ----------
    low, high : ndarray of shape (n_samples,)
        The least and the greatest value.
    whole : ndarray of bool, of shape (n_samples,)
        Whether all are whole numbers.
    total : ndarray of shape (n_samples,)
    """

    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray
    total: np.ndarray

    @classmethod
    def of(cls, block: np.ndarray) -> "SampleRanges":
        """From values of shape (n_features, n_samples), NaN where missing."""
        fractions = (np.abs(block - np.rint(block)) > 0).any(axis=0)
        low, high = np.fmin.reduce(block, initial=np.inf), np.fmax.reduce(block, initial=-np.inf)
        return cls(low, high, ~fractions, np.nansum(block, axis=0, dtype=float))

    @classmethod
    def probe(cls, omics: OmicsMatrix) -> "SampleRanges":
        """From a few blocks, spread over the file."""
        count = min(PROBE_BLOCKS, len(omics.blocks), -(-PROBE_FEATURES // omics.rows_per_block))
        parts = [cls.of(omics.block(int(index))) for index in np.linspace(0, len(omics.blocks) - 1, count)]
        return sum(parts[1:], parts[0])

    def __add__(self, other: "SampleRanges") -> "SampleRanges":
        """Those of the same samples over both sets of features."""
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return SampleRanges(low, high, self.whole & other.whole, self.total + other.total)

    def take(self, samples: np.ndarray) -> "SampleRanges":
        """Those of some samples."""
        return SampleRanges(self.low[samples], self.high[samples], self.whole[samples], self.total[samples])

    @property
    def within_0_and_1(self) -> np.ndarray:
        """Which samples have no value outside [0, 1]."""
        return (self.low >= 0) & (self.high <= 1)

    @property
    def kind(self) -> str:
        """`binary`, `beta`, `counts` or `continuous`."""
        usual_high = np.median(self.high)
        if self.within_0_and_1.all() and self.whole.all():
            return "binary"
        if self.within_0_and_1.all() and usual_high >= SMALLEST_BETA:
            return "beta"
        percentages = 90 <= self.high.max() <= 100
        large = usual_high > 100 or (self.whole.all() and usual_high > SMALLEST_COUNT and not percentages)
        return "counts" if large and self.low.min() >= 0 else "continuous"


@stored("normalisation", fields="kind transform scaling library_size")
@dataclass
class Normalisation:
    """How each sample's values are transformed before anything is fitted to them.

    Attributes
    ----------
    kind : {"binary", "beta", "counts", "continuous"}
    transform : {"none", "log", "cpm", "tpm"}
    scaling : {"feature", "sample", "minmax"}
    library_size : float
        The total to which CPM and TPM bring each sample.

    Examples
    --------
    >>> counts = np.array([[0.0], [255.0]])
    >>> normalisation = Normalisation.choose(SampleRanges.of(counts), 2, "auto", "feature")
    >>> normalisation.transform, normalisation.apply(counts, None, None).tolist()
    ('log', [[0.0], [8.0]])
    """

    kind: str
    transform: str
    scaling: str
    library_size: float = MILLION

    @classmethod
    def choose(cls, training: SampleRanges, n_features: int, transform: Transform, scaling: Scaling) -> "Normalisation":
        """Settle `transform="auto"` from the training samples' ranges. Counts are brought to one library size.

        A panel has too few reads for a million: one read would then lie far above none, and the share of zeros
        would give the depth away. Its library size is such that the 1 in log(1 + x) stands for a few reads.
        """
        kind = training.kind
        if transform != "auto" or kind != "counts":
            return cls(kind, "none" if transform == "auto" else transform, scaling)
        if n_features < FEWEST_FOR_LIBRARY:
            return cls(kind, "log", scaling)
        panel_size = float(np.median(training.total)) / PSEUDOCOUNT_READS
        return cls(kind, "cpm", scaling, min(MILLION, panel_size) if n_features <= PROBE_FEATURES else MILLION)

    @classmethod
    def of_cohort(cls, ranges: SampleRanges, n_features: int, transform: Transform) -> "Normalisation":
        """For a cohort that is brought to the scale of others. The majority of its samples decides."""
        kinds = Counter(ranges.take(np.array([sample])).kind for sample in np.flatnonzero(np.isfinite(ranges.high)))
        kind = max(sorted(kinds), key=kinds.__getitem__, default="continuous")
        if transform == "auto":
            transform = "none" if kind != "counts" else "log" if n_features < FEWEST_FOR_LIBRARY else "cpm"
        return cls(kind, transform, "feature", min(MILLION, USUAL_READS * n_features))

    @property
    def needs_totals(self) -> bool:
        """Whether `apply` needs library sizes."""
        return self.transform in ("cpm", "tpm")

    def rates(self, values: np.ndarray, lengths: np.ndarray | None) -> np.ndarray:
        """Counts, per base for TPM. A feature without a length is missing."""
        values = np.maximum(values, 0)
        return values / lengths[:, None] if self.transform == "tpm" and lengths is not None else values

    def apply(self, values: np.ndarray, lengths: np.ndarray | None, totals: np.ndarray | None) -> np.ndarray:
        """Bring values to the scale on which they are standardised: log2(1 + x), unless the transform is "none".

        Parameters
        ----------
        values : ndarray of shape (n_features, n_samples)
        lengths : ndarray of shape (n_features,) or None
            In bases, for TPM.
        totals : ndarray of shape (n_samples,) or None
            The sums of `rates` over all features, for CPM and TPM.

        Returns
        -------
        ndarray of shape (n_features, n_samples)
            `values` itself under "none", and otherwise a new array.
        """
        if self.transform == "none":
            return values
        values = self.rates(values, lengths)
        if totals is not None:
            values *= (self.library_size / np.maximum(totals, 1e-32)).astype(np.float32)
        values += 1
        return np.log2(values, out=values)
