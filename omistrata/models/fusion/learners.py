"""The members of the late-fusion ensemble. Each gives what its omics add to the covariate model's scores."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from omistrata.models.boosting import BoostedTrees, BoostingData, fit_boosted
from omistrata.models.linear import fit_discriminant, fit_ridge, total_variance
from omistrata.models.outcome import Outcome
from omistrata.models.training_set import PatientData
from omistrata.preprocessing.feature_selection import Ranking, take_turns
from omistrata.preprocessing.projection import Attribution, LinearProjection, ModelInputs
from omistrata.storage.records import stored

FEWEST_PATIENTS = 5  # with fewer, a learner adds nothing
MOST_SHRINKAGE_FEATURES = 2000  # a discriminant's shrinkage is per feature, but falls no further beyond so many


@stored("learner", fields="projections intercept trees")
@dataclass
class Learner:
    """A linear model, or the mean of some tree models.

    Attributes
    ----------
    projections : list of LinearProjection
        One for each omics. Those of a linear model hold its weights.
    intercept : ndarray of shape (n_outputs,)
    trees : list of (ndarray of int, BoostedTrees)
        Each with the columns that it reads, among those of all projections side by side.
    """

    projections: list[LinearProjection]
    intercept: np.ndarray
    trees: list[tuple[np.ndarray, BoostedTrees]]

    @property
    def omics(self) -> set[str]:
        """The omics that it reads."""
        return {projection.omics for projection in self.projections}

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        """Of shape (n_patients, n_outputs); 0 for a patient who has none of its omics."""
        scores = np.zeros((inputs.size, len(self.intercept)))
        rows = self._rows(inputs)
        if rows.any() and self.trees:
            x = inputs.joined(self.projections)[rows]
            scores[rows] = np.mean([trees.scores(x[:, columns]) for columns, trees in self.trees], axis=0)
        elif rows.any():
            scores[rows] = sum(inputs.values[projection][rows] for projection in self.projections) + self.intercept
        return scores

    def explain(self, inputs: ModelInputs, weight: np.ndarray) -> list[Attribution]:
        """Each projection's part in the scores, times this learner's `weight` of shape (n_patients,)."""
        weight = (weight * self._rows(inputs))[:, None, None]
        if not self.trees:
            return [Attribution(projection, weight * np.eye(len(self.intercept))) for projection in self.projections]
        x = inputs.joined(self.projections)
        values = np.zeros((*x.shape, len(self.intercept)), np.float32)
        for columns, trees in self.trees:
            values[:, columns] += weight * trees.shap(x[:, columns]) / len(self.trees)
        edges = np.cumsum([inputs.values[projection].shape[1] for projection in self.projections])[:-1]
        return [
            Attribution(projection, part, direct=True)
            for projection, part in zip(self.projections, np.split(values, edges, 1))
        ]

    def _rows(self, inputs: ModelInputs) -> np.ndarray:
        return np.any([np.zeros(inputs.size, bool), *(inputs.present[name] for name in self.omics)], axis=0)


@dataclass(frozen=True)
class LearnerConfig:
    """The settings of one learner.

    Attributes
    ----------
    kind : {"ridge", "discriminant", "trees"}
    omics : tuple of str
    n_selected : int or None
        The number of features; None for all, through their principal components.
    strength : float
        The ridge penalty, as a share of the total variance; or the shrinkage, as a multiple of a feature's
        variance.
    boosting : dict
        LightGBM's parameters, for trees.
    """

    kind: Literal["ridge", "discriminant", "trees"]
    omics: tuple[str, ...]
    n_selected: int | None = None
    strength: float = 0.0
    boosting: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """What the `weights` table calls it."""
        return f"{self.kind} on {self.n_selected or 'all'} features"

    def select(self, rankings_by_omics: dict[str, Ranking]) -> dict[str, np.ndarray]:
        """The indices of the selected features of each omics; nothing if it reads all."""
        if not self.n_selected:
            return {}
        return take_turns({name: rankings_by_omics[name] for name in self.omics}, self.n_selected)

    def fit(
        self,
        patients: PatientData,
        outcome: Outcome,
        offset: np.ndarray,
        rows: np.ndarray,
        rankings_by_omics: dict[str, Ranking],
        seed: int,
    ) -> Learner:
        """Fit to those of the patients at `rows` who have any of its omics.

        Parameters
        ----------
        patients : PatientData
        outcome : Outcome
        offset : ndarray of shape (n_patients, n_outputs)
            The covariate model's scores.
        rows : ndarray of int
        rankings_by_omics : dict of str to Ranking
            Made from the patients at `rows` alone.
        seed : int

        Returns
        -------
        Learner
        """
        rows = rows[np.any([patients.omics[name].present[rows] for name in self.omics], axis=0)]
        nothing = np.zeros(outcome.outputs)
        if len(rows) < FEWEST_PATIENTS:
            return Learner([], nothing, [])
        if self.n_selected:
            projections = [
                LinearProjection(name, features) for name, features in self.select(rankings_by_omics).items()
            ]
            parts = [patients.omics[projection.omics].read(projection)[rows] for projection in projections]
        else:
            projections = [LinearProjection(name, on_components=True) for name in self.omics]
            parts = [patients.omics[name].coordinates[rows] for name in self.omics]
        x = np.hstack(parts)
        outcome, offset = outcome.take(rows), offset[rows]
        if self.kind == "trees":
            trees = fit_boosted(BoostingData(x, outcome, offset), self.boosting, seed)
            return Learner(projections, nothing, [(np.arange(x.shape[1]), trees)])
        if self.kind == "discriminant":
            n_features = x.shape[1] if self.n_selected else sum(patients.omics[name].n_features for name in self.omics)
            linear = fit_discriminant(
                x, outcome, self.strength * total_variance(x) / min(n_features, MOST_SHRINKAGE_FEATURES)
            )
        else:
            linear = fit_ridge(x, outcome, self.strength * total_variance(x), offset)
        edges = np.cumsum([part.shape[1] for part in parts])[:-1]
        weights = np.split(linear.weights.astype(np.float32), edges)
        weighted = [replace(projection, weights=part) for projection, part in zip(projections, weights)]
        return Learner(weighted, linear.intercept, [])


def bag(learners: list[Learner]) -> Learner:
    """The mean of one learner's fits on the inner folds, with a single projection for each omics."""
    by_omics: dict[str, list[LinearProjection]] = {}
    for learner in learners:
        for projection in learner.projections:
            by_omics.setdefault(projection.omics, []).append(projection)
    merged = {name: _mean_projection(parts, len(learners)) for name, parts in by_omics.items()}
    sizes = [0 if projection.features is None else len(projection.features) for projection in merged.values()]
    starts = dict(zip(merged, np.cumsum([0, *sizes])))  # of each omics, among the joined columns
    trees = []
    for learner in learners:
        for _, boosted in learner.trees:
            columns = [starts[part.omics] + _places(merged[part.omics].features, part) for part in learner.projections]
            trees.append((np.concatenate(columns), boosted))
    return Learner(list(merged.values()), np.mean([learner.intercept for learner in learners], axis=0), trees)


def _mean_projection(parts: list[LinearProjection], n_fits: int) -> LinearProjection:
    """One projection on the union of the features. A fit that lacks a feature gives it a weight of 0."""
    selected = [part.features for part in parts if part.features is not None]
    features = np.unique(np.concatenate(selected)) if selected else None
    weights = None
    for part in parts:
        if part.weights is not None:
            if weights is None:
                n_rows = len(part.weights if features is None else features)
                weights = np.zeros((n_rows, part.weights.shape[1]), np.float32)
            weights[_places(features, part)] += part.weights / n_fits
    return LinearProjection(parts[0].omics, features, weights, on_components=not selected)


def _places(features: np.ndarray | None, part: LinearProjection) -> np.ndarray | slice:
    if features is None or part.features is None:
        return slice(None)
    return np.searchsorted(features, part.features)
