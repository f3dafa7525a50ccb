"""The patients of one split, as the passes over the shards left them in memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.models.lens import Inputs, Lens, lenses_of
from omistrata.models.outcomes import Outcome
from omistrata.models.records import digest
from omistrata.models.screening import Ranking


@dataclass
class Held:
    """One omics. Every array has a row for each patient, of zeros for those who lack it."""

    width: int
    kind: str
    present: np.ndarray
    coordinates: np.ndarray
    squares: np.ndarray
    stable_rank: int
    features: np.ndarray  # those whose values were gathered, in rising order
    values: np.ndarray
    streamed: dict[str, np.ndarray] = field(default_factory=dict)  # by the digest of a lens over all features

    def take(self, rows: np.ndarray) -> "Held":
        parts = {name: getattr(self, name)[rows] for name in ("present", "coordinates", "squares", "values")}
        return replace(self, streamed={key: part[rows] for key, part in self.streamed.items()}, **parts)

    def columns(self, features: np.ndarray) -> np.ndarray:
        return self.values[:, np.searchsorted(self.features, features)]

    def read(self, lens: Lens) -> np.ndarray:
        if lens.features is not None:
            values = self.columns(lens.features)
        elif lens.in_frame and lens.weights is not None:
            values = self.coordinates[:, : len(lens.weights)]
        else:
            return self.streamed[digest(lens)]
        return values if lens.weights is None else values @ lens.weights


@dataclass
class Patients:
    size: int
    omics: dict[str, Held]
    covariates: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Patients":
        omics = {name: held.take(rows) for name, held in self.omics.items()}
        return Patients(len(rows), omics, {name: column[rows] for name, column in self.covariates.items()})

    def inputs(self, model: object) -> Inputs:
        values = {lens: self.omics[lens.omics].read(lens) for lens in lenses_of(model)}
        return Inputs(self.size, values, {name: held.present for name, held in self.omics.items()}, self.covariates)


@dataclass
class Lesson:
    """All that a method may learn from: the labelled training patients of one split, and no others."""

    patients: Patients
    outcome: Outcome
    inner: np.ndarray  # each patient's inner fold
    seed: int
    screens: dict[str, list[Ranking]] = field(default_factory=dict)  # by omics, for each inner fold

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit on, and the rows to judge on, for each inner fold."""
        return [(np.flatnonzero(self.inner != k), np.flatnonzero(self.inner == k)) for k in np.unique(self.inner)]
