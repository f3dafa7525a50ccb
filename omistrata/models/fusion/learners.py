"""The members of the late-fusion ensemble. Each gives what its omics add to the base scores."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from omistrata.models.boosting import BoostedTrees, fit_boosted
from omistrata.models.linear import fit_discriminant, fit_ridge, total_variance
from omistrata.models.outcome import Outcome
from omistrata.models.training_set import PatientData
from omistrata.preprocessing.feature_selection import Ranking, take_turns
from omistrata.preprocessing.projection import Attribution, LinearProjection, ModelInputs
from omistrata.storage.records import stored

FEWEST_PATIENTS = 5


@stored("learner", fields="projections intercept trees")
@dataclass
class Learner:
    """Linear through its lenses' weights, or the mean of some tree models on its lenses' columns."""

    projections: list[LinearProjection]
    intercept: np.ndarray
    trees: list[tuple[np.ndarray, BoostedTrees]]  # each with the columns that it reads

    @property
    def omics(self) -> set[str]:
        return {projection.omics for projection in self.projections}

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        scores, rows = np.zeros((inputs.size, len(self.intercept))), self._rows(inputs)
        if rows.any() and self.trees:
            x = inputs.joined(self.projections)[rows]
            scores[rows] = np.mean([trees.scores(x[:, columns]) for columns, trees in self.trees], axis=0)
        elif rows.any():
            scores[rows] = sum(inputs.values[projection][rows] for projection in self.projections) + self.intercept
        return scores

    def explain(self, inputs: ModelInputs, weight: np.ndarray) -> list[Attribution]:
        """`weight` is this learner's, for each patient."""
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
    kind: Literal["ridge", "discriminant", "trees"]
    omics: tuple[str, ...]
    n_selected: int | None = None  # the number of features; None for all
    strength: float = 0.0  # of a ridge penalty, as a share of the total variance; or of the shrinkage
    boosting: dict[str, Any] = field(default_factory=dict)  # LightGBM's parameters, for trees

    @property
    def name(self) -> str:
        return f"{self.kind} on {self.n_selected or 'all'} features"

    def select(self, rankings_by_omics: dict[str, Ranking]) -> dict[str, np.ndarray]:
        return (
            take_turns({name: rankings_by_omics[name] for name in self.omics}, self.n_selected)
            if self.n_selected
            else {}
        )

    def fit(
        self,
        patients: PatientData,
        outcome: Outcome,
        offset: np.ndarray,
        rankings_by_omics: dict[str, Ranking],
        seed: int,
    ) -> Learner:
        rows = np.flatnonzero(np.any([patients.omics[name].present for name in self.omics], axis=0))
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
        x, outcome, offset = np.hstack(parts), outcome.take(rows), offset[rows]
        if self.kind == "trees":
            return Learner(
                projections, nothing, [(np.arange(x.shape[1]), fit_boosted((x, outcome, offset), self.boosting, seed))]
            )
        if self.kind == "discriminant":
            width = x.shape[1] if self.n_selected else sum(patients.omics[name].n_features for name in self.omics)
            linear = fit_discriminant(x, outcome, self.strength * total_variance(x) / min(width, 2000))
        else:
            linear = fit_ridge(x, outcome, self.strength * total_variance(x), offset)
        edges = np.cumsum([part.shape[1] for part in parts])[:-1]
        for projection, weights in zip(projections, np.split(linear.weights.astype(np.float32), edges)):
            projection.weights = weights
        return Learner(projections, linear.intercept, [])


def bag(learners: list[Learner]) -> Learner:
    """The mean of one recipe's fits on the inner folds, with one lens for each omics."""
    projections, trees = [], []
    for name in dict.fromkeys(projection.omics for learner in learners for projection in learner.projections):
        parts = [projection for learner in learners for projection in learner.projections if projection.omics == name]
        chosen = [projection.features for projection in parts if projection.features is not None]
        merged = LinearProjection(name, np.unique(np.concatenate(chosen)) if chosen else None, on_components=not chosen)
        for projection in parts:
            if projection.weights is not None:
                if merged.weights is None:
                    height = len(projection.weights if merged.features is None else merged.features)
                    merged.weights = np.zeros((height, projection.weights.shape[1]), np.float32)
                merged.weights[_places(merged, projection)] += projection.weights / len(learners)
        projections.append(merged)
    starts = np.cumsum(
        [0, *(0 if projection.features is None else len(projection.features) for projection in projections)]
    )
    homes = {projection.omics: (start, projection) for start, projection in zip(starts, projections)}
    for learner in learners:
        for _, boosted in learner.trees:
            columns = [
                homes[projection.omics][0] + _places(homes[projection.omics][1], projection)
                for projection in learner.projections
            ]
            trees.append((np.concatenate(columns), boosted))
    return Learner(projections, np.mean([learner.intercept for learner in learners], axis=0), trees)


def _places(whole: LinearProjection, part: LinearProjection) -> np.ndarray | slice:
    if whole.features is None or part.features is None:
        return slice(None)
    return np.searchsorted(whole.features, part.features)
