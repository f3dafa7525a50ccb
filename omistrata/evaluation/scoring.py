"""Scores, intervals and tests of held-out predictions. All methods of a task share one bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from omistrata.evaluation.added_signal import added_signal_p
from omistrata.evaluation.boundaries import Interval, Support, bounded_interval, effective_count
from omistrata.evaluation.metrics import Draws, mean_of_known
from omistrata.evaluation.predictions import Folds, Predictions, repeats
from omistrata.models.outcome import Outcome

if TYPE_CHECKING:
    from omistrata.tasks.task_type import TaskType

ROUNDING = 5  # decimals of a logit or risk; smaller differences between two models are rounding error


@dataclass
class Scorer:
    """Scores predictions of one task. Arrays have an entry for each sample of the cohort.

    Attributes
    ----------
    task_type : TaskType
    outcome : Outcome
    primary : str
        The name of the score that the task leads with.
    covariates : dict of str to ndarray
    groups : ndarray of int
        Samples with one value are not independent.
    weights : ndarray of shape (1 + n_draws, n_samples)
        All ones, and then how often each bootstrap draw holds each sample.
    references : dict of str to Folds
        The predictions of the plain models, by label.
    reference_levels : dict of str to str
        For some covariates, the level that the others' effects are given against.
    """

    task_type: "TaskType"
    outcome: Outcome
    primary: str
    covariates: dict[str, np.ndarray]
    groups: np.ndarray
    weights: np.ndarray
    references: dict[str, Folds] = field(default_factory=dict)
    reference_levels: dict[str, str] = field(default_factory=dict)

    @cached_property
    def reference_draws(self) -> dict[str, Draws]:
        """The `headline` of each reference."""
        return {label: self.headline(repeats(folds)) for label, folds in self.references.items()}

    def headline(self, repeated: list[Predictions]) -> Draws:
        """The draws of the scores by which methods are compared, averaged over the repeats."""
        return self._averaged(self.task_type.headline_scores, repeated)

    def everything(self, repeated: list[Predictions]) -> Draws:
        """The draws of every score, averaged over the repeats."""
        return self._averaged(self.task_type.all_scores, repeated)

    def intervals(self, draws: Draws, rows: np.ndarray) -> dict[str, Interval]:
        """Each overall score of the patients at `rows`, with its 95% interval."""
        overall = {name: values for name, values in draws.items() if values.ndim == 1}
        return {name: bounded_interval(values, self._support(name, rows)) for name, values in overall.items()}

    def difference(self, ours: Draws, theirs: Draws, rows: np.ndarray) -> dict[str, Interval]:
        """The paired difference in each of `theirs`, with its interval: every bootstrap draw scores both methods.

        Two methods that agree on these patients may not on the next, so the interval never shrinks to a point.
        """
        differences = {}
        for name, values in theirs.items():
            support = self._support(name, rows)
            count = support.count if support else effective_count(self.groups[rows])
            differences[name] = bounded_interval(ours[name] - values, Support(count, -1, 1))
        return differences

    def omics_add_p(self, repeated: list[Predictions]) -> float:
        """Whether what the omics change in each prediction goes with the outcome. The median of the repeats."""
        p_values = []
        for ours, theirs in zip(repeated, repeats(self.references["no omics"])):
            truth = self.outcome.take(ours.rows)
            change = self.task_type.signal(truth, ours) - self.task_type.signal(truth, theirs)
            p_values.append(self.signal_p(ours, change.round(ROUNDING)))
        return float(np.median(p_values))

    def signal_p(self, predictions: Predictions, signal: np.ndarray) -> float:
        """The p-value that a `signal` of shape (n_held_out, n_outputs) tells more than the covariates do."""
        rows = predictions.rows
        covariates = {name: column[rows] for name, column in self.covariates.items()}
        truth = self.outcome.take(rows)
        return added_signal_p(truth, self.task_type.residuals, signal, covariates, predictions.folds, self.groups[rows])

    def _support(self, name: str, rows: np.ndarray) -> Support | None:
        return self.task_type.support(name, self.outcome.take(rows), self.groups[rows])

    def _averaged(self, score: Callable[..., Draws], repeated: list[Predictions]) -> Draws:
        parts = [
            score(self.weights[:, predictions.rows], self.outcome.take(predictions.rows), predictions)
            for predictions in repeated
        ]
        return {name: mean_of_known(np.stack([part[name] for part in parts], -1)) for name in parts[0]}
