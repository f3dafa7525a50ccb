"""Survival: the time to an event, which is censored for some patients."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.endpoints import check_one_endpoint
from omistrata.cohort.events import event_values
from omistrata.cohort.labels import Labels
from omistrata.cohort.survival_times import read_times
from omistrata.cohort.time_units import convert_times, shared_unit, unit_of
from omistrata.errors import InputError, examples
from omistrata.evaluation import metrics
from omistrata.evaluation.added_signal import LEVEL
from omistrata.evaluation.assessment import Details
from omistrata.evaluation.boundaries import Support, effective_count
from omistrata.evaluation.metrics import Draws
from omistrata.evaluation.predictions import Predictions
from omistrata.evaluation.residuals import MartingaleResiduals
from omistrata.evaluation.scoring import Scorer
from omistrata.evaluation.survival.tables import survival_tables
from omistrata.evaluation.survival.time_scale import unit_mismatch
from omistrata.models.clustering import GROUP_NAMES
from omistrata.models.outcome import Outcome
from omistrata.models.outputs import Columns, Outputs, RawPredictions, by_patient
from omistrata.models.predictor import MethodFit
from omistrata.storage.records import stored
from omistrata.tasks.task_type import TaskParams, TaskType

if TYPE_CHECKING:
    from omistrata.study.task import Task

CURVE = "survival_"  # the prefix of the columns of survival probabilities


@dataclass
class SurvivalTimes(Outcome):
    """Scores are log hazard ratios. The loss is Cox's partial likelihood, with Breslow's rule for ties.

    Attributes
    ----------
    time : ndarray of shape (n_patients,)
    event : ndarray of shape (n_patients,)
        1.0 for an event at that time, and 0.0 for censoring.
    """

    time: np.ndarray
    event: np.ndarray

    @property
    def events(self) -> np.ndarray:
        return self.event

    @property
    def curvature(self) -> float:
        return max(float(self.event.mean()), 0.02)

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        risk = np.maximum(scores[:, 0].astype(float) - scores.max(), -300)
        hazard = np.exp(risk)
        at_risk = self._at_risk(hazard)
        expected = hazard * (self._events_by_time / at_risk).cumsum()[self._time_index]
        loss = self._events_by_time @ np.log(at_risk) - risk @ self.event
        return float(loss), (expected - self.event)[:, None]

    def strata(self) -> np.ndarray:
        return self.event.astype(int)

    def cumulative_hazard(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Breslow's estimate at `times` for a patient whose score is zero, given these patients' `scores`."""
        steps = self._events_by_time / self._at_risk(np.exp(scores[:, 0].clip(-50, 50)))
        return np.r_[0, steps.cumsum()][np.searchsorted(np.unique(self.time), times, side="right")]

    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "poisson"}

    def boosting_targets(self, scores: np.ndarray, training: Self, training_scores: np.ndarray) -> dict[str, Any]:
        """Poisson regression on the events, with the cumulative hazard as the exposure."""
        exposure = training.cumulative_hazard(training_scores, self.time)
        return {"label": self.event, "init_score": scores[:, 0] + np.log(exposure + 1e-4)}

    @cached_property
    def _time_index(self) -> np.ndarray:
        """The place of each patient's time among the distinct times."""
        return np.unique(self.time, return_inverse=True)[1]

    @cached_property
    def _events_by_time(self) -> np.ndarray:
        return np.bincount(self._time_index, self.event)

    def _at_risk(self, hazard: np.ndarray) -> np.ndarray:
        """At each distinct time, the summed `hazard` of the patients who are still followed."""
        return np.bincount(self._time_index, hazard)[::-1].cumsum()[::-1]


