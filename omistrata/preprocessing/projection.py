"""How a fitted model reads patients. Validation and prediction differ only in where the values come from."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.storage.records import find, stored


@stored("linear-projection", fields="omics features weights on_components")
@dataclass(eq=False)
class LinearProjection:
    """A linear function of one omics: the scaled values of some features, times weights.

    Attributes
    ----------
    omics : str
    features : ndarray of int, optional
        Positions in the omics, in rising order. None for all.
    weights : ndarray of shape (n_features, n_columns), optional
        None for the features' values as they are.
    on_components : bool
        While a model is trained, whether the weights act on the omics' leading principal components instead.
    """

    omics: str
    features: np.ndarray | None = None
    weights: np.ndarray | None = None
    on_components: bool = False

    @property
    def n_columns(self) -> int:
        """How many values it gives for a patient."""
        if self.weights is not None:
            return self.weights.shape[1]
        assert self.features is not None
        return len(self.features)

    def of(self, z: np.ndarray) -> np.ndarray:
        """Its values, from the scaled values of all features, of shape (n_patients, n_features)."""
        selected = z if self.features is None else z[:, self.features]
        return selected if self.weights is None else selected @ self.weights


def projections_of(model: object) -> list[LinearProjection]:
    """The distinct projections anywhere inside a stored record, or a list or dict of them."""
    return list(dict.fromkeys(find(model, LinearProjection)))


@dataclass
class ModelInputs:
    """All that a model reads of some patients.

    Attributes
    ----------
    size : int
        The number of patients.
    values : dict of LinearProjection to ndarray of shape (size, n_columns)
        Zeros for a patient who lacks the projection's omics.
    present : dict of str to ndarray of bool, of shape (size,)
        Who has each omics.
    covariates : dict of str to ndarray of shape (size,)
    strata : ndarray of str, of shape (size,), optional
        Each patient's stratum, or "". It bears on the output columns, and never on the scores.
    """

    size: int
    values: dict[LinearProjection, np.ndarray]
    present: dict[str, np.ndarray]
    covariates: dict[str, np.ndarray] = field(default_factory=dict)
    strata: np.ndarray | None = None

    @property
    def has_omics(self) -> np.ndarray:
        """Which patients have any of the omics, and so get a call."""
        return np.any(list(self.present.values()), axis=0)

    def only(self, omics: Collection[str]) -> "ModelInputs":
        """The same patients, as if they lacked every other omics."""
        absent = [projection for projection in self.values if projection.omics not in omics]
        zeros = {projection: np.zeros_like(self.values[projection]) for projection in absent}
        present = {name: has & (name in omics) for name, has in self.present.items()}
        return replace(self, values=self.values | zeros, present=present)

    def take(self, rows: np.ndarray) -> "ModelInputs":
        """A copy of some patients' inputs, by position."""
        return ModelInputs(
            size=len(rows),
            values={projection: values[rows] for projection, values in self.values.items()},
            present={name: has[rows] for name, has in self.present.items()},
            covariates={name: values[rows] for name, values in self.covariates.items()},
            strata=None if self.strata is None else self.strata[rows],
        )

    def joined(self, projections: list[LinearProjection]) -> np.ndarray:
        """The values of these projections side by side, of shape (size, their columns)."""
        return np.hstack([self.values[projection] for projection in projections])


@stored("attribution", fields="projection values direct")
@dataclass
class Attribution:
    """A projection's part in each of a model's outputs.

    Attributes
    ----------
    projection : LinearProjection
    values : ndarray of shape (n_patients, n_columns, n_outputs)
        Slopes, to be multiplied by the projection's values.
    direct : bool
        Whether `values` are SHAP values as they are.
    """

    projection: LinearProjection
    values: np.ndarray
    direct: bool = False
