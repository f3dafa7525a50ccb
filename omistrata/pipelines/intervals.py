"""Each score's draws as an interval, given how many patients that score rests on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from omistrata.models.boundaries import Interval, Support, bounded_interval, effective_count
from omistrata.models.metrics import Draws
from omistrata.models.outcomes import Classes, Outcome, Survival

UNBOUNDED = ("r2", "rmse", "mae")


@dataclass
class Intervals:
    """For the held-out patients of one task: their outcomes, and their groups of dependent samples."""

    truth: Outcome
    groups: np.ndarray

    def of(self, draws: Draws) -> dict[str, Interval]:
        return {name: bounded_interval(values, self._support(name)) for name, values in draws.items()}

    def difference(self, ours: Draws, theirs: Draws) -> dict[str, Interval]:
        """Paired: each draw of patients scores both. Two methods that agree on these may not on the next."""
        return {
            name: bounded_interval(ours[name] - values, Support(self._count(name), -1, 1))
            for name, values in theirs.items()
        }

    def of_classes(self, draws: Draws, calls: np.ndarray) -> dict[str, Any]:
        """Each class's own scores, from draws × classes, and the confusion matrix of `calls`."""
        assert isinstance(self.truth, Classes)
        per_class = {}
        for at, name in enumerate(self.truth.names):
            true = self.truth.labels == at
            size, others, called = (effective_count(self.groups[rows]) for rows in (true, ~true, calls == at))
            counts = {"precision": called, "f1": (size + called) / 2, "auc": min(size, others)}
            per_class[name] = {
                key: bounded_interval(part[:, at], Support(counts.get(key, size))) for key, part in draws.items()
            }
        confusion = np.zeros((self.truth.outputs, self.truth.outputs), int)
        np.add.at(confusion, (self.truth.labels, calls), 1)
        return {"per_class": per_class, "confusion": confusion.tolist()}

    def _support(self, name: str) -> Support | None:
        if name in UNBOUNDED:
            return None
        classes = self.truth.outputs
        bounds = {"brier": (0, 2), "log_loss": (0, np.log(classes)), "set_size": (1, classes)}
        return Support(self._count(name), *bounds.get(name, (0, 1)))

    def _count(self, name: str) -> float:
        """One over the most that one patient can move the score."""
        if name == "c_index":
            assert isinstance(self.truth, Survival)
            return effective_count(self.groups[self.truth.event > 0])
        if name in ("balanced_accuracy", "macro_f1"):
            return len(self._class_sizes) * min(self._class_sizes)
        if name == "auc":
            return max(len(self._class_sizes) - 1, 1) * min(self._class_sizes)
        return effective_count(self.groups)

    @cached_property
    def _class_sizes(self) -> list[float]:
        assert isinstance(self.truth, Classes)
        return [effective_count(self.groups[self.truth.labels == label]) for label in np.unique(self.truth.labels)]
