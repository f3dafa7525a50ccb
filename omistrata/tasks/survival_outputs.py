"""From a patient's risk and stratum to their risk group and their probabilities of survival."""

from dataclasses import dataclass, field

import numpy as np

from omistrata.models.clustering.hierarchical import GROUP_NAMES
from omistrata.models.outputs import Columns, Outputs, RawPredictions, by_patient
from omistrata.storage.records import stored
from omistrata.tasks.survival_outcome import SurvivalTimes
from omistrata.tasks.task_type import TaskParams

CURVE = "survival_"  # the prefix of the columns of survival probabilities
FEWEST_IN_STRATUM = 5  # training patients, for cut points and a baseline hazard of its own


@stored("stratum-baseline", fields="cut_points hazard")
@dataclass
class StratumBaseline:
    """One stratum's own `cut_points` and `hazard`, as in `RiskOutputs`."""

    cut_points: list[float]
    hazard: list[float]

    @classmethod
    def fit(cls, risks: np.ndarray, outcome: SurvivalTimes, params: TaskParams) -> "StratumBaseline":
        """From `risks` of shape (n_patients, 1)."""
        n_groups = params.groups or 2
        cut_points = np.quantile(risks, np.arange(1, n_groups) / n_groups)
        return cls(cut_points.tolist(), outcome.cumulative_hazard(risks, np.array(params.times)).tolist())


@stored("risk-outputs", fields="cut_points times hazard event_times strata baselines")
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
    strata : list of str
        The clinical columns that make the strata.
    baselines : dict of str to StratumBaseline
        By the stratum's name, in lower case. Any other patient gets `cut_points` and `hazard`, which are those of
        all training patients together.
    """

    cut_points: list[float]
    times: list[float]
    hazard: list[float]
    event_times: list[float]
    strata: list[str] = field(default_factory=list)
    baselines: dict[str, StratumBaseline] = field(default_factory=dict)

    @classmethod
    def fit(cls, risks: np.ndarray, outcome: SurvivalTimes, params: TaskParams) -> "RiskOutputs":
        """From the training patients' inner held-out `risks`, of shape (n_patients, 1), which look like new ones."""
        overall = StratumBaseline.fit(risks, outcome, params)
        baselines = {
            str(outcome.stratum[rows[0]]).lower(): StratumBaseline.fit(risks[rows], outcome.take(rows), params)
            for rows in outcome.stratum_rows()
            if outcome.stratum is not None and len(rows) >= FEWEST_IN_STRATUM
        }
        percentiles = np.quantile(outcome.time[outcome.event > 0], [0.1, 0.5, 0.9])
        return cls(
            cut_points=overall.cut_points,
            times=list(params.times),
            hazard=overall.hazard,
            event_times=[*percentiles.tolist(), float(outcome.time.max())],
            strata=list(params.strata),
            baselines=baselines,
        )

    @property
    def names(self) -> list[str]:
        return ["risk"]

    @property
    def stratified_by(self) -> list[str]:
        return self.strata

    def has_stratum(self, names: np.ndarray) -> np.ndarray:
        return np.isin(np.strings.lower(names), list(self.baselines))

    def columns(self, raw: RawPredictions) -> Columns:
        """With strata, even a method that clusters is cut by risk, as its clusters may just be the strata."""
        risk = raw.scores[:, 0].astype(float)
        groups = raw.groups
        if groups is None or self.strata:
            cut_points = np.array([baseline.cut_points for baseline in self._baselines_of(raw)])
            groups = np.array(GROUP_NAMES[len(self.cut_points) + 1])[(risk[:, None] > cut_points).sum(axis=1)]
        return {"risk": risk, "risk_group": groups} | self._curve(raw)

    def pooled_columns(self, raw: RawPredictions, n_draws: int, coverage: float) -> Columns:
        """Survival probabilities are means over the imputations."""
        pooled = {name: by_patient(alive, n_draws).mean(axis=1) for name, alive in self._curve(raw).items()}
        return self.columns(raw.pooled(n_draws)) | pooled

    def _baselines_of(self, raw: RawPredictions) -> list[StratumBaseline]:
        """One for each patient, or one for all."""
        overall = StratumBaseline(self.cut_points, self.hazard)
        if raw.strata is None:
            return [overall]
        return [self.baselines.get(name.lower(), overall) for name in raw.strata.tolist()]

    def _curve(self, raw: RawPredictions) -> Columns:
        ratio = np.exp(raw.scores[:, 0].astype(float).clip(-50, 50))
        hazards = np.array([baseline.hazard for baseline in self._baselines_of(raw)]).T
        return {f"{CURVE}{time:.10g}": np.exp(-hazard * ratio) for time, hazard in zip(self.times, hazards)}


def curve_columns(columns: Columns) -> dict[str, np.ndarray]:
    """The probabilities of survival among some output columns, by their time as the column's name spells it."""
    return {name.removeprefix(CURVE): alive for name, alive in columns.items() if name.startswith(CURVE)}
