"""The features that a panel chooses from, and their values."""

from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.models.training_set import ModalityData, PatientData
from omistrata.preprocessing.assay import Assay, fewest_features
from omistrata.preprocessing.feature_selection import Ranking, take_turns
from omistrata.preprocessing.projection import LinearProjection
from omistrata.tune_spaces.panel import CANDIDATES


@dataclass
class RelativeModality(ModalityData):
    """An omics whose values are relative to the rest of the sample, such as counts.

    `columns` gives them as in the whole omics. `read` normalises a projection's features among themselves.

    Attributes
    ----------
    assay : Assay
    view_columns : ndarray of int, of shape (n_patients,)
        Each patient's column in the assay's view, or −1.
    stable : ndarray of int
        Features that vary little, and so can serve as references.
    """

    assay: Assay = field(kw_only=True)
    view_columns: np.ndarray = field(kw_only=True)
    stable: np.ndarray = field(kw_only=True)

    def take(self, rows: np.ndarray) -> "RelativeModality":
        taken = super().take(rows)
        assert isinstance(taken, RelativeModality)
        return replace(taken, view_columns=self.view_columns[rows])

    def read(self, projection: LinearProjection) -> np.ndarray:
        assert projection.features is not None and projection.weights is None
        return self.assay.alone(projection.features).z.T[self.view_columns] * self.present[:, None]


def fewest_for_panel(data: ModalityData) -> int:
    """How many features of an omics a panel needs, if it has any."""
    return fewest_features(data.assay.view) if isinstance(data, RelativeModality) else 1


@dataclass
class Candidates:
    """Features of several omics, side by side.

    Attributes
    ----------
    names : list of str
        The omics.
    omics, features : ndarray of int, of shape (n_candidates,)
        Each one's omics, as a position in `names`, and its position in that omics. Both rise.
    values : ndarray of shape (n_patients, n_candidates)
        Scaled. A panel cannot know a sample's level in a relative omics, so that is set off at random, by about the
        SD of a typical feature. Selection then favours features that cancel it.
    fewest : ndarray of int, of shape (len(names),)
        How many features of each omics a panel needs, if it has any.
    """

    names: list[str]
    omics: np.ndarray
    features: np.ndarray
    values: np.ndarray
    fewest: np.ndarray

    @classmethod
    def of(cls, patients: PatientData, rankings: dict[str, Ranking], seed: int) -> "Candidates":
        """The best of the ranked features, and the stable ones of each relative omics."""
        chosen = take_turns(rankings, CANDIDATES)
        relative = {name: data for name in chosen if isinstance(data := patients.omics[name], RelativeModality)}
        chosen |= {name: np.union1d(chosen[name], data.stable) for name, data in relative.items()}
        names = list(chosen)
        omics = np.repeat(np.arange(len(names)), [len(features) for features in chosen.values()])
        values = {name: patients.omics[name].columns(features) for name, features in chosen.items()}
        random = np.random.default_rng(seed)
        for name, data in relative.items():
            sd = np.sqrt(data.assay.block(chosen[name]).scaler.variance)
            shifts = np.divide(np.median(sd), sd, out=np.zeros_like(sd), where=sd > 0)
            values[name] += np.outer(random.standard_normal(patients.size) * data.present, shifts)
        return cls(
            names=names,
            omics=omics,
            features=np.concatenate(list(chosen.values())),
            values=np.hstack(list(values.values())),
            fewest=np.array([fewest_for_panel(patients.omics[name]) for name in names]),
        )

    @property
    def n_spare(self) -> int:
        """How many more than its size to order for a `panel`, which may pass some over or take some early."""
        return 10 * int((self.fewest > 1).sum())

    def panel(self, order: np.ndarray, size: int) -> list[LinearProjection]:
        """The first `size` candidates in `order`. An omics' first `fewest` enter together, or it is passed over."""
        taken: list[int] = []
        for candidate in order:
            if len(taken) == size:
                break
            of_omics = order[self.omics[order] == self.omics[candidate]]
            first = of_omics[: self.fewest[self.omics[candidate]]]
            if candidate not in first:
                taken += [candidate] if first[0] in taken else []
            elif candidate == first[0] and self.fewest[self.omics[candidate]] == len(first) <= size - len(taken):
                taken += first.tolist()
        picked = np.sort(taken or order[:size])
        return [
            LinearProjection(self.names[number], self.features[picked[self.omics[picked] == number]])
            for number in np.unique(self.omics[picked])
        ]
