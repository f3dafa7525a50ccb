"""Regression: a number, such as tumour purity."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels, check_varies
from omistrata.evaluation import metrics
from omistrata.evaluation.boundaries import Support, effective_count
from omistrata.evaluation.metrics import Draws
from omistrata.evaluation.predictions import Predictions
from omistrata.models.conformal import half_width
from omistrata.models.outcome import Outcome
from omistrata.models.outputs import Columns, Outputs, RawPredictions, by_patient
from omistrata.models.predictor import MethodFit
from omistrata.models.target_scale import TargetScale
from omistrata.preprocessing.ranks import normal_scores
from omistrata.storage.records import stored
from omistrata.tasks.task_type import TaskParams, TaskType

if TYPE_CHECKING:
    from omistrata.study.task import Task


@dataclass
class ContinuousTarget(Outcome):
    """Scores are in the units of `values`, of shape (n_patients,). The loss is half the squared error."""

    values: np.ndarray

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = scores - self.values[:, None]
        return float((gradient**2).sum() / 2), gradient

    def strata(self) -> np.ndarray:
        return np.searchsorted(np.quantile(self.values, [0.25, 0.5, 0.75]), self.values)

    def standardised(self) -> Self:
        return replace(self, values=TargetScale.fit(self.values).transform(self.values))

    def robust(self) -> Self:
        return replace(self, values=normal_scores(self.values))

    def conformal_thresholds(self, scores: np.ndarray, coverage: float) -> np.ndarray:
        return np.array([half_width(scores[:, 0] - self.values, coverage)])

    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "l2"}

    def boosting_targets(self, scores: np.ndarray, training: Self, training_scores: np.ndarray) -> dict[str, Any]:
        return {"label": self.values, "init_score": scores[:, 0]}


@stored("regression-outputs", fields="scale")
@dataclass
class RegressionOutputs(Outputs):
    """The columns `predicted` and, given conformal thresholds, `lower` and `upper`, in the target's units."""

    scale: TargetScale

    @property
    def score_unit(self) -> float:
        return self.scale.spread

    def columns(self, raw: RawPredictions) -> Columns:
        score = raw.scores[:, 0].astype(float)
        predicted = self.scale.expected(score)
        if raw.thresholds is None:
            return {"predicted": predicted}
        return {
            "predicted": predicted,
            "lower": np.minimum(self.scale.bound(score - raw.thresholds[:, 0]), predicted),
            "upper": np.maximum(self.scale.bound(score + raw.thresholds[:, 0]), predicted),
        }

    def pooled_columns(self, raw: RawPredictions, n_draws: int, coverage: float) -> Columns:
        """An interval widens by the variance between the imputations."""
        pooled = raw.pooled(n_draws)
        if pooled.thresholds is None:
            return self.columns(pooled)
        between = NormalDist().inv_cdf((1 + coverage) / 2) * by_patient(raw.scores, n_draws).std(axis=1)
        return self.columns(replace(pooled, thresholds=np.hypot(pooled.thresholds, between)))


class Regression(TaskType[ContinuousTarget]):
    """Each patient has a number."""

    name = "regression"
    optional_keys = {"covariates", "coverage"}
    primary = "r2"

    def read_labels(self, task: "Task", cohort: Cohort) -> Labels:
        assert task.target
        values = cohort.clinical.numbers(task.target, cohort.samples)
        return Labels.of(ContinuousTarget(np.nan_to_num(values)), ~np.isnan(values))

    def check_training(self, name: str, outcome: ContinuousTarget, where: str) -> None:
        check_varies(name, outcome.values, where)

    def outcome_columns(self, outcome: ContinuousTarget) -> Columns:
        return {"truth": outcome.values}

    def fit_outputs(self, fit: MethodFit, outcome: ContinuousTarget, params: TaskParams) -> RegressionOutputs:
        return RegressionOutputs(TargetScale.fit(outcome.values).calibrated(outcome.values, fit.held_out[:, 0]))

    def headline_scores(self, weights: np.ndarray, truth: ContinuousTarget, predictions: Predictions) -> Draws:
        return {"r2": metrics.regression(weights, truth.values, predictions.columns["predicted"])["r2"]}

    def all_scores(self, weights: np.ndarray, truth: ContinuousTarget, predictions: Predictions) -> Draws:
        columns = predictions.columns
        draws = metrics.regression(weights, truth.values, columns["predicted"])
        if "lower" in columns:
            covered = (columns["lower"] <= truth.values) & (truth.values <= columns["upper"])
            draws["coverage"] = metrics.mean(weights, covered)
        return draws

    def support(self, score: str, truth: ContinuousTarget, groups: np.ndarray) -> Support | None:
        return Support(effective_count(groups)) if score == "coverage" else None

    def signal(self, truth: ContinuousTarget, predictions: Predictions) -> np.ndarray:
        return predictions.columns["predicted"][:, None] / (truth.values.std() or 1)
