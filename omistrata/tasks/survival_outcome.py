"""Censored times, and Cox's partial likelihood with a baseline hazard for each stratum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from omistrata.models.outcome import Outcome, rows_of_each


@dataclass
class SurvivalTimes(Outcome):
    """Scores are log hazard ratios. The loss is Cox's partial likelihood, with Breslow's rule for ties.

    Attributes
    ----------
    time : ndarray of shape (n_patients,)
    event : ndarray of shape (n_patients,)
        1.0 for an event at that time, and 0.0 for censoring.
    stratum : ndarray of str, of shape (n_patients,), optional
        Each stratum has its own baseline hazard, so a risk set holds the patients of one.
    unit : str, optional
        Of `time`, where it is known.
    """

    time: np.ndarray
    event: np.ndarray
    stratum: np.ndarray | None = None
    unit: str | None = None

    @property
    def events(self) -> np.ndarray:
        return self.event

    @property
    def stratum_names(self) -> np.ndarray | None:
        return self.stratum

    @property
    def curvature(self) -> float:
        return max(float(self.event.mean()), 0.02)

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        risk = np.maximum(scores[:, 0].astype(float) - scores.max(), -300)
        hazard = np.exp(risk)
        risk_sets = self._risk_sets
        at_risk = risk_sets.at_risk(hazard)
        expected = hazard * (risk_sets.events / at_risk).cumsum(axis=1).ravel()[risk_sets.cell]
        loss = risk_sets.events.ravel() @ np.log(at_risk).ravel() - risk @ self.event
        return float(loss), (expected - self.event)[:, None]

    def strata(self) -> np.ndarray:
        return self.within_strata(self.event.astype(int))

    def stratum_rows(self) -> list[np.ndarray]:
        """The patients of each stratum. Without strata, all are in one."""
        return [np.arange(len(self.time))] if self.stratum is None else rows_of_each(self.stratum)

    def cumulative_hazard(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Breslow's estimate at `times` for a score of zero, given these patients' `scores`, whatever their strata."""
        risk_sets = _RiskSets.of(SurvivalTimes(self.time, self.event))
        steps = risk_sets.events / risk_sets.at_risk(np.exp(scores[:, 0].clip(-50, 50)))
        return np.r_[0, steps.cumsum()][np.searchsorted(np.unique(self.time), times, side="right")]

    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "poisson"}

    def boosting_targets(self, scores: np.ndarray, training: Self, training_scores: np.ndarray) -> dict[str, Any]:
        """Poisson regression on the events, with the cumulative hazard of the patient's stratum as the exposure."""
        exposure = training.cumulative_hazard(training_scores, self.time)
        if self.stratum is not None and training.stratum is not None:
            for name in np.intersect1d(self.stratum, training.stratum):
                ours, theirs = self.stratum == name, training.stratum == name
                exposure[ours] = training.take(theirs).cumulative_hazard(training_scores[theirs], self.time[ours])
        return {"label": self.event, "init_score": scores[:, 0] + np.log(exposure + 1e-4)}

    @cached_property
    def _risk_sets(self) -> "_RiskSets":
        return _RiskSets.of(self)


@dataclass(frozen=True)
class _RiskSets:
    """A grid with a row for each stratum, and in it a cell for each of its distinct times, in rising order.

    Short rows are padded at the start, so that somebody is at risk in every cell.
    """

    cell: np.ndarray  # (n_patients,), into the flattened grid
    events: np.ndarray  # (n_strata, n_times)

    @classmethod
    def of(cls, outcome: SurvivalTimes) -> "_RiskSets":
        strata = outcome.stratum_rows()
        places = [np.unique(outcome.time[rows], return_inverse=True)[1] for rows in strata]
        width = 1 + max(place.max() for place in places)
        cell = np.empty(len(outcome.time), int)
        for number, (rows, place) in enumerate(zip(strata, places), 1):
            cell[rows] = number * width - 1 - place.max() + place
        return cls(cell, np.bincount(cell, outcome.event).reshape(-1, width))

    def at_risk(self, hazard: np.ndarray) -> np.ndarray:
        """In each cell, the summed `hazard` of the stratum's patients who are still followed."""
        return np.bincount(self.cell, hazard).reshape(self.events.shape)[:, ::-1].cumsum(axis=1)[:, ::-1]
