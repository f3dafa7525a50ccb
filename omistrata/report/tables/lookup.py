"""What the gene look-up needs: every feature's name, and its rank in each model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from omistrata.report.saved_run import SavedRun

# The page must stay small. Counted in features × rankings:
MOST_EXACT = 1_100_000  # past this, a rank beyond EXACT_RANKS is kept as a percentile
MOST_KEPT = 1_700_000  # past this, only each task's first method is kept
EXACT_RANKS = 1000


@dataclass
class Lookup:
    """The look-up's data.

    Attributes
    ----------
    index : dict
        The features' `names`, the `omics` with the count of each, and a description of each of the `rankings`.
    ranks : list of bytes
        For each ranking, four planes of bytes, lowest first, of 2 × rank + finding for each name; 0 if it has none.
        Planes compress better than whole numbers.
    """

    index: dict[str, Any]
    ranks: list[bytes]

    @classmethod
    def of(cls, saved: SavedRun) -> "Lookup | None":
        """None if the run ranked no features."""
        methods = [
            (name, saved.method(name, label))
            for name, task in saved.metrics["tasks"].items()
            for label in task["methods"]
        ]
        ranked = [(name, method, table) for name, method in methods if (table := method.table("biomarkers")).height]
        if sum(table.height for _, _, table in ranked) > MOST_KEPT:
            ranked = [(name, method, table) for name, method, table in ranked if method.is_first]
        if not ranked:
            return None
        by_omics = {omics: table for _, _, table in ranked for omics in table["omics"].unique()}
        parts = [by_omics[omics].filter(omics=omics).select("omics", "feature") for omics in sorted(by_omics)]
        features = pl.concat(part.sort("feature") for part in parts)
        exact = features.height * len(ranked) <= MOST_EXACT
        index = {
            "names": features["feature"].to_list(),
            "omics": [[part["omics"][0], part.height] for part in parts],
            "exactRanks": features.height if exact else EXACT_RANKS,
            "rankings": [
                {"task": name, "method": method.label, "total": table.height, "tested": _is_tested(table)}
                for name, method, table in ranked
            ],
        }
        return cls(index, [_planes(features, table, exact) for _, _, table in ranked])


def _is_tested(table: pl.DataFrame) -> bool:
    return "finding" in table and table["fdr"].count() > 0


def _planes(features: pl.DataFrame, table: pl.DataFrame, exact: bool) -> bytes:
    rank = pl.int_range(1, pl.len() + 1)
    if not exact:
        rank = pl.when(rank > EXACT_RANKS).then(EXACT_RANKS + (100 * rank - 1) // pl.len() + 1).otherwise(rank)
    codes = table.select("omics", "feature", code=2 * rank + (pl.col("finding") if "finding" in table else 0))
    joined = features.join(codes, ["omics", "feature"], "left", maintain_order="left")
    return joined["code"].fill_null(0).to_numpy().astype("<u4").view(np.uint8).reshape(-1, 4).T.tobytes()
