"""What kind of values an omics holds, and the steps that act on each sample alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from omistrata.models.matrix import Omics
from omistrata.models.records import stored

Transform = Literal["auto", "none", "log", "cpm", "tpm"]
Scaling = Literal["feature", "sample", "minmax"]

PROBE_FEATURES, PROBE_BLOCKS = 8000, 16
LARGEST_LOG = 50  # no logarithm of a measurement is this large


@stored("sample-ranges", fields="low high whole")
@dataclass
class Ranges:
    """For each sample: its least and greatest value, and whether all are whole numbers."""

    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray

    @classmethod
    def of(cls, block: np.ndarray) -> "Ranges":
        fractions = (np.abs(block - np.rint(block)) > 0).any(axis=0)
        low, high = np.fmin.reduce(block, initial=np.inf), np.fmax.reduce(block, initial=-np.inf)
        return cls(low, high, ~fractions)

    @classmethod
    def probe(cls, omics: Omics) -> "Ranges":
        """From a few blocks, spread over the file."""
        count = min(PROBE_BLOCKS, len(omics.blocks), -(-PROBE_FEATURES // omics.rows_per_block))
        parts = [cls.of(omics.block(int(at))) for at in np.linspace(0, len(omics.blocks) - 1, count)]
        return sum(parts[1:], parts[0])

    def __add__(self, other: "Ranges") -> "Ranges":
        return Ranges(np.fmin(self.low, other.low), np.fmax(self.high, other.high), self.whole & other.whole)

    def take(self, samples: np.ndarray) -> "Ranges":
        return Ranges(self.low[samples], self.high[samples], self.whole[samples])

    @property
    def unit(self) -> np.ndarray:
        return (self.low >= 0) & (self.high <= 1)

    @property
    def kind(self) -> str:
        if self.unit.all():
            return "binary" if self.whole.all() else "beta"
        large = np.count_nonzero(self.high > 4 * LARGEST_LOG) > len(self.high) / 2
        return "counts" if large and self.low.min() >= 0 else "continuous"


@stored("normalisation", fields="kind transform scaling")
@dataclass
class Preparation:
    kind: str
    transform: str
    scaling: str

    @classmethod
    def choose(cls, training: Ranges, width: int, transform: Transform, scaling: Scaling) -> "Preparation":
        """Library sizes are evened out only where the features are many enough to be a library."""
        if transform == "auto" and training.kind == "counts":
            transform = "cpm" if width >= (200 if training.whole.all() else 10_000) else "log"
        return cls(training.kind, "none" if transform == "auto" else transform, scaling)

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
            values *= (1e6 / np.maximum(totals, 1e-12)).astype(np.float32)
        values += 1
        return np.log2(values, out=values)
