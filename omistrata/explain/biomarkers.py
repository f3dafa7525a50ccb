"""Tests and attributions as tables of biomarkers, and the gene sets that the best of them fall in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.cohort.cohort import Cohort
from omistrata.explain.association import Association
from omistrata.explain.attribution import AttributionSummary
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
from omistrata.preprocessing.top_k import top_k

LISTED_BY_CLASS = 200  # features of each omics, for each class
LISTED_BY_LATENT = 20  # features


@dataclass(frozen=True)
class GeneSets:
    """A study's gene sets, linked to its features.

    Attributes
    ----------
    links : dict of (str, str) to GeneSetIndex
        By omics and GMT file.
    matched : dict of str to float
        The share of each omics' features that are in some set.
    """

    links: dict[tuple[str, str], GeneSetIndex]
    matched: dict[str, float]


def biomarker_tables(
    label: str,
    supervised: bool,
    importances: ImportanceAccumulator,
    omics_add: bool,
    cohort: Cohort,
    gene_sets: GeneSets,
) -> dict[str, pl.DataFrame]:
    """One method's tables of biomarkers and gene sets, by name.

    Parameters
    ----------
    label : str
        The method's name.
    supervised : bool
        Clusters come from the features that are tested against them, so without an outcome the p-values only
        rank: they give no FDR, and the gene sets are those of the leading features.
    importances : ImportanceAccumulator
    omics_add : bool
        Whether the omics improve on the covariates. Nothing is a finding unless they do.
    cohort : Cohort
    gene_sets : GeneSets

    Returns
    -------
    dict of str to polars.DataFrame
        Those of "biomarkers", "biomarkers_by_class", "enrichment" and "latent_biomarkers" that have rows.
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
        latents = pl.concat(importances.latents)
        tables["latent_biomarkers"] = latents.sort("importance", descending=True, maintain_order=True)
    method = pl.lit(label).alias("method")
    return {name: table.select(method, pl.all()) for name, table in tables.items() if table.height}


def latent_table(
    omics: str, features: list[str], latents: np.ndarray, summary: AttributionSummary, n_patients: int
) -> pl.DataFrame:
    """The features that most drive each explained latent of an autoencoder.

    Parameters
    ----------
    omics : str
    features : list of str
    latents : ndarray of int, of shape (n_explained,)
        Their numbers from 0. The table counts from 1.
    summary : AttributionSummary
        With arrays of shape (n_features, n_explained), summed over `n_patients`.
    n_patients : int

    Returns
    -------
    polars.DataFrame
    """
    count = min(LISTED_BY_LATENT, len(summary.size))
    rows = top_k(summary.size.T, count).ravel()
    columns = np.repeat(np.arange(len(latents)), count)
    table = {
        "omics": omics,
        "latent": latents[columns] + 1,
        "feature": [features[row] for row in rows],
        "importance": summary.size[rows, columns] / n_patients,
        "direction": np.sign(summary.trend[rows, columns]).astype(np.int8),
    }
    return pl.DataFrame(table).sort("latent", "importance", descending=[False, True])


def _mean_shap(sums: dict[str, np.ndarray], importances: ImportanceAccumulator) -> np.ndarray:
    """Means over the explained patients, features × outputs. They are 0 for an omics that no model used."""
    parts = [
        sums.get(name, np.zeros((len(tests.log_p), len(importances.outputs)), np.float32))
        for name, tests in importances.associations.items()
    ]
    return np.vstack(parts) / max(importances.patients, 1)


def _omics_index(importances: ImportanceAccumulator) -> np.ndarray:
    n_features = [len(tests.log_p) for tests in importances.associations.values()]
    return np.repeat(np.arange(len(n_features)), n_features)


