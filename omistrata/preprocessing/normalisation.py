"""What kind of values an omics holds, and the steps that act on each sample alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from omistrata.storage.matrix import OmicsMatrix
from omistrata.storage.records import stored

Transform = Literal["auto", "none", "log", "cpm", "tpm"]
Scaling = Literal["feature", "sample", "minmax"]

MILLION, PSEUDOCOUNT_READS = 1e6, 4
PROBE_FEATURES, PROBE_BLOCKS = 8000, 16
LARGEST_LOG = 50  # no logarithm of a measurement is this large
SMALLEST_BETA = 0.1  # for a sample's greatest value; smaller values are in some small unit, and are no shares
SMALLEST_COUNT = 20  # likewise; smaller whole numbers are calls, such as copy numbers
FEWEST_FOR_LIBRARY = 10  # features; the total of fewer says more of the patient than of the sequencing depth


@stored("sample-ranges", fields="low high whole total")
@dataclass
class SampleRanges:
    """For each sample: its least and greatest value, whether all are whole numbers, and their sum."""

    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray
    total: np.ndarray

    @classmethod
    def of(cls, block: np.ndarray) -> "SampleRanges":
        fractions = (np.abs(block - np.rint(block)) > 0).any(axis=0)
        low, high = np.fmin.reduce(block, initial=np.inf), np.fmax.reduce(block, initial=-np.inf)
        return cls(low, high, ~fractions, np.nansum(block, axis=0, dtype=float))

    @classmethod
    def probe(cls, omics: OmicsMatrix) -> "SampleRanges":
        """From a few blocks, spread over the file."""
        count = min(PROBE_BLOCKS, len(omics.blocks), -(-PROBE_FEATURES // omics.rows_per_block))
        parts = [cls.of(omics.block(int(at))) for at in np.linspace(0, len(omics.blocks) - 1, count)]
        return sum(parts[1:], parts[0])

    def __add__(self, other: "SampleRanges") -> "SampleRanges":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return SampleRanges(low, high, self.whole & other.whole, self.total + other.total)

    def take(self, samples: np.ndarray) -> "SampleRanges":
        return SampleRanges(self.low[samples], self.high[samples], self.whole[samples], self.total[samples])

    @property
    def unit(self) -> np.ndarray:
        return (self.low >= 0) & (self.high <= 1)

    @property
    def kind(self) -> str:
        """`binary`, `beta`, `counts` or `continuous`."""
        usual_high = np.median(self.high)
        if self.unit.all() and self.whole.all():
            return "binary"
        if self.unit.all() and usual_high >= SMALLEST_BETA:
            return "beta"
        percentages = 90 <= self.high.max() <= 100
        large = usual_high > 100 or (self.whole.all() and usual_high > SMALLEST_COUNT and not percentages)
        return "counts" if large and self.low.min() >= 0 else "continuous"


@stored("normalisation", fields="kind transform scaling library_size")
@dataclass
class Normalisation:
    kind: str
    transform: str
    scaling: str
    library_size: float = MILLION  # the total to which CPM and TPM bring each sample

    @classmethod
    def choose(cls, training: SampleRanges, width: int, transform: Transform, scaling: Scaling) -> "Normalisation":
        """Counts are brought to one library size.

        A panel has too few reads for a million: one read would then lie far above none, and the share of zeros
        would give the depth away. Its library size is such that the 1 in log(1 + x) stands for a few reads.
        """
        kind = training.kind
        if transform != "auto" or kind != "counts":
            return cls(kind, "none" if transform == "auto" else transform, scaling)
        if width < FEWEST_FOR_LIBRARY:
            return cls(kind, "log", scaling)
        panel_size = float(np.median(training.total)) / PSEUDOCOUNT_READS
        return cls(kind, "cpm", scaling, min(MILLION, panel_size) if width <= PROBE_FEATURES else MILLION)

    @property
    def needs_totals(self) -> bool:
        return self.transform in ("cpm", "tpm")

    def rates(self, values: np.ndarray, lengths: np.ndarray | None) -> np.ndarray:
        """Counts, per base for TPM. A feature without a length is missing."""
        values = np.maximum(values, 0)
        return values / lengths[:, None] if self.transform == "tpm" and lengths is not None else values

    def apply(self, values: np.ndarray, lengths: np.ndarray | None, totals: np.ndarray | None) -> np.ndarray:
        """Features × samples, on the scale at which they are standardised: log2(1 + x) unless `none`."""
        if self.transform == "none":
            return values
        values = self.rates(values, lengths)
        if totals is not None:
            values *= (self.library_size / np.maximum(totals, 1e-32)).astype(np.float32)
        values += 1
        return np.log2(values, out=values)