@stored("risk-outputs", fields="cut_points times hazard event_times")
@dataclass
class RiskOutputs(Outputs):
    """The columns `risk`, `risk_group` and `survival_TIME`.

    Attributes
    ----------
    cut_points : list of float
        Between the risk groups, for a method that forms none of its own.
    times : list of float
    hazard : list of float
        Cumulative, at `times`, for a risk of zero.
    event_times : list of float
        The 10th, 50th and 90th percentile of the training event times, and the longest follow-up. They show the
        unit of time. A model of format version 1 has none.
    """

    cut_points: list[float]
    times: list[float]
    hazard: list[float]
    event_times: list[float]

    @property
    def names(self) -> list[str]:
        return ["risk"]

    def columns(self, raw: RawPredictions) -> Columns:
        risk = raw.scores[:, 0].astype(float)
        groups = raw.groups
        if groups is None:
            groups = np.array(GROUP_NAMES[len(self.cut_points) + 1])[np.searchsorted(self.cut_points, risk)]
        return {"risk": risk, "risk_group": groups} | self._curve(risk)

    def pooled_columns(self, raw: RawPredictions, n_draws: int, coverage: float) -> Columns:
        """Survival probabilities are means over the imputations."""
        curve = self._curve(raw.scores[:, 0].astype(float))
        pooled = {name: by_patient(alive, n_draws).mean(axis=1) for name, alive in curve.items()}
        return self.columns(raw.pooled(n_draws)) | pooled

    def _curve(self, risk: np.ndarray) -> Columns:
        ratio = np.exp(risk.clip(-50, 50))
        return {f"{CURVE}{time:.10g}": np.exp(-hazard * ratio) for time, hazard in zip(self.times, self.hazard)}


