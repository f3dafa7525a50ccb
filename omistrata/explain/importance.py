"""Feature attributions, added up over folds."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from omistrata.explain.association import Association
from omistrata.explain.attribution import AttributionSummary


@dataclass
class ImportanceAccumulator:
    """One entry's attributions, added up over folds, and its tests. Each array is features × outputs, by omics."""

    outputs: list[str]
    exact: bool
    size: dict[str, np.ndarray] = field(default_factory=dict)
    trend: dict[str, np.ndarray] = field(default_factory=dict)
    associations: dict[str, Association] = field(default_factory=dict)
    patients: int = 0
    latents: list[pl.DataFrame] = field(default_factory=list)

    def add(self, summaries: dict[str, AttributionSummary], patients: int) -> None:
        self.patients += patients
        for name, summary in summaries.items():
            self.size[name] = self.size.get(name, 0) + summary.size
            self.trend[name] = self.trend.get(name, 0) + summary.trend
