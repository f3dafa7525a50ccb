"""Feature attributions, added up over folds."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from omistrata.explain.association import Association


@dataclass(frozen=True)
class ImportanceAccumulator:
    """One method's attributions, added up over folds, and the tests of its features. Each dict is by omics.

    Attributes
    ----------
    outputs : list of str
        The names of the explained outputs.
    exact : bool
        Whether the SHAP values are exact.
    size, trend : dict of str to ndarray of shape (n_features, n_outputs)
        The sums of those of each `AttributionSummary`.
    associations : dict of str to Association
    patients : int
        How many were explained.
    latents : list of polars.DataFrame
        The `latent_table` of each autoencoder.
    reasons : list of polars.DataFrame
        For each fold of the first repeat, the largest SHAP values of each explained `patient`'s call.
    """

    outputs: list[str]
    exact: bool
    size: dict[str, np.ndarray] = field(default_factory=dict)
    trend: dict[str, np.ndarray] = field(default_factory=dict)
    associations: dict[str, Association] = field(default_factory=dict)
    patients: int = 0
    latents: list[pl.DataFrame] = field(default_factory=list)
    reasons: list[pl.DataFrame] = field(default_factory=list)

    def __add__(self, later: "ImportanceAccumulator") -> "ImportanceAccumulator":
        """The totals of both. The outputs are named as in the last fit that explained any patient."""
        return replace(
            self,
            outputs=later.outputs if later.patients else self.outputs,
            size=self.size | {name: self.size.get(name, 0) + size for name, size in later.size.items()},
            trend=self.trend | {name: self.trend.get(name, 0) + trend for name, trend in later.trend.items()},
            associations=self.associations | later.associations,
            patients=self.patients + later.patients,
            latents=[*self.latents, *later.latents],
            reasons=[*self.reasons, *later.reasons],
        )
