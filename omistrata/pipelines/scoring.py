"""Scores and their bootstrap draws, from held-out predictions. All methods of a task share one bootstrap."""

from dataclasses import dataclass

import numpy as np

from omistrata.models import metrics
from omistrata.models.metrics import Draws
from omistrata.models.outcomes import Classes, Numbers, Outcome, Survival
from omistrata.pipelines.held_out import Columns

PRIMARY = {"classification": "accuracy", "regression": "r2", "survival": "c_index", "clustering": "stability"}
UNEVEN = 2  # the largest class over the smallest


def primary_score(outcome: Outcome) -> str:
    """The score that a task leads with. Where classes are uneven, accuracy rewards ignoring the small ones."""
    if isinstance(outcome, Classes):
        counts = outcome.counts[outcome.counts > 0]
        if counts.max() >= UNEVEN * counts.min():
            return "balanced_accuracy"
    return PRIMARY[outcome.type]


@dataclass
class Predictions:
    """One repeat: each held-out patient once."""

    rows: np.ndarray
    folds: np.ndarray
    columns: Columns

    @classmethod
    def join(cls, parts: list[tuple[np.ndarray, int | str, Columns]]) -> "Predictions":
        rows, folds = np.concatenate([part[0] for part in parts]), [np.full(len(part[0]), part[1]) for part in parts]
        order = np.argsort(rows)
        columns: Columns = {}
        for name, first in parts[0][2].items():
            if isinstance(first, list):
                listed = [value for part in parts for value in part[2][name]]
                columns[name] = [listed[at] for at in order]
            else:
                columns[name] = np.concatenate([part[2][name] for part in parts])[order]
        return cls(rows[order], np.concatenate(folds)[order], columns)

    def probabilities(self, names: list[str]) -> np.ndarray:
        """Patients × classes. A class that the model never saw has none."""
        return np.array([self.columns.get(f"p_{name}", np.zeros(len(self.rows))) for name in names]).T

    def calls(self, names: list[str]) -> np.ndarray:
        """The number of each patient's `predicted` class."""
        called, inverse = np.unique(self.columns["predicted"], return_inverse=True)
        return np.array([names.index(name) for name in called.tolist()])[inverse]


@dataclass
class Scorer:
    outcome: Outcome
    weights: np.ndarray

    def headline(self, repeats: list[Predictions]) -> Draws:
        """The scores that a task may lead with; for classes also the log loss, which detects smaller differences."""
        return _averaged([self._headline(one) for one in repeats])

    def everything(self, repeats: list[Predictions]) -> tuple[Draws, Draws]:
        """Every score's draws; and for classes their own scores, as draws × classes."""
        overall, classes = zip(*map(self._everything, repeats))
        return _averaged(list(overall)), _averaged(list(classes))

    def _headline(self, one: Predictions) -> Draws:
        weights, truth = self.weights[:, one.rows], self.outcome.take(one.rows)
        if isinstance(truth, Classes):
            calls = one.calls(truth.names)
            return {
                "accuracy": metrics.mean(weights, calls == truth.labels),
                "balanced_accuracy": metrics.balanced_accuracy(weights, truth.labels, calls),
                "log_loss": metrics.log_loss(weights, truth.labels, one.probabilities(truth.names)),
            }
        if isinstance(truth, Survival):
            return {"c_index": metrics.concordance(weights, truth, one.columns["risk"], one.folds)}
        assert isinstance(truth, Numbers)
        return {"r2": metrics.regression(weights, truth, one.columns["predicted"])["r2"]}

    def _everything(self, one: Predictions) -> tuple[Draws, Draws]:
        weights, truth, columns = self.weights[:, one.rows], self.outcome.take(one.rows), one.columns
        if isinstance(truth, Classes):
            given = weights, truth.labels, one.probabilities(truth.names), one.calls(truth.names)
            classes = metrics.by_class(*given)
            draws = metrics.classification(*given, classes)
            if sets := columns.get("prediction_set"):
                inside = np.array([truth.names[label] in names for label, names in zip(truth.labels, sets)])
                draws |= {
                    "coverage": metrics.mean(weights, inside),
                    "set_size": metrics.mean(weights, np.array(list(map(len, sets)))),
                }
                member = np.eye(truth.outputs)[truth.labels]
                classes["coverage"] = metrics.ratio(weights @ (member * inside[:, None]), weights @ member)
            return draws, classes
        if isinstance(truth, Survival):
            times = {
                name.removeprefix("survival_"): alive for name, alive in columns.items() if name.startswith("survival_")
            }
            errors = {
                f"brier_{at}": metrics.survival_brier(weights, truth, alive, float(at)) for at, alive in times.items()
            }
            return self._headline(one) | errors, {}
        assert isinstance(truth, Numbers)
        draws = metrics.regression(weights, truth, columns["predicted"])
        if "lower" in columns:
            draws["coverage"] = metrics.mean(
                weights, (columns["lower"] <= truth.values) & (truth.values <= columns["upper"])
            )
        return draws, {}


def _averaged(parts: list[Draws]) -> Draws:
    return {name: metrics.mean_of_known(np.stack([part[name] for part in parts], -1)) for name in parts[0]}
