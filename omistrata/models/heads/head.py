"""What every head is given, and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from omistrata.models.outcome import Outcome


@dataclass
class HeadData:
    x: np.ndarray  # NaN where an omics is absent
    outcome: Outcome
    offset: np.ndarray  # the base scores
    seed: int
    watched: "HeadData | None" = None  # patients who say when to stop boosting

    @property
    def filled(self) -> np.ndarray:
        return np.nan_to_num(self.x)

    @property
    def labels(self) -> np.ndarray:
        """Each patient's class, for the heads that only classify."""
        return self.outcome.strata()

    @property
    def counts(self) -> np.ndarray:
        """The patients of each class."""
        return np.bincount(self.labels, minlength=self.outcome.outputs)

    def take(self, rows: np.ndarray) -> "HeadData":
        return replace(self, x=self.x[rows], outcome=self.outcome.take(rows), offset=self.offset[rows])


class Head(ABC):
    @abstractmethod
    def scores(self, x: np.ndarray) -> np.ndarray:
        """Patients × outputs."""

    def shap(self, x: np.ndarray) -> np.ndarray | None:
        """Patients × columns × outputs; or None, and kernel SHAP is used."""
        return None


def evidence(proba: np.ndarray, prior: np.ndarray, floor: float) -> np.ndarray:
    """Probabilities as what they add to the logits of the classes that they were fitted on."""
    logits = np.log(proba + floor) - prior
    return logits - logits.mean(axis=1, keepdims=True)
