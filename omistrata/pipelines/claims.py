"""The decisions that a result's sentences rest on: the omics add, and the risk groups differ."""

from dataclasses import dataclass

import numpy as np

from omistrata.models.added_signal import LEVEL, added_signal_p
from omistrata.models.metrics import Draws
from omistrata.models.outcomes import Classes, Numbers, Outcome, Survival
from omistrata.pipelines.scoring import Predictions

RISK_ORDER = ("low", "medium", "high")
LEAST_PROBABILITY = 1e-6
ROUNDING = 5  # decimals of a logit or risk; smaller differences between two models are rounding error


@dataclass
class Adjustment:
    """What every test of one task allows for. Each array has a row for each sample of the cohort."""

    outcome: Outcome
    covariates: dict[str, np.ndarray]
    groups: np.ndarray

    def omics_add_p(self, method: list[Predictions], no_omics: list[Predictions]) -> float:
        """Whether what the omics change in each prediction goes with the outcome. The median of the repeats."""
        changes = [self._scores(ours) - self._scores(theirs) for ours, theirs in zip(method, no_omics)]
        return float(np.median([self._p(one, change.round(ROUNDING)) for one, change in zip(method, changes)]))

    def groups_differ_p(self, one: Predictions) -> float:
        """Whether the hazard rises from the low-risk group to the high, among patients with like covariates."""
        order = sum(at * (one.columns["risk_group"] == name) for at, name in enumerate(RISK_ORDER))
        return self._p(one, np.asarray(order, float)[:, None])

    def _p(self, one: Predictions, signal: np.ndarray) -> float:
        covariates = {name: column[one.rows] for name, column in self.covariates.items()}
        return added_signal_p(self.outcome.take(one.rows), signal, covariates, one.folds, self.groups[one.rows])

    def _scores(self, one: Predictions) -> np.ndarray:
        if isinstance(self.outcome, Classes):
            logits = np.log(np.maximum(one.probabilities(self.outcome.names), LEAST_PROBABILITY))
            return logits - logits.mean(axis=1, keepdims=True)
        if isinstance(self.outcome, Survival):
            return one.columns["risk"][:, None]
        assert isinstance(self.outcome, Numbers)
        return one.columns["predicted"][:, None] / (self.outcome.values[one.rows].std() or 1)


def omics_add(p: float, method: Draws, no_omics: Draws, primary: str) -> bool:
    """The omics carry signal that the covariates lack, and the held-out predictions are better for it."""
    better = method[primary][0] > no_omics[primary][0]
    if "log_loss" in no_omics:
        better = better or method["log_loss"][0] < no_omics["log_loss"][0]
    return bool(p < LEVEL and better)
