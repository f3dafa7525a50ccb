"""How a fitted model reads patients. Validation and prediction differ only in who fills the lenses."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.models.records import find, stored


@stored("linear-projection", fields="omics features weights in_frame")
@dataclass(eq=False)
class Lens:
    """A linear reading of one omics: the scaled values of `features` (None for all), times `weights`.

    While a model is trained, `in_frame` weights act on the leading coordinates of the omics' frame.
    """

    omics: str
    features: np.ndarray | None = None
    weights: np.ndarray | None = None
    in_frame: bool = False


def lenses_of(model: object) -> list[Lens]:
    return list(dict.fromkeys(find(model, Lens)))


@dataclass
class Inputs:
    """What a model's lenses show of some patients. An absent omics reads as zeros."""

    size: int
    values: dict[Lens, np.ndarray]
    present: dict[str, np.ndarray]
    covariates: dict[str, np.ndarray] = field(default_factory=dict)

    def only(self, omics: Collection[str]) -> "Inputs":
        """The same patients, as if they lacked every other omics."""
        values = {lens: v if lens.omics in omics else np.zeros_like(v) for lens, v in self.values.items()}
        present = {name: has & (name in omics) for name, has in self.present.items()}
        return replace(self, values=values, present=present)

    def take(self, rows: np.ndarray) -> "Inputs":
        values, present, covariates = (
            {key: column[rows] for key, column in part.items()} for part in (self.values, self.present, self.covariates)
        )
        return Inputs(len(rows), values, present, covariates)  # type: ignore[arg-type]

    def joined(self, lenses: list[Lens]) -> np.ndarray:
        return np.hstack([self.values[lens] for lens in lenses])


@stored("attribution", fields="lens values direct")
@dataclass
class Credit:
    """A lens' part in each output: patients × its columns × outputs.

    These are slopes, to be multiplied by the lens' values; or, if `direct`, SHAP values as they are.
    """

    lens: Lens
    values: np.ndarray
    direct: bool = False
