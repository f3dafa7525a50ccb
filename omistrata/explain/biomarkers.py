"""Tests and attributions as tables of biomarkers, and the gene sets that the best of them fall in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.cohort.cohort import Cohort
from omistrata.explain.association import Association
from omistrata.explain.enrichment import GeneSetIndex
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.explain.marker_ranking import (
    FDR,
    false_discovery_rates,
    rank_markers,
    shortlist,
    stability,
    unusual_importance,
)

LISTED_BY_CLASS = 200  # features of each omics, for each class


@dataclass
class GeneSets:
    links: dict[tuple[str, str], GeneSetIndex]  # by omics and GMT file
    matched: dict[str, float]  # the share of each omics' features that are in some set


def biomarker_tables(
    label: str,
    supervised: bool,
    importances: ImportanceAccumulator,
    omics_add: bool,
    cohort: Cohort,
    gene_sets: GeneSets,
) -> dict[str, pl.DataFrame]:
    """One method's tables of biomarkers and gene sets, by name.

    Nothing is a finding unless `omics_add`. Clusters come from the features that are tested against them, so
    there the p-values only rank: they give no FDR, and the gene sets are those of the leading features.
    """
    features = pl.concat(
        pl.DataFrame({"omics": name, "feature": cohort.modalities[name].omics.features})
        for name in importances.associations
    )
    overall = _overall(features, importances, omics_add)
    by_class = _by_class(features, importances, omics_add) if len(importances.outputs) > 1 else pl.DataFrame()
    clustering = not supervised
    enrichment = _enrichment(overall, pl.col("fdr") < FDR if clustering else pl.col("finding"), importances, gene_sets)
    tables = {"biomarkers": overall.sort("place").drop("place"), "biomarkers_by_class": by_class}
    if clustering:
        unclaimed = {"fdr": pl.lit(None, pl.Float64), "stability": pl.lit(None, pl.Float64)}
        tables = {name: table.with_columns(**unclaimed).select(table.columns) for name, table in tables.items()}
    tables["enrichment"] = enrichment
    if importances.latents:
        tables["latent_biomarkers"] = pl.concat(importances.latents).sort(
            "importance", descending=True, maintain_order=True
        )
    method = pl.lit(label).alias("method")
    return {name: table.select(method, pl.all()) for name, table in tables.items() if table.height}


def _shap(sums: dict[str, np.ndarray], importances: ImportanceAccumulator) -> np.ndarray:
    """Means over the explained patients, features × outputs. They are 0 for an omics that no model used."""
    parts = [
        sums.get(name, np.zeros((len(tests.log_p), len(importances.outputs)), np.float32))
        for name, tests in importances.associations.items()
    ]
    return np.vstack(parts) / max(importances.patients, 1)


def _omics_index(importances: ImportanceAccumulator) -> np.ndarray:
    return np.repeat(
        np.arange(len(importances.associations)), [len(one.log_p) for one in importances.associations.values()]
    )


def _overall(features: pl.DataFrame, importances: ImportanceAccumulator, omics_add: bool) -> pl.DataFrame:
    """A row for each feature, in the order of the omics. `output` and `direction` are the test's where it passes."""
    tests = Association.join(list(importances.associations.values()))
    size, trend = _shap(importances.size, importances), _shap(importances.trend, importances)
    log_p, importance, rows = tests.overall_log_p, size.mean(axis=1), np.arange(len(size))
    fdr = false_discovery_rates(log_p)
    from_test, best_test = (fdr < FDR) | (importance == 0), tests.log_p.argmin(axis=1)
    output = np.where(from_test, best_test, size.argmax(axis=1))
    if len(importances.outputs) == 2:
        output = np.ones(len(size), int)
    order = rank_markers(log_p, fdr, importance, unusual_importance(importance, _omics_index(importances)), len(log_p))
    columns = {
        "importance": importance,
        "output": pl.Series(importances.outputs)[output],
        "direction": np.where(from_test, tests.sign[rows, best_test], np.sign(trend[rows, output])).astype(np.int8),
        "stability": stability(tests, fdr),
        "approximate": np.full(len(size), not importances.exact),
        "p": np.exp(log_p),
        "fdr": fdr,
        "finding": (fdr < FDR) & omics_add,
        "place": np.argsort(order),
    }
    return features.hstack(pl.DataFrame(columns, nan_to_null=True))


def _by_class(features: pl.DataFrame, importances: ImportanceAccumulator, omics_add: bool) -> pl.DataFrame:
    """Each class against the rest. The FDR is over all classes, omics and features."""
    tests = Association.join(list(importances.associations.values()))
    size, trend = _shap(importances.size, importances), _shap(importances.trend, importances)
    log_p, sign, omics = tests.log_p.astype(float), tests.sign, _omics_index(importances)
    fdr, count = false_discovery_rates(log_p), log_p.size
    if len(importances.outputs) == 2:
        log_p, fdr, sign = np.hstack([log_p, log_p]), np.hstack([fdr, fdr]), np.hstack([-sign, sign])
    parts = []
    for at, output in enumerate(importances.outputs):
        unusual = unusual_importance(size[:, at], omics)
        rows = shortlist(log_p[:, at], unusual, omics, 10 * LISTED_BY_CLASS)
        rows = rows[rank_markers(log_p[rows, at], fdr[rows, at], size[rows, at], unusual[rows], count)]
        passes, importance = fdr[rows, at] < FDR, size[rows, at]
        direction = np.where(passes | (importance == 0), sign[rows, at], np.sign(trend[rows, at])).astype(np.int8)
        columns = {"importance": importance, "direction": direction, "p": np.exp(log_p[rows, at])}
        columns |= {"fdr": fdr[rows, at], "finding": passes & omics_add}
        table = features[rows].hstack(pl.DataFrame(columns)).select(pl.lit(output).alias("output"), pl.all())
        parts.append(table.filter(pl.int_range(pl.len()).over("omics") < LISTED_BY_CLASS).with_row_index("place"))
    return pl.concat(parts).sort("finding", "place", descending=[True, False], maintain_order=True).drop("place")


def _enrichment(
    overall: pl.DataFrame, eligible: pl.Expr, importances: ImportanceAccumulator, gene_sets: GeneSets
) -> pl.DataFrame:
    """The FDR is over the sets of every omics and file that has a gene to test. Sets with no overlap are not listed."""
    parts = []
    for (name, file), links in gene_sets.links.items():
        own = overall.filter(omics=name).select("place", eligible=eligible)
        if not own.height or not links.sets:
            continue
        if len(chosen := links.best_genes(own["place"].to_numpy(), own["eligible"].to_numpy())):
            found = links.test(chosen, importances.associations[name].abundance)
            columns = {
                "omics": name,
                "collection": file,
                "gene_set": [gene_set for gene_set, _ in links.sets],
                "description": [description for _, description in links.sets],
                "overlap": found.overlap,
                "set_size": links.member.sum(axis=1),
                "selected": len(chosen),
                "background": len(links.genes),
                "fold_enrichment": found.overlap / np.maximum(found.expected, 1e-300),
                "p": found.p,
                "fdr": np.nan,
                "genes": pl.Series(found.genes, dtype=pl.List(pl.String)),
            }
            parts.append(pl.DataFrame(columns, schema_overrides={"selected": pl.Int64, "background": pl.Int64}))
    if not parts:
        return pl.DataFrame()
    table = pl.concat(parts)
    table = table.with_columns(fdr=false_discovery_rates(table["p"].log().to_numpy()))
    return table.filter(pl.col("overlap") > 0).sort("p", maintain_order=True)
