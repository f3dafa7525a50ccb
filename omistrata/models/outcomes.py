"""What a task predicts, and the loss of a set of scores (patients × outputs) against it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np


@dataclass
class Outcome(ABC):
    type: ClassVar[str]

    @property
    def outputs(self) -> int:
        return 1

    @property
    @abstractmethod
    def curvature(self) -> float:
        """The typical second derivative of one patient's loss."""

    @abstractmethod
    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood, summed over patients, and its gradient."""

    @abstractmethod
    def strata(self) -> np.ndarray:
        """Small integers that folds should hold in equal shares."""

    def prior(self) -> np.ndarray:
        """The scores of a patient about whom nothing is known."""
        return np.zeros(self.outputs)

    def take(self, rows: np.ndarray) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: v[rows] for name, v in values.items() if isinstance(v, np.ndarray)})


@dataclass
class Classes(Outcome):
    """Scores are logits."""

    type = "classification"
    labels: np.ndarray
    names: list[str]

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def curvature(self) -> float:
        return 0.3 / self.outputs

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=self.outputs)

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        gradient, own = softmax(scores), (np.arange(len(scores)), self.labels)
        loss = -np.log(gradient[own] + 1e-300).sum()
        gradient[own] -= 1
        return float(loss), gradient

    def strata(self) -> np.ndarray:
        return self.labels

    def prior(self) -> np.ndarray:
        logits = np.log(self.counts + 0.1)
        return logits - logits.mean()


@dataclass
class Numbers(Outcome):
    """Scores are in the units of the values, which learners get standardised."""

    type = "regression"
    values: np.ndarray

    @property
    def curvature(self) -> float:
        return 1.0

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = scores - self.values[:, None]
        return float((gradient**2).sum() / 2), gradient

    def strata(self) -> np.ndarray:
        return np.searchsorted(np.quantile(self.values, [0.25, 0.5, 0.75]), self.values)


@dataclass
class Survival(Outcome):
    """Scores are log hazard ratios. The loss is Cox's partial likelihood, with Breslow's ties."""

    type = "survival"
    time: np.ndarray
    event: np.ndarray

    @property
    def curvature(self) -> float:
        return max(float(self.event.mean()), 0.02)

    @cached_property
    def _ranks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        times, rank = np.unique(self.time, return_inverse=True)
        return times, rank, np.bincount(rank, self.event)

    def _at_risk(self, hazard: np.ndarray) -> np.ndarray:
        return np.bincount(self._ranks[1], hazard)[::-1].cumsum()[::-1]

    def cumulative_hazard(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Breslow's estimate, for a patient whose score is zero."""
        steps, _, events = self._ranks
        total = np.r_[0, (events / self._at_risk(np.exp(scores[:, 0].clip(-50, 50)))).cumsum()]
        return total[np.searchsorted(steps, times, side="right")]

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        _, rank, events = self._ranks
        risk = np.maximum(scores[:, 0].astype(float) - scores.max(), -300)
        at_risk = self._at_risk(hazard := np.exp(risk))
        expected = hazard * (events / at_risk).cumsum()[rank]
        return float(events @ np.log(at_risk) - risk @ self.event), (expected - self.event)[:, None]

    def strata(self) -> np.ndarray:
        return self.event.astype(int)


@dataclass
class Unlabelled(Outcome):
    """A clustering task has no outcome, only patients."""

    type = "clustering"
    patients: np.ndarray

    @property
    def curvature(self) -> float:
        return 1.0

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        return 0.0, np.zeros_like(scores)

    def strata(self) -> np.ndarray:
        return np.zeros(len(self.patients), int)


def softmax(scores: np.ndarray) -> np.ndarray:
    columns = np.array(scores.T, float, order="C")  # several times quicker to reduce than short rows
    columns -= columns.max(axis=0)
    np.exp(columns, out=columns)
    columns /= columns.sum(axis=0)
    return columns.T
