"""How scores become the columns that users read. Each task type in `omistrata.tasks` supplies its own rule."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

Columns = dict[str, Any]  # by name: an array with a value for each patient, or a list of lists


@dataclass
class RawPredictions:
    """What a predictor says of some patients.

    Attributes
    ----------
    scores : ndarray of shape (n_patients, n_outputs)
    groups : ndarray of str, of shape (n_patients,), or None
        Where the method forms its own groups.
    thresholds : ndarray of shape (n_patients, n_outputs), or None
        Where the method has conformal thresholds.
    strata : ndarray of str, of shape (n_patients,), or None
        Where the task has strata.
    """

    scores: np.ndarray
    groups: np.ndarray | None = None
    thresholds: np.ndarray | None = None
    strata: np.ndarray | None = None

    def pooled(self, n_draws: int) -> "RawPredictions":
        """From `n_draws` consecutive imputations of each patient, their mean scores and commonest group."""
        groups = thresholds = None
        if self.groups is not None:
            groups = np.array([Counter(draws).most_common(1)[0][0] for draws in by_patient(self.groups, n_draws)])
        if self.thresholds is not None:
            thresholds = self.thresholds[::n_draws]
        strata = None if self.strata is None else self.strata[::n_draws]
        return RawPredictions(by_patient(self.scores, n_draws).mean(axis=1), groups, thresholds, strata)


class Outputs(ABC):
    """A fitted rule from scores to output columns. It is saved with the model, so declare it with `stored`."""

    @property
    def names(self) -> list[str]:
        """What each score stands for, in the tables of biomarkers."""
        return ["value"]

    @property
    def score_unit(self) -> float:
        """What a score of 1 is, in the units in which a patient's reasons are given."""
        return 1.0

    @property
    def stratified_by(self) -> list[str]:
        """The clinical columns that give a patient's stratum, if the columns depend on one."""
        return []

    def has_stratum(self, names: np.ndarray) -> np.ndarray:
        """Whether each of these strata has a rule of its own."""
        return np.zeros(len(names), bool)

    @abstractmethod
    def columns(self, raw: RawPredictions) -> Columns:
        """The columns of the `predictions` table."""

    def pooled_columns(self, raw: RawPredictions, n_draws: int, coverage: float) -> Columns:
        """One prediction for each patient, from `n_draws` consecutive imputations of them (Rubin, 1987).

        `coverage` is that of any prediction sets or intervals, which take in the doubt of the imputation.
        """
        return self.columns(raw.pooled(n_draws))

    def called(self, scores: np.ndarray) -> np.ndarray:
        """The index of the score that decides each patient's prediction."""
        return scores.argmax(axis=1)


def take_rows(columns: Columns, rows: np.ndarray) -> Columns:
    """The columns of the patients at `rows`."""
    return {
        name: [column[row] for row in rows] if isinstance(column, list) else column[rows]
        for name, column in columns.items()
    }


def by_patient(values: np.ndarray, n_draws: int) -> np.ndarray:
    """From the shape (n_patients × n_draws, ...) to (n_patients, n_draws, ...)."""
    return values.reshape(-1, n_draws, *values.shape[1:])
