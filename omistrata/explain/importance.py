"""Feature attributions, added up over folds."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from omistrata.explain.association import Association
from omistrata.explain.attribution import AttributionSummary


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
    """

    outputs: list[str]
    exact: bool
    size: dict[str, np.ndarray] = field(default_factory=dict)
    trend: dict[str, np.ndarray] = field(default_factory=dict)
    associations: dict[str, Association] = field(default_factory=dict)
    patients: int = 0
    latents: list[pl.DataFrame] = field(default_factory=list)

    def with_fold(
        self, outputs: list[str], summaries: dict[str, AttributionSummary], patients: int
    ) -> "ImportanceAccumulator":
        """The totals with one more fold, whose model has these `outputs` and explained this many `patients`."""
        size = {name: self.size.get(name, 0) + summary.size for name, summary in summaries.items()}
        trend = {name: self.trend.get(name, 0) + summary.trend for name, summary in summaries.items()}
        return replace(
            self, outputs=outputs, size=self.size | size, trend=self.trend | trend, patients=self.patients + patients
        )
