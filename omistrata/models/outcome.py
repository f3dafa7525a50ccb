"""What a learner needs to know of an outcome. Each task type in `omistrata.tasks` supplies its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np


@dataclass
class Outcome(ABC):
    """The outcomes of some patients, and the loss of a set of scores against them.

    Scores have the shape (n_patients, n_outputs). Every array field has one entry for each patient.
    """

    @property
    def outputs(self) -> int:
        """The number of scores that a patient gets."""
        return 1

    @property
    def events(self) -> np.ndarray | None:
        """For a censored outcome, 1 where the event was seen and 0 where not; otherwise None."""
        return None

    @property
    def stratum_names(self) -> np.ndarray | None:
        """Each patient's stratum, if the loss and the scores compare patients only within one; otherwise None."""
        return None

    @property
    def curvature(self) -> float:
        """The typical second derivative of one patient's loss, by which solvers scale their steps."""
        return 1.0

    @abstractmethod
    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood, summed over patients, and its gradient, which has the shape of `scores`."""

    @abstractmethod
    def strata(self) -> np.ndarray:
        """Small integers, of shape (n_patients,), that folds should hold in equal shares. A class is its own."""

    def within_strata(self, parts: np.ndarray) -> np.ndarray:
        """Split `parts` of the patients, such as folds, by `stratum_names`. The result numbers them from 0."""
        parts = np.unique(parts, return_inverse=True)[1]
        if self.stratum_names is None:
            return parts
        strata = np.unique(self.stratum_names, return_inverse=True)[1]
        return np.unique(strata * len(parts) + parts, return_inverse=True)[1]

    def prior(self) -> np.ndarray:
        """The scores, of shape (n_outputs,), of a patient about whom nothing is known."""
        return np.zeros(self.outputs)

    def take(self, rows: np.ndarray) -> Self:
        """The outcomes of the patients at `rows`."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: v[rows] for name, v in values.items() if isinstance(v, np.ndarray)})

    def standardised(self) -> Self:
        """The outcome on the scale on which learners fit it."""
        return self

    def robust(self) -> Self:
        """The outcome as the tests of single features take it, so that no outlier decides them."""
        return self

    def conformal_thresholds(self, scores: np.ndarray, coverage: float) -> np.ndarray:
        """From held-out `scores`, a threshold for each output that a share `coverage` of new patients meet."""
        return np.zeros(self.outputs)

    def boosting_objective(self) -> dict[str, Any]:
        """LightGBM's parameters for this loss."""
        raise NotImplementedError(f"{type(self).__name__} cannot be boosted")

    def boosting_targets(self, scores: np.ndarray, training: Self, training_scores: np.ndarray) -> dict[str, Any]:
        """The `label` and `init_score` of a LightGBM dataset of these patients, who start from `scores`.

        `training` and `training_scores` are those of the patients whom the trees are fitted on.
        """
        raise NotImplementedError(f"{type(self).__name__} cannot be boosted")


def rows_of_each(parts: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct value.

    Examples
    --------
    >>> rows_of_each(np.array(["b", "a", "b"]))
    [array([1]), array([0, 2])]
    """
    return [np.flatnonzero(parts == part) for part in np.unique(parts)]


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from logits, both of shape (n_patients, n_classes)."""
    columns = np.array(scores.T, float, order="C")  # several times quicker to reduce than short rows
    columns -= columns.max(axis=0)
    np.exp(columns, out=columns)
    columns /= columns.sum(axis=0)
    return columns.T
