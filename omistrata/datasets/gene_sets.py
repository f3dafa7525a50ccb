"""Simulated gene sets, of which only a few should be enriched."""

import polars as pl

from omistrata.datasets.patients import ROLES
from omistrata.seeds import derive


def gene_sets_gmt(features: pl.DataFrame) -> bytes:
    """A GMT file with a set for each role, which holds some of its markers, and 100 random sets.

    Parameters
    ----------
    features : polars.DataFrame
        Every feature, with the columns `omics`, `feature` and `role`.
    """
    sets = {}
    for role in ROLES:
        markers = _sample(features.filter(pl.col("role") == role), 100, derive())
        sets[f"{role} programme"] = markers + _sample(features, 10, derive(role))
    sets |= {f"random set {number}": _sample(features, 40, derive(number)) for number in range(1, 101)}
    lines = ["\t".join([f"SIM:{number:04d}", name, *genes]) for number, (name, genes) in enumerate(sets.items(), 1)]
    return "".join(f"{line}\n" for line in lines).encode()


def _sample(features: pl.DataFrame, count: int, seed: int) -> list[str]:
    """Up to `count` features of each omics."""
    parts = features.partition_by("omics")
    return [name for part in parts for name in part["feature"].sample(min(count, part.height), seed=seed)]
