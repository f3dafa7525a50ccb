"""The members of the late-fusion ensemble. Each gives what its omics add to the base scores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from omistrata.models.boosting import Boosted, fit_boosted
from omistrata.models.lens import Credit, Inputs, Lens
from omistrata.models.linear import fit_discriminant, fit_ridge, total_variance
from omistrata.models.outcomes import Classes, Outcome
from omistrata.models.patients import Patients
from omistrata.models.records import stored
from omistrata.models.screening import Ranking, take_turns

FEWEST_PATIENTS = 5
_TREES = {"extra_trees": True, "max_bin": 31}
CLASS_TREES = _TREES | {"rounds": 100, "learning_rate": 0.1, "num_leaves": 6, "feature_fraction": 0.2}
CLASS_TREES |= {"min_data_in_leaf": 5}
NUMBER_TREES = _TREES | {"rounds": 150, "learning_rate": 0.05, "num_leaves": 4, "feature_fraction": 0.1}
NUMBER_TREES |= {"min_data_in_leaf": 15, "lambda_l2": 5}


@stored("learner", fields="lenses intercept trees")
@dataclass
class Learner:
    """Linear through its lenses' weights, or the mean of some tree models on its lenses' columns."""

    lenses: list[Lens]
    intercept: np.ndarray
    trees: list[tuple[np.ndarray, Boosted]]  # each with the columns that it reads

    @property
    def omics(self) -> set[str]:
        return {lens.omics for lens in self.lenses}

    def scores(self, inputs: Inputs) -> np.ndarray:
        scores, rows = np.zeros((inputs.size, len(self.intercept))), self._rows(inputs)
        if rows.any() and self.trees:
            x = inputs.joined(self.lenses)[rows]
            scores[rows] = np.mean([trees.scores(x[:, columns]) for columns, trees in self.trees], axis=0)
        elif rows.any():
            scores[rows] = sum(inputs.values[lens][rows] for lens in self.lenses) + self.intercept
        return scores

    def explain(self, inputs: Inputs, weight: np.ndarray) -> list[Credit]:
        """`weight` is this learner's, for each patient."""
        weight = (weight * self._rows(inputs))[:, None, None]
        if not self.trees:
            return [Credit(lens, weight * np.eye(len(self.intercept))) for lens in self.lenses]
        x = inputs.joined(self.lenses)
        values = np.zeros((*x.shape, len(self.intercept)), np.float32)
        for columns, trees in self.trees:
            values[:, columns] += weight * trees.shap(x[:, columns]) / len(self.trees)
        edges = np.cumsum([inputs.values[lens].shape[1] for lens in self.lenses])[:-1]
        return [Credit(lens, part, direct=True) for lens, part in zip(self.lenses, np.split(values, edges, 1))]

    def _rows(self, inputs: Inputs) -> np.ndarray:
        return np.any([np.zeros(inputs.size, bool), *(inputs.present[name] for name in self.omics)], axis=0)


@dataclass(frozen=True)
class Recipe:
    kind: Literal["ridge", "discriminant", "trees"]
    omics: tuple[str, ...]
    screened: int | None = None  # the number of features; None for all
    strength: float = 0.0  # of a ridge penalty, as a share of the total variance; or of the shrinkage

    @property
    def name(self) -> str:
        return f"{self.kind} on {self.screened or 'all'} features"

    def select(self, screens: dict[str, Ranking]) -> dict[str, np.ndarray]:
        return take_turns({name: screens[name] for name in self.omics}, self.screened) if self.screened else {}

    def fit(
        self, patients: Patients, outcome: Outcome, offset: np.ndarray, screens: dict[str, Ranking], seed: int
    ) -> Learner:
        rows = np.flatnonzero(np.any([patients.omics[name].present for name in self.omics], axis=0))
        nothing = np.zeros(outcome.outputs)
        if len(rows) < FEWEST_PATIENTS:
            return Learner([], nothing, [])
        if self.screened:
            lenses = [Lens(name, features) for name, features in self.select(screens).items()]
            parts = [patients.omics[lens.omics].read(lens)[rows] for lens in lenses]
        else:
            lenses = [Lens(name, in_frame=True) for name in self.omics]
            parts = [patients.omics[name].coordinates[rows] for name in self.omics]
        x, outcome, offset = np.hstack(parts), outcome.take(rows), offset[rows]
        if self.kind == "trees":
            settings = CLASS_TREES if isinstance(outcome, Classes) else NUMBER_TREES
            return Learner(
                lenses, nothing, [(np.arange(x.shape[1]), fit_boosted((x, outcome, offset), settings, seed))]
            )
        if self.kind == "discriminant" and isinstance(outcome, Classes):
            width = x.shape[1] if self.screened else sum(patients.omics[name].width for name in self.omics)
            linear = fit_discriminant(x, outcome, self.strength * total_variance(x) / min(width, 2000))
        else:
            linear = fit_ridge(x, outcome, self.strength * total_variance(x), offset)
        edges = np.cumsum([part.shape[1] for part in parts])[:-1]
        for lens, weights in zip(lenses, np.split(linear.weights.astype(np.float32), edges)):
            lens.weights = weights
        return Learner(lenses, linear.intercept, [])


def bag(learners: list[Learner]) -> Learner:
    """The mean of one recipe's fits on the inner folds, with one lens for each omics."""
    lenses, trees = [], []
    for name in dict.fromkeys(lens.omics for learner in learners for lens in learner.lenses):
        parts = [lens for learner in learners for lens in learner.lenses if lens.omics == name]
        chosen = [lens.features for lens in parts if lens.features is not None]
        merged = Lens(name, np.unique(np.concatenate(chosen)) if chosen else None, in_frame=not chosen)
        for lens in parts:
            if lens.weights is not None:
                if merged.weights is None:
                    height = len(lens.weights if merged.features is None else merged.features)
                    merged.weights = np.zeros((height, lens.weights.shape[1]), np.float32)
                merged.weights[_places(merged, lens)] += lens.weights / len(learners)
        lenses.append(merged)
    starts = np.cumsum([0, *(0 if lens.features is None else len(lens.features) for lens in lenses)])
    homes = {lens.omics: (start, lens) for start, lens in zip(starts, lenses)}
    for learner in learners:
        for _, boosted in learner.trees:
            columns = [homes[lens.omics][0] + _places(homes[lens.omics][1], lens) for lens in learner.lenses]
            trees.append((np.concatenate(columns), boosted))
    return Learner(lenses, np.mean([learner.intercept for learner in learners], axis=0), trees)


def _places(whole: Lens, part: Lens) -> np.ndarray | slice:
    if whole.features is None or part.features is None:
        return slice(None)
    return np.searchsorted(whole.features, part.features)
