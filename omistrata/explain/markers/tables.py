"""The tables of a grouping's markers: every feature's test, their gene sets, and the values of the heatmap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from omistrata.explain.biomarkers import GeneSets, enriched_sets, with_fdr
from omistrata.explain.marker_ranking import FDR
from omistrata.explain.markers.aggregator import OmicsMarkers
from omistrata.explain.markers.groups import Grouping
from omistrata.lazy import lazy_import
from omistrata.preprocessing.normalisation import Normalisation

stats = lazy_import("scipy.stats")

DIRECTIONS = {"up": 1, "down": -1}
LISTED_UP_TO = 0.05  # the p-value of a gene set


@dataclass
class MarkerTables:
    """One grouping's markers. The dicts are by omics.

    Attributes
    ----------
    grouping : Grouping
    found : dict of str to OmicsMarkers
    features : dict of str to list of str
    normalisations : dict of str to Normalisation
    """

    grouping: Grouping
    found: dict[str, OmicsMarkers]
    features: dict[str, list[str]]
    normalisations: dict[str, Normalisation]

    @cached_property
    def fdr(self) -> dict[str, np.ndarray]:
        """Benjamini and Hochberg's, over all groups, omics and features. Empty for a grouping that was not tested."""
        p = {name: found.statistics["p"] for name, found in self.found.items() if found.statistics}
        if not p:
            return {}
        adjusted = stats.false_discovery_control(np.concatenate([part.ravel() for part in p.values()]))
        parts = np.split(adjusted, np.cumsum([part.size for part in p.values()])[:-1])
        return {name: part.reshape(p[name].shape) for name, part in zip(p, parts)}

    def markers(self) -> pl.DataFrame:
        """A row for each group and feature: by group, then by omics, and then the best first."""
        ids = {name: pl.DataFrame({"omics": name, "feature": self.features[name]}) for name in self.fdr}
        parts = [self._of_group(label, name, ids[name]) for label in range(len(self.grouping.names)) for name in ids]
        return pl.concat(parts, rechunk=False) if parts else pl.DataFrame()

    def enrichment(self, gene_sets: GeneSets) -> pl.DataFrame:
        """The gene sets among each group's best markers, up and down apart. The FDR is over all of those tests."""
        parts = []
        for (name, file), links in gene_sets.links.items():
            if name not in self.fdr or not links.sets:
                continue
            for label, group in enumerate(self.grouping.names):
                place = np.argsort(self._order(label, name))
                passes = self.fdr[name][label] < FDR
                for direction, sign in DIRECTIONS.items():
                    eligible = passes & (sign * self.found[name].statistics["effect_size"][label] > 0)
                    if len(chosen := links.best_genes(place, eligible)):
                        tested = enriched_sets(name, file, links, chosen, self.found[name].abundance)
                        origin = pl.lit(group).alias("group"), pl.lit(direction).alias("direction")
                        parts.append(tested.select(*origin, pl.all()))
        return with_fdr(pl.concat(parts)).filter(pl.col("p") < LISTED_UP_TO) if parts else pl.DataFrame()

    def heatmap(self) -> pl.DataFrame:
        """The leading markers, with a list of their values in the order of `Grouping.shown`."""
        parts = []
        for name, found in self.found.items():
            leading = found.leading
            fdr = self.fdr[name][leading.groups, leading.features] if self.fdr else np.full(len(leading.t), np.nan)
            columns = {
                "omics": pl.Series([name] * len(fdr), dtype=pl.String),
                "feature": pl.Series([self.features[name][index] for index in leading.features], dtype=pl.String),
                "group": pl.Series(self.grouping.names)[leading.groups],
                "fdr": pl.Series(fdr, nan_to_null=True),
                "values": pl.Series(leading.values.tolist(), dtype=pl.List(pl.Float32)),
            }
            parts.append(pl.DataFrame(columns))
        return pl.concat(parts)

    def _order(self, label: int, omics: str) -> np.ndarray:
        """By p, and where that has run out of digits, by the size of the effect."""
        statistics = self.found[omics].statistics
        p, size = statistics["p"][label], np.abs(statistics["effect_size"][label])
        return pl.Series(np.where(p > 0, p, -size)).arg_sort().to_numpy()

    def _of_group(self, label: int, omics: str, ids: pl.DataFrame) -> pl.DataFrame:
        order = self._order(label, omics)
        statistics = self.found[omics].statistics | {"fdr": self.fdr[omics]}
        table = pl.DataFrame({name: values[label][order] for name, values in statistics.items()}, nan_to_null=True)
        if "log2_fold_change" not in table.columns:
            normalisation = self.normalisations[omics]
            in_log2 = normalisation.transform != "none" and normalisation.scaling != "sample"
            table = table.with_columns(log2_fold_change=pl.col("difference") if in_log2 else pl.lit(None, pl.Float32))
        return table.select(
            pl.lit(self.grouping.names[label]).alias("group"),
            ids["omics"],
            ids["feature"].gather(order),
            *("patients", "mean", "mean_rest", "difference", "log2_fold_change", "effect_size", "p", "fdr"),
        )
