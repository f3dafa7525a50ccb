"""What every head is given, and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from omistrata.models.outcome import Outcome


@dataclass
class HeadData:
    """The patients whom a head is fitted on.

    Attributes
    ----------
    x : ndarray of shape (n_patients, n_columns)
        Centred, and NaN where an omics is absent.
    outcome : Outcome
    offset : ndarray of shape (n_patients, n_outputs)
        The covariate model's scores.
    seed : int
    validation : HeadData or None
        Other patients, who say when to stop boosting.
    """

    x: np.ndarray
    outcome: Outcome
    offset: np.ndarray
    seed: int
    validation: "HeadData | None" = None

    @property
    def filled(self) -> np.ndarray:
        """`x` with 0, the mean, for an absent omics."""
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
        """The patients at `rows`."""
        return replace(self, x=self.x[rows], outcome=self.outcome.take(rows), offset=self.offset[rows])


class Head(ABC):
    """A fitted model of the outcome on encoded columns."""

    @abstractmethod
    def scores(self, x: np.ndarray) -> np.ndarray:
        """From the shape (n_patients, n_columns) to what the head adds to the offset, (n_patients, n_outputs)."""

    def shap(self, x: np.ndarray) -> np.ndarray | None:
        """SHAP values of shape (n_patients, n_columns, n_outputs); or None, and kernel SHAP is used."""
        return None


def evidence(proba: np.ndarray, prior: np.ndarray, floor: float) -> np.ndarray:
    """Probabilities as what they add to the logits of the classes that they were fitted on.

    Parameters
    ----------
    proba : ndarray of shape (n_patients, n_classes)
    prior : ndarray of shape (n_classes,)
        The logits of the training patients' classes.
    floor : float
        Added to each probability, so that 0 has a logarithm.

    Returns
    -------
    ndarray of shape (n_patients, n_classes)
        Centred over classes.
    """
    logits = np.log(proba + floor) - prior
    return logits - logits.mean(axis=1, keepdims=True)
