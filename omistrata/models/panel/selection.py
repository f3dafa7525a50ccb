"""Select and weigh features so as to reproduce a larger model, the teacher.

A teacher's predictions are far less noisy than the outcome, so a greedy search overfits them less.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.models.linear import Linear, fit_ridge, total_variance
from omistrata.models.outcome import Outcome
from omistrata.tune_spaces.panel import REDUNDANCY, REFIT_GROWTH, SELECTION_PENALTY, WEIGHT_PENALTY


@dataclass
class TeacherOutcome(Outcome):
    """An outcome's loss, tilted so that it is least at a teacher's scores.

    For classes that is the cross-entropy against the teacher's probabilities, and for a number the squared distance
    from its predictions. Any other loss gets its like.

    Attributes
    ----------
    outcome : Outcome
    tilt : ndarray of shape (n_patients, n_outputs)
        The gradient of the outcome's loss at the teacher's scores.
    """

    outcome: Outcome
    tilt: np.ndarray

    @property
    def outputs(self) -> int:
        return self.outcome.outputs

    @property
    def curvature(self) -> float:
        return self.outcome.curvature

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = self.outcome.loss(scores)
        return loss - float((self.tilt * scores).sum()), gradient - self.tilt

    def strata(self) -> np.ndarray:
        return self.outcome.strata()


@dataclass
class Teacher:
    """What a panel is to reproduce on its training patients.

    Attributes
    ----------
    outcome : TeacherOutcome
    offset : ndarray of shape (n_patients, n_outputs)
        The covariate model's scores.
    softening : float
        The factor by which what the teacher adds to those was scaled down.
    """

    outcome: TeacherOutcome
    offset: np.ndarray
    softening: float

    @classmethod
    def fit(
        cls, parts: list[tuple[np.ndarray, float]], outcome: Outcome, offset: np.ndarray, softening: float
    ) -> "Teacher":
        """The mean of some ridge models. Each of `parts` is one's columns, and its penalty per total variance."""
        added = [fit_ridge(x, outcome, share * total_variance(x), offset).scores(x) for x, share in parts]
        tilt = outcome.loss(offset + softening * np.mean(added, axis=0))[1]
        return cls(TeacherOutcome(outcome, tilt), offset, softening)

    def weights(self, x: np.ndarray) -> Linear:
        """The linear score on a panel's scaled values that comes closest to the teacher's."""
        linear = fit_ridge(x, self.outcome, WEIGHT_PENALTY, self.offset)
        return Linear(linear.weights / self.softening, linear.intercept / self.softening)

    def forward_selection(self, x: np.ndarray, count: int) -> np.ndarray:
        """Add, one at a time, the column with the best score test given those before it.

        The chosen columns are refitted now and then, which turns the search to the classes that they still confuse.
        In between, the tests are updated by least squares, through a Cholesky factor that grows by a row a step.

        Parameters
        ----------
        x : ndarray of shape (n_patients, n_columns)
        count : int

        Returns
        -------
        ndarray of int, of shape (at most count,)
            Columns in the order of their entry. Constant ones are left out, unless there are no others.
        """
        varies = np.ptp(x, axis=0) > 0
        available = varies if varies.any() else ~varies
        columns = np.ascontiguousarray((x - x.mean(axis=0)).T)
        variance = np.square(columns, dtype=float).mean(axis=1) + REDUNDANCY  # given the chosen columns
        order = np.empty(min(count, available.sum()), int)
        factor = np.zeros((len(order), len(columns)))
        next_refit = 0
        for step in range(len(order)):
            if step == next_refit:
                slopes = self._slopes(columns, order[:step])
                next_refit += max(2, int(REFIT_GROWTH * step))
            best = order[step] = np.where(available, np.square(slopes).sum(axis=1) / variance, -1).argmax()
            root = np.sqrt(variance[best])
            factor[step] = (columns @ columns[best] / len(x) - factor[:step, best] @ factor[:step]) / root
            slopes -= np.outer(factor[step], slopes[best] / root)
            variance -= factor[step] ** 2
            available[best] = False
        return order

    def _slopes(self, columns: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Of the loss along each column, after a fit on the chosen ones: (n_columns, n_outputs)."""
        scores = self.offset
        if len(chosen):
            x = columns[chosen].T
            scores = scores + fit_ridge(x, self.outcome, SELECTION_PENALTY, self.offset).scores(x)
        return (columns @ self.outcome.loss(scores)[1].astype(columns.dtype)).astype(float)
