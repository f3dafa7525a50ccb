"""Attributions as tables of biomarkers, and the gene sets that the best of them fall in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.errors import InputError, examples
from omistrata.models.enrichment import Links
from omistrata.pipelines.cohort import Cohort
from omistrata.pipelines.explain import Tally
from omistrata.storage.annotations import read_gene_map, read_gene_sets, unversioned
from omistrata.study import Study

LISTED_BY_CLASS = 200  # features of each omics, for each class


@dataclass
class GeneSets:
    links: dict[tuple[str, str], Links]  # by omics and GMT file
    matched: dict[str, float]  # the share of each omics' features that are in some set


def link_gene_sets(study: Study, cohort: Cohort) -> GeneSets:
    collections = {uri.rsplit("/", 1)[-1]: read_gene_sets(uri) for uri in study.gene_sets}
    found = GeneSets({}, {})
    for name, entry in study.omics.items() if collections else ():
        features, mapping = cohort.layers[name].omics.features, read_gene_map(entry.genes) if entry.genes else {}
        symbols = [[gene.upper() for gene in mapping.get(unversioned(one)) or one.split("|")] for one in features]
        links = {(name, file): Links.of(symbols, sets) for file, sets in collections.items()}
        found.matched[name] = len(np.unique(np.concatenate([one.features for one in links.values()]))) / len(features)
        found.links |= links
    if collections and not any(found.matched.values()):
        ours = "\n".join(f"  {name} has {examples(layer.omics.features)}" for name, layer in cohort.layers.items())
        raise InputError(
            f"No feature is a gene of the gene sets.\n{ours}\n  the sets have "
            f"{examples(next(iter(collections.values()))[0][2])}\n"
            "For probes or Ensembl ids, set `genes` for that omics to a table of feature and gene symbol."
        )
    return found


def biomarker_tables(label: str, tally: Tally, cohort: Cohort, gene_sets: GeneSets) -> dict[str, list[pl.DataFrame]]:
    """Importance is the mean absolute SHAP value over patients and outputs."""
    overall, by_class, enriched = [], [], []
    outputs = pl.Series(tally.outputs)
    for name, size in tally.size.items():
        features, trend, size = (
            pl.Series(cohort.layers[name].omics.features),
            tally.trend[name],
            size / tally.patients,
        )
        main = np.ones(len(size), int) if len(outputs) == 2 else size.argmax(axis=1)
        stability = tally.in_top[name] / tally.folds if tally.folds > 1 else np.full(len(size), np.nan)
        columns = {"omics": name, "feature": features, "importance": size.mean(axis=1), "output": outputs[main]}
        columns |= {"direction": np.sign(trend[np.arange(len(size)), main]).astype(np.int8), "stability": stability}
        overall.append(pl.DataFrame(columns, nan_to_null=True))
        for at, output in enumerate(tally.outputs if len(outputs) > 1 else ()):
            best = np.argpartition(-size[:, at], min(LISTED_BY_CLASS, len(size)) - 1)[:LISTED_BY_CLASS]
            columns = {"output": output, "omics": name, "feature": features[best], "importance": size[best, at]}
            by_class.append(pl.DataFrame(columns | {"direction": np.sign(trend[best, at]).astype(np.int8)}))
        for (omics, file), links in gene_sets.links.items():
            if omics == name and (rows := links.test(links.best_genes(size.mean(axis=1)))):
                enriched.append(pl.DataFrame([{"omics": name, "collection": file} | row for row in rows]))

    def joined(parts: list[pl.DataFrame], by: str = "importance") -> list[pl.DataFrame]:
        ordered = pl.concat(parts).sort(by, descending=by == "importance", maintain_order=True) if parts else None
        return [] if ordered is None else [ordered.select(pl.lit(label).alias("method"), pl.all())]

    return {
        "biomarkers": [table.with_columns(approximate=not tally.exact) for table in joined(overall)],
        "biomarkers_by_class": joined(by_class),
        "latent_biomarkers": joined(tally.latents),
        "enrichment": joined(enriched, "p"),
    }
