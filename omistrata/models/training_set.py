"""The patients of one split, as the passes over the shards left them in memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.models.outcome import Outcome
from omistrata.preprocessing.feature_selection import Ranking
from omistrata.preprocessing.projection import LinearProjection, ModelInputs, projections_of
from omistrata.storage.records import digest


@dataclass
class ModalityData:
    """One omics of some patients. Those who lack it have rows of zeros.

    Attributes
    ----------
    n_features : int
        Of the whole omics.
    kind : str
        Of its values, such as "counts".
    present : ndarray of bool, of shape (n_patients,)
    coordinates : ndarray of shape (n_patients, n_coordinates)
        On all principal components of the training patients, largest first.
    squares : ndarray of shape (n_patients,)
        The sum of squares of each patient's scaled values.
    n_components : int
        How many leading coordinates an encoder reads.
    features : ndarray of int, of shape (n_gathered,)
        Those whose values were gathered, in rising order.
    values : ndarray of shape (n_patients, n_gathered)
        Scaled.
    streamed : dict of str to ndarray
        The values of projections over all features, by each one's digest.
    """

    n_features: int
    kind: str
    present: np.ndarray
    coordinates: np.ndarray
    squares: np.ndarray
    n_components: int
    features: np.ndarray
    values: np.ndarray
    streamed: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "ModalityData":
        """The patients at `rows`."""
        parts = {name: getattr(self, name)[rows] for name in ("present", "coordinates", "squares", "values")}
        return replace(self, streamed={key: part[rows] for key, part in self.streamed.items()}, **parts)

    def columns(self, features: np.ndarray) -> np.ndarray:
        """The values of `features`, all of which must have been gathered."""
        return self.values.take(np.searchsorted(self.features, features), axis=1)

    def read(self, projection: LinearProjection) -> np.ndarray:
        """The projected values, with a row for each patient."""
        if projection.features is not None:
            values = self.columns(projection.features)
        elif projection.on_components and projection.weights is not None:
            values = self.coordinates[:, : len(projection.weights)]
        else:
            return self.streamed[digest(projection)]
        return values if projection.weights is None else values @ projection.weights


@dataclass
class PatientData:
    """The omics and covariates, by name, of `size` patients."""

    size: int
    omics: dict[str, ModalityData]
    covariates: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def present(self) -> dict[str, np.ndarray]:
        """Who has each omics."""
        return {name: data.present for name, data in self.omics.items()}

    def take(self, rows: np.ndarray) -> "PatientData":
        """The patients at `rows`."""
        omics = {name: data.take(rows) for name, data in self.omics.items()}
        return PatientData(len(rows), omics, {name: column[rows] for name, column in self.covariates.items()})

    def inputs(self, model: object) -> ModelInputs:
        """These patients, through every linear projection that `model` holds."""
        values = {projection: self.omics[projection.omics].read(projection) for projection in projections_of(model)}
        return ModelInputs(self.size, values, self.present, self.covariates)


@dataclass
class TrainingSet:
    """All that a method may learn from: the labelled training patients of one split, and no others.

    Attributes
    ----------
    patients : PatientData
    outcome : Outcome
    inner : ndarray of int, of shape (n_patients,)
        Each patient's inner fold.
    seed : int
    rankings_by_omics : dict of str to list of Ranking
        For each inner fold, the features as its own training patients rank them.
    is_final : bool
        Whether these are all of the task's patients.
    """

    patients: PatientData
    outcome: Outcome
    inner: np.ndarray
    seed: int
    rankings_by_omics: dict[str, list[Ranking]] = field(default_factory=dict)
    is_final: bool = False

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit on, and the rows to judge on, for each inner fold."""
        return [(np.flatnonzero(self.inner != k), np.flatnonzero(self.inner == k)) for k in np.unique(self.inner)]
