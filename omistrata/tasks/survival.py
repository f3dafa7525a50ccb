"""Survival: the time to an event, which is censored for some patients."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.covariates import MOST_LEVELS, read_strata
from omistrata.cohort.labels import Labels
from omistrata.cohort.survival.endpoints import check_one_endpoint
from omistrata.cohort.survival.events import event_values
from omistrata.cohort.survival.survival_times import read_times
from omistrata.cohort.survival.time_units import convert_times, shared_unit, unit_of
from omistrata.errors import InputError, examples
from omistrata.evaluation import metrics
from omistrata.evaluation.added_signal import LEVEL
from omistrata.evaluation.assessment import Details
from omistrata.evaluation.boundaries import Support, effective_count
from omistrata.evaluation.metrics import Draws
from omistrata.evaluation.predictions import Predictions
from omistrata.evaluation.residuals import MartingaleResiduals
from omistrata.evaluation.scoring import Scorer
from omistrata.evaluation.survival.tables import calibration_rows, survival_tables
from omistrata.evaluation.survival.time_scale import unit_mismatch
from omistrata.models.clustering.hierarchical import GROUP_NAMES
from omistrata.models.outputs import Columns
from omistrata.models.predictor import MethodFit
from omistrata.tasks.survival_outcome import SurvivalTimes
from omistrata.tasks.survival_outputs import RiskOutputs, curve_columns
from omistrata.tasks.task_type import TaskParams, TaskType

if TYPE_CHECKING:
    from omistrata.study.task import Task

FEWEST_PER_STRATUM = 3  # patients, on average


class Survival(TaskType[SurvivalTimes]):
    """Each patient has a time, and had the event then or was censored."""

    name = "survival"
    required_keys = {"time", "event"}
    optional_keys = {
        "event_value",
        "follow_up",
        "times",
        "groups",
        "covariates",
        "strata",
        "reference",
        "start",
        "time_unit",
    }
    primary = "c_index"
    learners = "survival"
    residuals = MartingaleResiduals
    group_column = "risk_group"

    def check_settings(self, task: "Task") -> None:
        if task.groups not in (None, 2, 3):
            raise ValueError("risk `groups` must be 2 or 3")
        if task.follow_up and any(time > task.follow_up for time in task.times):
            raise ValueError("`times` must not lie beyond `follow_up`")
        if others := [name for name in task.reference if name not in task.covariates]:
            raise ValueError(f"`reference` names {examples(others)}, which is not among the `covariates`")

    def check_clinical(self, task: "Task", clinical: ClinicalTable) -> None:
        assert task.time and task.event
        check_one_endpoint(list(task.time), task.event, clinical)

    def read_labels(self, task: "Task", cohort: Cohort) -> Labels:
        assert task.time and task.event
        place = cohort.clinical.place
        status = cohort.clinical.categories(task.event)
        events = event_values(task.event, sorted(set(status.tolist()) - {""}), task.event_value, place)
        event = np.isin(status, events)
        times = read_times(list(task.time), task.event, status, event, cohort, task.start, task.time_unit)
        time, known = times.values, ~np.isnan(times.values) & (status != "")
        unit = _time_unit(task)
        censored = examples(sorted(set(status[known & ~event])))
        notes = [f"an event is {examples(events) or 'never seen'}; censored is {censored or 'never seen'}"]
        if known.any():
            least, median, most = np.percentile(time[known], [0, 50, 100])
            notes.append(
                f"times run from {least:g} to {most:g}{f' {unit}' if unit else ''}, with a median of {median:g}"
            )
        if task.follow_up:
            notes.append(f"censored {int((known & (time > task.follow_up)).sum()):,} patients at {task.follow_up:g}")
            event, time = event & (time <= task.follow_up), np.minimum(time, task.follow_up)
        if event.any() and np.isnan(time).all():
            raise InputError(f"{place}: no patient has a time in {examples(task.time)}.")
        if not (event & known).any():
            raise InputError(f"{place}: the column {task.event!r} has no events, so there is no survival to model.")
        labels = Labels.of(SurvivalTimes(np.nan_to_num(time), event.astype(float), unit=unit), known, notes)
        return with_strata(replace(labels, left_out=times.left_out), task.strata, cohort)

    def read_external_labels(self, task: "Task", trained_as: "Task", cohort: Cohort, outputs: RiskOutputs) -> Labels:
        """Times are converted where both units are known, and others that seem to differ are refused.

        Patients are compared within the strata that this cohort's columns give, whether or not the model knows them.
        """
        assert task.time and task.event and trained_as.time
        clinical, unit = cohort.clinical, _time_unit(trained_as)
        strata = [name for name in task.strata if clinical.find(name) and clinical.text(name).is_not_null().any()]
        event_value = clinical.those_present(task.event, task.event_value or []) or task.event_value
        own_units = {} if task.start else {name: task.time_unit or unit_of(name) for name in task.time}
        cohort, notes = convert_times(cohort, own_units, unit)
        converted = task.model_copy(update={"event_value": event_value, "strata": strata, "time_unit": unit})
        stated_anew = task.time_unit != trained_as.time_unit or not set(task.time) & set(trained_as.time)
        if not (unit and all(own_units.values()) and (task.start or stated_anew)):
            self._check_unit(converted, trained_as.time, cohort, outputs)
        if absent := [name for name in task.strata if name not in strata]:
            notes.append(f"this cohort has no {examples(absent)}, so its scores are not stratified by that")
        return replace(self.read_labels(converted, cohort), conversions=notes)

    def _check_unit(self, task: "Task", trained_on: list[str], cohort: Cohort, outputs: RiskOutputs) -> None:
        uncut = self.read_labels(task.model_copy(update={"follow_up": None}), cohort).of_known
        assert isinstance(uncut, SurvivalTimes)
        if mismatch := unit_mismatch(uncut, outputs.event_times, outputs.times, task.follow_up):
            stating = ", or state their unit, as with `--column time_unit=months`" if task.time_unit else ""
            raise InputError(
                f"{cohort.clinical.place}: the times in {examples(task.time or [])} seem to be in another unit than "
                f"the model's: {mismatch}. Convert them to "
                f"{task.time_unit or f'the unit of {examples(trained_on)} in training'}{stating}."
            )

    def check_outcome(self, name: str, outcome: SurvivalTimes, n_folds: int) -> None:
        n_strata, n_patients = len(outcome.stratum_rows()), len(outcome.time)
        if n_strata > max(1, min(MOST_LEVELS, n_patients / FEWEST_PER_STRATUM)):
            raise InputError(
                f"Task {name!r} has {n_strata:,} strata for {n_patients:,} patients, who are compared only within "
                "one. Use fewer or coarser columns as `strata`, and put a number such as age under `covariates`."
            )

    def check_training(self, name: str, outcome: SurvivalTimes, where: str) -> None:
        if outcome.event.sum() < 2:
            raise InputError(f"Task {name!r} has {int(outcome.event.sum())} events{where}, and training needs 2.")

    def counts(self, outcome: SurvivalTimes) -> dict[str, Any]:
        counts: dict[str, Any] = {"events": int(outcome.event.sum())}
        if outcome.stratum is not None:
            counts["strata"] = {
                str(outcome.stratum[rows[0]]): {"patients": len(rows), "events": int(outcome.event[rows].sum())}
                for rows in outcome.stratum_rows()
            }
        return counts | ({"time_unit": outcome.unit} if outcome.unit else {})

    def outcome_columns(self, outcome: SurvivalTimes) -> Columns:
        strata = {} if outcome.stratum is None else {"stratum": outcome.stratum}
        return {"time": outcome.time, "event": outcome.event.astype(np.int8)} | strata

    def fit_outputs(self, fit: MethodFit, outcome: SurvivalTimes, params: TaskParams) -> RiskOutputs:
        return RiskOutputs.fit(fit.held_out, outcome, params)

    def headline_scores(self, weights: np.ndarray, truth: SurvivalTimes, predictions: Predictions) -> Draws:
        return {"c_index": metrics.concordance(weights, truth, predictions.columns["risk"], predictions.folds)}

    def all_scores(self, weights: np.ndarray, truth: SurvivalTimes, predictions: Predictions) -> Draws:
        draws = self.headline_scores(weights, truth, predictions)
        risk = predictions.columns["risk"]
        for time, alive in curve_columns(predictions.columns).items():
            draws[f"auc_{time}"] = metrics.survival_auc(weights, truth, risk, predictions.folds, float(time))
            draws[f"brier_{time}"] = metrics.survival_brier(weights, truth, alive, float(time))
        return draws

    def support(self, score: str, truth: SurvivalTimes, groups: np.ndarray) -> Support:
        if score.startswith("auc_"):
            by_then = truth.time <= float(score.removeprefix("auc_"))
            cases, others = by_then & (truth.event > 0), ~by_then | (truth.time == truth.time.max())
            return Support(min(effective_count(groups[cases]), effective_count(groups[others])))
        return Support(effective_count(groups[truth.event > 0] if score == "c_index" else groups))

    def gain_over_chance(self, weights: np.ndarray, truth: SurvivalTimes, headline: Draws) -> np.ndarray:
        return headline["c_index"] - 0.5

    def signal(self, truth: SurvivalTimes, predictions: Predictions) -> np.ndarray:
        return predictions.columns["risk"][:, None]

    def details(self, scorer: Scorer, predictions: Predictions, draws: Draws) -> Details:
        """Whether the risk groups differ beyond the covariates, and the Kaplan-Meier, Cox and calibration tables."""
        truth = scorer.outcome.take(predictions.rows)
        p = _groups_differ_p(scorer, predictions)
        assert isinstance(truth, SurvivalTimes)
        details = survival_tables(truth, predictions, scorer.covariates, scorer.reference_levels)
        return replace(
            details,
            metrics={"groups_differ": p < LEVEL, "groups_differ_p": p} | details.metrics,
            tables=details.tables | {"calibration": calibration_rows(truth, curve_columns(predictions.columns))},
        )

    def permutation_statistics(self, scorer: Scorer, predictions: Predictions) -> dict[str, float]:
        groups = {"log_rank_p": -_groups_differ_p(scorer, predictions)}
        return super().permutation_statistics(scorer, predictions) | groups


def with_strata(labels: Labels, columns: list[str], cohort: Cohort) -> Labels:
    """Survival labels with the strata that these clinical `columns` make. A patient without one is left out."""
    if (strata := read_strata(columns, cohort)) is None:
        return labels
    assert isinstance(labels.outcome, SurvivalTimes)
    by, known = " / ".join(columns), labels.known & (strata != "")
    if not known.any():
        raise InputError(
            f"{cohort.clinical.place}: no patient with a survival time has a value of {examples(columns)}."
        )
    n_lacking = int((labels.known & ~known).sum())
    lacking = [f"left out of survival {n_lacking:,} patients: no value of {examples(columns)}"] if n_lacking else []
    return replace(
        labels,
        outcome=replace(labels.outcome, stratum=strata),
        known=known,
        notes=[*labels.notes, f"patients are compared only within the {len(set(strata[known])):,} strata of {by}"],
        left_out=[*labels.left_out, *lacking],
        subgroups={by: strata},
    )


def _time_unit(task: "Task") -> str | None:
    return task.time_unit or ("days" if task.start else shared_unit(task.time or []))


def _groups_differ_p(scorer: Scorer, predictions: Predictions) -> float:
    """Whether the hazard rises from the low-risk group to the high, among patients with like covariates."""
    order = [GROUP_NAMES[3].index(name) for name in predictions.columns["risk_group"]]
    return scorer.signal_p(predictions, np.array(order, float)[:, None])