def _overall(features: pl.DataFrame, importances: ImportanceAccumulator, omics_add: bool) -> pl.DataFrame:
    """A row for each feature, in the order of the omics. `output` and `direction` are the test's where it passes."""
    tests = Association.join(list(importances.associations.values()))
    size = _mean_shap(importances.size, importances)
    trend = _mean_shap(importances.trend, importances)
    log_p = tests.overall_log_p
    importance = size.mean(axis=1)
    rows = np.arange(len(size))
    fdr = false_discovery_rates(log_p)
    from_test = (fdr < FDR) | (importance == 0)
    best_test = tests.log_p.argmin(axis=1)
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
    size = _mean_shap(importances.size, importances)
    trend = _mean_shap(importances.trend, importances)
    log_p, sign = tests.log_p.astype(float), tests.sign
    omics = _omics_index(importances)
    fdr = false_discovery_rates(log_p)
    n_tests = log_p.size
    if len(importances.outputs) == 2:  # one test serves both classes
        log_p, fdr, sign = np.hstack([log_p, log_p]), np.hstack([fdr, fdr]), np.hstack([-sign, sign])
    parts = []
    for column, output in enumerate(importances.outputs):
        unusual = unusual_importance(size[:, column], omics)
        rows = shortlist(log_p[:, column], unusual, omics, 10 * LISTED_BY_CLASS)
        rows = rows[rank_markers(log_p[rows, column], fdr[rows, column], size[rows, column], unusual[rows], n_tests)]
        passes = fdr[rows, column] < FDR
        importance = size[rows, column]
        direction = np.where(passes | (importance == 0), sign[rows, column], np.sign(trend[rows, column])).astype(
            np.int8
        )
        columns = {"importance": importance, "direction": direction, "p": np.exp(log_p[rows, column])}
        columns |= {"fdr": fdr[rows, column], "finding": passes & omics_add}
        table = features[rows].hstack(pl.DataFrame(columns)).select(pl.lit(output).alias("output"), pl.all())
        parts.append(table.filter(pl.int_range(pl.len()).over("omics") < LISTED_BY_CLASS).with_row_index("place"))
    return pl.concat(parts).sort("finding", "place", descending=[True, False], maintain_order=True).drop("place")


def _enrichment(
    overall: pl.DataFrame, eligible: pl.Expr, importances: ImportanceAccumulator, gene_sets: GeneSets
) -> pl.DataFrame:
    """The FDR is over the sets of every omics and file that has a gene to test. Sets with no overlap are not listed."""
    parts = []
    for (name, file), links in gene_sets.links.items():
        of_omics = overall.filter(omics=name).select("place", eligible=eligible)
        if not of_omics.height or not links.sets:
            continue
        if len(chosen := links.best_genes(of_omics["place"].to_numpy(), of_omics["eligible"].to_numpy())):
            parts.append(enriched_sets(name, file, links, chosen, importances.associations[name].abundance))
    return with_fdr(pl.concat(parts)) if parts else pl.DataFrame()


def enriched_sets(
    omics: str, file: str, links: GeneSetIndex, chosen: np.ndarray, abundance: np.ndarray
) -> pl.DataFrame:
    """`GeneSetIndex.test` as a table with a row for each set of a GMT `file`. `with_fdr` fills in its `fdr`."""
    tested = links.test(chosen, abundance)
    columns = {
        "omics": omics,
        "collection": file,
        "gene_set": [gene_set for gene_set, _ in links.sets],
        "description": [description for _, description in links.sets],
        "overlap": tested.overlap,
        "set_size": links.member.sum(axis=1),
        "selected": len(chosen),
        "background": len(links.genes),
        "fold_enrichment": tested.overlap / np.maximum(tested.expected, 1e-300),
        "p": tested.p,
        "fdr": np.nan,
        "genes": pl.Series(tested.genes, dtype=pl.List(pl.String)),
    }
    return pl.DataFrame(columns, schema_overrides={"selected": pl.Int64, "background": pl.Int64})


def with_fdr(tested: pl.DataFrame) -> pl.DataFrame:
    """Those of the `enriched_sets` that have any overlap, the best first, with their FDR among all."""
    table = tested.with_columns(fdr=false_discovery_rates(tested["p"].log().to_numpy()))
    return table.filter(pl.col("overlap") > 0).sort("p", maintain_order=True)
