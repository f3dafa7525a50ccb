"""A fitted method, and how its scores become the columns that users read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from omistrata.models.grouping import GROUP_NAMES, Grouping
from omistrata.models.lens import Credit, Inputs
from omistrata.models.outcomes import Classes, Numbers, Outcome, Survival, Unlabelled, softmax
from omistrata.models.records import find, stored


class Predictor(ABC):
    exact: ClassVar[bool] = True  # whether `explain` gives SHAP values, or approximates them

    @abstractmethod
    def scores(self, inputs: Inputs) -> np.ndarray:
        """Patients × outputs, in the outcome's own terms."""

    def explain(self, inputs: Inputs) -> list[Credit]:
        return []

    def embed(self, inputs: Inputs) -> dict[str, np.ndarray]:
        """Named sets of latent values, each patients × latents."""
        return {}

    def groups(self, inputs: Inputs) -> np.ndarray | None:
        """Each patient's group, if the method forms its own."""
        return None

    def cutoffs(self, inputs: Inputs) -> np.ndarray | None:
        """Each patient's conformal threshold: a least probability, or an interval's half-width."""
        return None

    def members(self, inputs: Inputs) -> dict[str, np.ndarray]:
        """The scores of an ensemble's base models."""
        return {}


@stored("fit", fields="predictor held_out tables")
@dataclass
class Fit:
    predictor: Predictor
    held_out: np.ndarray  # scores of the training patients, each from an inner fold that did not see them
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # rows for the run's tables


@stored("model", fields="predictor type classes mean spread cut_points times hazard")
@dataclass
class Model:
    predictor: Predictor
    type: str
    classes: list[str] = field(default_factory=list)
    mean: float = 0.0  # of a regression's target
    spread: float = 1.0
    cut_points: list[float] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    hazard: list[float] = field(default_factory=list)  # cumulative, at `times`, for a score of zero

    @classmethod
    def finish(cls, fit: Fit, outcome: Outcome, groups: int, times: list[float]) -> "Model":
        """Cut points and the baseline hazard come from inner held-out scores, which look like new ones."""
        model = cls(fit.predictor, outcome.type)
        if isinstance(outcome, Classes):
            model.classes = outcome.names
        elif isinstance(outcome, Unlabelled):
            model.classes = next(find(fit.predictor, Grouping)).names
        elif isinstance(outcome, Numbers):
            model.mean, model.spread = location(outcome)
        elif isinstance(outcome, Survival):
            model.cut_points = np.quantile(fit.held_out, np.arange(1, groups) / groups).tolist()
            model.times, model.hazard = times, outcome.cumulative_hazard(fit.held_out, np.array(times)).tolist()
        return model

    def columns(self, inputs: Inputs) -> dict[str, Any]:
        scores, groups = self.predictor.scores(inputs), self.predictor.groups(inputs)
        if self.type == "clustering":
            return {"cluster": groups}
        return self.describe(scores, groups, self.predictor.cutoffs(inputs))

    def describe(
        self, scores: np.ndarray, groups: np.ndarray | None = None, cutoffs: np.ndarray | None = None
    ) -> dict[str, Any]:
        if self.type == "classification":
            chances, names = softmax(scores), np.array(self.classes)
            columns: dict[str, Any] = {"predicted": names[chances.argmax(axis=1)]}
            columns |= {f"p_{name}": column for name, column in zip(self.classes, chances.T)}
            if cutoffs is not None:
                inside = chances >= np.minimum(cutoffs, chances.max(axis=1))[:, None]
                ranked = np.argsort(-chances, axis=1, kind="stable")
                columns["prediction_set"] = [names[row[:size]].tolist() for row, size in zip(ranked, inside.sum(1))]
            return columns
        score = scores[:, 0].astype(float)
        if self.type == "regression":
            columns = {"predicted": score}
            if cutoffs is not None:
                columns |= {"lower": score - cutoffs, "upper": score + cutoffs}
            return {name: self.mean + self.spread * column for name, column in columns.items()}
        if groups is None:
            groups = np.array(GROUP_NAMES[len(self.cut_points) + 1])[np.searchsorted(self.cut_points, score)]
        curve = {
            f"survival_{t:.10g}": np.exp(-h * np.exp(score.clip(-50, 50))) for t, h in zip(self.times, self.hazard)
        }
        return {"risk": score, "risk_group": groups} | curve


def location(outcome: Numbers) -> tuple[float, float]:
    return float(outcome.values.mean()), float(outcome.values.std()) or 1.0


def standardised(outcome: Outcome) -> Outcome:
    """The outcome as learners get it."""
    if not isinstance(outcome, Numbers):
        return outcome
    mean, spread = location(outcome)
    return Numbers((outcome.values - mean) / spread)
