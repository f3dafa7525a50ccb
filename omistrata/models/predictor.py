"""A fitted method, and how its scores become the columns that users read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from omistrata.models.grouping import GROUP_NAMES, Grouping
from omistrata.models.lens import Credit, Inputs
from omistrata.models.outcomes import Classes, Numbers, Outcome, Survival, Unlabelled, softmax
from omistrata.models.records import find, stored
from omistrata.models.target_scale import TargetScale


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
        """Conformal thresholds, patients × outputs: each class' least probability, or an interval's half-width."""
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


@stored("model", fields="predictor type classes target_scale cut_points times hazard event_times call_weights")
@dataclass
class Model:
    predictor: Predictor
    type: str
    classes: list[str] = field(default_factory=list)
    target_scale: TargetScale | None = None
    cut_points: list[float] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    hazard: list[float] = field(default_factory=list)  # cumulative, at `times`, for a score of zero
    event_times: list[float] = field(default_factory=list)  # 10th, 50th and 90th percentile; the longest follow-up
    call_weights: list[float] = field(default_factory=list)  # what each class' probability counts for in a call

    @property
    def spread(self) -> float:
        """What a score of 1 is, in the units in which attributions are given."""
        return self.target_scale.spread if self.target_scale else 1.0

    @classmethod
    def finish(cls, fit: Fit, outcome: Outcome, groups: int, times: list[float], calls: str) -> "Model":
        """Cut points and the baseline hazard come from inner held-out scores, which look like new ones."""
        model = cls(fit.predictor, outcome.type)
        if isinstance(outcome, Classes):
            model.classes = outcome.names
            if calls == "balanced":
                model.call_weights = ((outcome.counts > 0) / np.maximum(outcome.counts, 1)).tolist()
        elif isinstance(outcome, Unlabelled):
            model.classes = next(find(fit.predictor, Grouping)).names
        elif isinstance(outcome, Numbers):
            model.target_scale = TargetScale.fit(outcome.values).calibrated(outcome.values, fit.held_out[:, 0])
        elif isinstance(outcome, Survival):
            model.cut_points = np.quantile(fit.held_out, np.arange(1, groups) / groups).tolist()
            model.times, model.hazard = times, outcome.cumulative_hazard(fit.held_out, np.array(times)).tolist()
            percentiles = np.quantile(outcome.time[outcome.event > 0], [0.1, 0.5, 0.9])
            model.event_times = [*percentiles.tolist(), float(outcome.time.max())]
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
            called = (chances * (self.call_weights or 1)).argmax(axis=1)
            columns: dict[str, Any] = {"predicted": names[called]}
            columns |= {f"p_{name}": column for name, column in zip(self.classes, chances.T)}
            if cutoffs is not None:
                inside = chances >= np.minimum(cutoffs, chances.max(axis=1, keepdims=True))
                inside[np.arange(len(called)), called] = True
                ranked = np.argsort(-chances, axis=1, kind="stable")
                columns["prediction_set"] = [names[order[kept[order]]].tolist() for order, kept in zip(ranked, inside)]
            return columns
        score = scores[:, 0].astype(float)
        if scale := self.target_scale:
            columns = {"predicted": scale.expected(score)}
            if cutoffs is not None:
                columns["lower"] = np.minimum(scale.bound(score - cutoffs[:, 0]), columns["predicted"])
                columns["upper"] = np.maximum(scale.bound(score + cutoffs[:, 0]), columns["predicted"])
            return columns
        if groups is None:
            groups = np.array(GROUP_NAMES[len(self.cut_points) + 1])[np.searchsorted(self.cut_points, score)]
        curve = {
            f"survival_{t:.10g}": np.exp(-h * np.exp(score.clip(-50, 50))) for t, h in zip(self.times, self.hazard)
        }
        return {"risk": score, "risk_group": groups} | curve


def standardised(outcome: Outcome) -> Outcome:
    """The outcome as learners get it."""
    if not isinstance(outcome, Numbers):
        return outcome
    return Numbers(TargetScale.fit(outcome.values).transform(outcome.values))
