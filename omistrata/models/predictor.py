"""A fitted method, which gives scores, and the model that turns them into the columns that users read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from omistrata.models.outputs import Columns, Outputs, RawPredictions
from omistrata.preprocessing.projection import Attribution, ModelInputs
from omistrata.storage.records import stored


class Predictor(ABC):
    """A fitted method. Only `scores` is required."""

    exact: ClassVar[bool] = True  # whether `explain` gives SHAP values, or approximates them

    @abstractmethod
    def scores(self, inputs: ModelInputs) -> np.ndarray:
        """Of shape (n_patients, n_outputs), in the terms of the outcome's loss."""

    def explain(self, inputs: ModelInputs) -> list[Attribution]:
        """Each projection's part in the scores."""
        return []

    def embed(self, inputs: ModelInputs) -> dict[str, np.ndarray]:
        """Named sets of latent values, each of shape (n_patients, n_latents)."""
        return {}

    def groups(self, inputs: ModelInputs) -> np.ndarray | None:
        """The name of each patient's group, if the method forms its own."""
        return None

    @property
    def group_names(self) -> list[str]:
        """The names that `groups` can give."""
        return []

    def thresholds(self, inputs: ModelInputs) -> np.ndarray | None:
        """Conformal thresholds of shape (n_patients, n_outputs), if the method has any."""
        return None

    def members(self, inputs: ModelInputs) -> dict[str, np.ndarray]:
        """The scores of an ensemble's base models."""
        return {}


@stored("fit", fields="predictor held_out tables")
@dataclass
class MethodFit:
    """What fitting a method gives.

    Attributes
    ----------
    predictor : Predictor
    held_out : ndarray of shape (n_patients, n_outputs)
        Scores of the training patients, each from an inner fold that did not see them.
    tables : dict of str to list of dict
        Rows for the run's tables, by table.
    """

    predictor: Predictor
    held_out: np.ndarray
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


@stored("model", fields="predictor outputs")
@dataclass
class Model:
    """A predictor, and the task's rule for turning its scores into output columns."""

    predictor: Predictor
    outputs: Outputs

    def columns(self, inputs: ModelInputs) -> Columns:
        """The output columns, with a value for each patient."""
        return self.outputs.columns(self._raw(inputs))

    def pooled_columns(self, imputed: ModelInputs, n_draws: int, coverage: float) -> Columns:
        """As `columns`, from `n_draws` consecutive imputations of each patient."""
        return self.outputs.pooled_columns(self._raw(imputed), n_draws, coverage)

    def member_columns(self, inputs: ModelInputs) -> dict[str, Columns]:
        """The output columns of each of an ensemble's base models."""
        members = self.predictor.members(inputs)
        raw = {name: RawPredictions(scores, strata=inputs.strata) for name, scores in members.items()}
        return {name: self.outputs.columns(predictions) for name, predictions in raw.items()}

    def _raw(self, inputs: ModelInputs) -> RawPredictions:
        predictor = self.predictor
        return RawPredictions(
            predictor.scores(inputs), predictor.groups(inputs), predictor.thresholds(inputs), inputs.strata
        )
