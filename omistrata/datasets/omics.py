"""A simulated omics: each feature is its loadings times the patients' programmes, plus standard normal noise."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from omistrata.datasets.patients import N_NUISANCE, ROLES, SimulatedPatients
from omistrata.seeds import derive
from omistrata.storage.matrix import block_rows
from omistrata.threads import cores, in_order

MARKER_SHARE = 0.02
PLATFORM_GAINS = 0.3, 1.0  # of each feature's signal, on another platform
FEWEST_MARKERS = 300  # or a fifth of a narrow omics


@dataclass
class SimulatedOmics:
    """The features of an omics and their effects, which are the same for every cohort.

    Attributes
    ----------
    name : str
    features : polars.Series of str
    roles : ndarray of int, of shape (n_features,)
        A marker's index in `ROLES`, and −1 for other features.
    loadings : ndarray of shape (n_features, n_programmes)
    levels : ndarray of shape (n_features, 1)
        Each feature's usual value, as a standard normal.
    """

    name: str
    features: pl.Series
    roles: np.ndarray
    loadings: np.ndarray
    levels: np.ndarray

    @classmethod
    def draw(cls, name: str, n_features: int) -> Self:
        """Choose the markers and their effects, with the name as the seed."""
        n_markers = max(min(FEWEST_MARKERS, math.ceil(n_features / 5)), round(MARKER_SHARE * n_features))
        roles = np.full(n_features, -1)
        chosen = np.random.default_rng(derive(name)).choice(n_features, n_markers, replace=False)
        roles[chosen] = np.arange(n_markers) % len(ROLES)

        random = np.random.default_rng(derive(name, "effects"))
        loadings = np.zeros((n_features, len(ROLES) + N_NUISANCE), np.float32)
        nuisance_sd = 0.25 * (n_markers / n_features) ** 0.5  # each is about half as strong as a subtype
        loadings[:, len(ROLES) :] = random.normal(0, nuisance_sd, (n_features, N_NUISANCE))
        markers = np.flatnonzero(roles >= 0)
        loadings[markers, roles[markers]] = random.uniform(1, 2.2, n_markers) * random.choice([-1, 1], n_markers)
        levels = random.standard_normal((n_features, 1), np.float32)

        prefix = "cg" if "meth" in name.lower() else f"{name.upper()}_"
        features = pl.Series("feature", [f"{prefix}{number:06d}" for number in range(1, n_features + 1)])
        return cls(name, features, roles, loadings, levels)

    def on_platform(self, platform: int) -> Self:
        """The same features as another platform measures them: each has a new level, and follows biology less well."""
        random = np.random.default_rng(derive(self.name, "platform", platform))
        gains = random.uniform(*PLATFORM_GAINS, self.levels.shape).astype(np.float32)
        offsets = random.standard_normal(self.levels.shape, np.float32)
        return replace(self, loadings=self.loadings * gains, levels=self.levels + offsets)

    def role_table(self) -> pl.DataFrame:
        """The columns `omics`, `feature` and `role`, which is empty for a feature that is no marker."""
        return pl.DataFrame({"omics": self.name, "feature": self.features, "role": np.array([*ROLES, ""])[self.roles]})

    def tsv(self, patients: SimulatedPatients, measured: np.ndarray, seed: int) -> Iterator[bytes]:
        """The matrix of features × the patients at the indices `measured`, as the pieces of a TSV file."""
        programmes = patients.programmes[:, measured]
        step = block_rows(len(measured))

        def block(start: int) -> bytes:
            rows = slice(start, start + step)
            values = self._values(rows, programmes, np.random.default_rng(derive(seed, self.name, start)))
            table = pl.from_numpy(values, orient="row").insert_column(0, self.features[rows])
            buffer = io.BytesIO()
            table.write_csv(buffer, separator="\t", include_header=False, float_precision=4)
            return buffer.getvalue()

        yield "\t".join(["feature", *(patients.samples[patient] for patient in measured)]).encode() + b"\n"
        yield from in_order(block, range(0, len(self.features), step), cores())

    def _values(self, rows: slice, programmes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Beta values, mutation calls or log expression, as the name suggests."""
        loadings, levels = self.loadings[rows], self.levels[rows]
        signal = loadings @ programmes + random.standard_normal((len(levels), programmes.shape[1]), np.float32)
        if "meth" in self.name.lower():
            return 1 / (1 + np.exp(-1.2 * levels - 0.6 * signal))
        if "mut" in self.name.lower():  # a marker's programme always makes it more often mutated
            lowered = loadings[:, : len(ROLES)].sum(axis=1, keepdims=True) < 0
            return (np.where(lowered, -signal, signal) > 1.8 + 0.2 * levels).astype(np.int8)
        return 8 + 1.5 * levels + signal
