"""How a fitted model reads patients. Validation and prediction differ only in who fills the lenses."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.storage.records import find, stored


@stored("linear-projection", fields="omics features weights on_components")
@dataclass(eq=False)
class LinearProjection:
    """A linear reading of one omics: the scaled values of `features` (None for all), times `weights`.

    While a model is trained, `on_components` weights act on the leading coordinates of the omics' frame.
    """

    omics: str
    features: np.ndarray | None = None
    weights: np.ndarray | None = None
    on_components: bool = False


def projections_of(model: object) -> list[LinearProjection]:
    return list(dict.fromkeys(find(model, LinearProjection)))


@dataclass
class ModelInputs:
    """What a model's lenses show of some patients. An absent omics reads as zeros."""

    size: int
    values: dict[LinearProjection, np.ndarray]
    present: dict[str, np.ndarray]
    covariates: dict[str, np.ndarray] = field(default_factory=dict)

    def only(self, omics: Collection[str]) -> "ModelInputs":
        """The same patients, as if they lacked every other omics."""
        values = {
            projection: v if projection.omics in omics else np.zeros_like(v) for projection, v in self.values.items()
        }
        present = {name: has & (name in omics) for name, has in self.present.items()}
        return replace(self, values=values, present=present)

    def take(self, rows: np.ndarray) -> "ModelInputs":
        values, present, covariates = (
            {key: column[rows] for key, column in part.items()} for part in (self.values, self.present, self.covariates)
        )
        return ModelInputs(len(rows), values, present, covariates)  # type: ignore[arg-type]

    def joined(self, projections: list[LinearProjection]) -> np.ndarray:
        return np.hstack([self.values[projection] for projection in projections])


@stored("attribution", fields="projection values direct")
@dataclass
class Attribution:
    """A lens' part in each output: patients × its columns × outputs.

    These are slopes, to be multiplied by the lens' values; or, if `direct`, SHAP values as they are.
    """

    projection: LinearProjection
    values: np.ndarray
    direct: bool = False
