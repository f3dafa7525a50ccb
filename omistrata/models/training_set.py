"""The patients of one split, as the passes over the shards left them in memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.models.outcome import Outcome
from omistrata.preprocessing.feature_selection import Ranking
from omistrata.preprocessing.projection import LinearProjection, ModelInputs, projections_of
from omistrata.storage.records import digest


@dataclass
class ModalityData:
    """One omics. Every array has a row for each patient, of zeros for those who lack it."""

    n_features: int
    kind: str
    present: np.ndarray
    coordinates: np.ndarray
    squares: np.ndarray
    n_components: int
    features: np.ndarray  # those whose values were gathered, in rising order
    values: np.ndarray
    streamed: dict[str, np.ndarray] = field(default_factory=dict)  # by the digest of a lens over all features

    def take(self, rows: np.ndarray) -> "ModalityData":
        parts = {name: getattr(self, name)[rows] for name in ("present", "coordinates", "squares", "values")}
        return replace(self, streamed={key: part[rows] for key, part in self.streamed.items()}, **parts)

    def columns(self, features: np.ndarray) -> np.ndarray:
        return self.values[:, np.searchsorted(self.features, features)]

    def read(self, projection: LinearProjection) -> np.ndarray:
        if projection.features is not None:
            values = self.columns(projection.features)
        elif projection.on_components and projection.weights is not None:
            values = self.coordinates[:, : len(projection.weights)]
        else:
            return self.streamed[digest(projection)]
        return values if projection.weights is None else values @ projection.weights


@dataclass
class PatientData:
    size: int
    omics: dict[str, ModalityData]
    covariates: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "PatientData":
        omics = {name: held.take(rows) for name, held in self.omics.items()}
        return PatientData(len(rows), omics, {name: column[rows] for name, column in self.covariates.items()})

    def inputs(self, model: object) -> ModelInputs:
        values = {projection: self.omics[projection.omics].read(projection) for projection in projections_of(model)}
        return ModelInputs(
            self.size, values, {name: held.present for name, held in self.omics.items()}, self.covariates
        )


@dataclass
class TrainingSet:
    """All that a method may learn from: the labelled training patients of one split, and no others."""

    patients: PatientData
    outcome: Outcome
    inner: np.ndarray  # each patient's inner fold
    seed: int
    rankings_by_omics: dict[str, list[Ranking]] = field(default_factory=dict)  # by omics, for each inner fold

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit on, and the rows to judge on, for each inner fold."""
        return [(np.flatnonzero(self.inner != k), np.flatnonzero(self.inner == k)) for k in np.unique(self.inner)]