class Survival(TaskType[SurvivalTimes]):
    """Each patient has a time, and had the event then or was censored."""

    name = "survival"
    required_keys = {"time", "event"}
    optional_keys = {"event_value", "follow_up", "times", "groups", "covariates"}
    primary = "c_index"
    learners = "survival"
    residuals = MartingaleResiduals

    def check_settings(self, task: "Task") -> None:
        if (task.groups or 2) > 3:
            raise ValueError("risk `groups` must be 2 or 3")
        if task.follow_up and any(time > task.follow_up for time in task.times):
            raise ValueError("`times` must not lie beyond `follow_up`")

    def check_clinical(self, task: "Task", clinical: ClinicalTable) -> None:
        assert task.time and task.event
        check_one_endpoint(list(task.time), task.event, clinical)

    def read_labels(self, task: "Task", cohort: Cohort) -> Labels:
        assert task.time and task.event
        place = cohort.clinical.place
        status = cohort.clinical.categories(task.event)
        events = event_values(task.event, sorted(set(status.tolist()) - {""}), task.event_value, place)
        event = np.isin(status, events)
        times = read_times(list(task.time), task.event, status, event, cohort)
        time, known = times.values, ~np.isnan(times.values) & (status != "")
        censored = examples(sorted(set(status[known & ~event])))
        notes = [f"an event is {examples(events) or 'never seen'}; censored is {censored or 'never seen'}"]
        if known.any():
            least, median, most = np.percentile(time[known], [0, 50, 100])
            notes.append(f"times run from {least:g} to {most:g}, with a median of {median:g}")
        if task.follow_up:
            notes.append(f"censored {int((known & (time > task.follow_up)).sum()):,} patients at {task.follow_up:g}")
            event, time = event & (time <= task.follow_up), np.minimum(time, task.follow_up)
        if event.any() and np.isnan(time).all():
            raise InputError(f"{place}: no patient has a time in {examples(task.time)}.")
        if not (event & known).any():
            raise InputError(f"{place}: the column {task.event!r} has no events, so there is no survival to model.")
        labels = Labels.of(SurvivalTimes(np.nan_to_num(time), event.astype(float)), known, notes)
        return replace(labels, left_out=times.left_out)

    def read_external_labels(self, task: "Task", trained_as: "Task", cohort: Cohort, outputs: RiskOutputs) -> Labels:
        """Times are converted where both columns' names state their unit. Others that seem to differ are refused."""
        assert task.time and task.event and trained_as.time
        if task.event_value and (present := cohort.clinical.those_present(task.event, task.event_value)):
            task = task.model_copy(update={"event_value": present})
        columns = task.time or []
        unit = shared_unit(trained_as.time)
        cohort, conversions = convert_times(cohort, columns, unit)
        uncut = self.read_labels(task.model_copy(update={"follow_up": None}), cohort).of_known
        assert isinstance(uncut, SurvivalTimes)
        mismatch = unit_mismatch(uncut, outputs.event_times, outputs.times, task.follow_up)
        renamed_with_unit = unit and all(unit_of(name) and name not in trained_as.time for name in columns)
        if mismatch and not renamed_with_unit:
            naming = ", or give the column a new name that states its unit, such as 'time_months'" if unit else ""
            raise InputError(
                f"{cohort.clinical.place}: the times in {examples(columns)} seem to be in another unit than the "
                f"model's: {mismatch}. Convert them to "
                f"{unit or f'the unit of {examples(trained_as.time)} in training'}{naming}."
            )
        return replace(self.read_labels(task, cohort), conversions=conversions)

    def check_training(self, name: str, outcome: SurvivalTimes, where: str) -> None:
        if outcome.event.sum() < 2:
            raise InputError(f"Task {name!r} has {int(outcome.event.sum())} events{where}, and training needs 2.")

    def counts(self, outcome: SurvivalTimes) -> dict[str, Any]:
        return {"events": int(outcome.event.sum())}

    def outcome_columns(self, outcome: SurvivalTimes) -> Columns:
        return {"time": outcome.time, "event": outcome.event.astype(np.int8)}

    def fit_outputs(self, fit: MethodFit, outcome: SurvivalTimes, params: TaskParams) -> RiskOutputs:
        """Cut points and the baseline hazard come from inner held-out risks, which look like new patients'."""
        n_groups = params.groups or 2
        percentiles = np.quantile(outcome.time[outcome.event > 0], [0.1, 0.5, 0.9])
        return RiskOutputs(
            cut_points=np.quantile(fit.held_out, np.arange(1, n_groups) / n_groups).tolist(),
            times=list(params.times),
            hazard=outcome.cumulative_hazard(fit.held_out, np.array(params.times)).tolist(),
            event_times=[*percentiles.tolist(), float(outcome.time.max())],
        )

    def headline_scores(self, weights: np.ndarray, truth: SurvivalTimes, predictions: Predictions) -> Draws:
        return {"c_index": metrics.concordance(weights, truth, predictions.columns["risk"], predictions.folds)}

    def all_scores(self, weights: np.ndarray, truth: SurvivalTimes, predictions: Predictions) -> Draws:
        draws = self.headline_scores(weights, truth, predictions)
        for name, alive in predictions.columns.items():
            if name.startswith(CURVE):
                time = name.removeprefix(CURVE)
                draws[f"brier_{time}"] = metrics.survival_brier(weights, truth, alive, float(time))
        return draws

    def support(self, score: str, truth: SurvivalTimes, groups: np.ndarray) -> Support:
        return Support(effective_count(groups[truth.event > 0] if score == "c_index" else groups))

    def gain_over_chance(self, weights: np.ndarray, truth: SurvivalTimes, headline: Draws) -> np.ndarray:
        return headline["c_index"] - 0.5

    def signal(self, truth: SurvivalTimes, predictions: Predictions) -> np.ndarray:
        return predictions.columns["risk"][:, None]

    def details(self, scorer: Scorer, predictions: Predictions, draws: Draws) -> Details:
        """Whether the risk groups differ beyond the covariates, and their Kaplan-Meier and Cox tables."""
        truth = scorer.outcome.take(predictions.rows)
        p = _groups_differ_p(scorer, predictions)
        assert isinstance(truth, SurvivalTimes)
        details = survival_tables(truth, predictions, scorer.covariates)
        return replace(details, metrics={"groups_differ": p < LEVEL, "groups_differ_p": p} | details.metrics)

    def permutation_statistics(self, scorer: Scorer, predictions: Predictions) -> dict[str, float]:
        groups = {"log_rank_p": -_groups_differ_p(scorer, predictions)}
        return super().permutation_statistics(scorer, predictions) | groups


def _groups_differ_p(scorer: Scorer, predictions: Predictions) -> float:
    """Whether the hazard rises from the low-risk group to the high, among patients with like covariates."""
    order = [GROUP_NAMES[3].index(name) for name in predictions.columns["risk_group"]]
    return scorer.signal_p(predictions, np.array(order, float)[:, None])
