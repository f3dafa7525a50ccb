"""Read a study's gene sets, and link them to each omics' features."""

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError, examples
from omistrata.explain.biomarkers import GeneSets
from omistrata.explain.enrichment import GeneSetIndex
from omistrata.readers.annotations import read_gene_sets, read_gene_symbols
from omistrata.study.schema import Study


def link_gene_sets(study: Study, cohort: Cohort) -> GeneSets:
    """Find the features of each omics that are genes of the study's GMT files, and refuse files that match none."""
    collections = {uri.rsplit("/", 1)[-1]: read_gene_sets(uri) for uri in study.gene_sets}
    if not collections:
        return GeneSets({}, {})
    links: dict[tuple[str, str], GeneSetIndex] = {}
    matched = {}
    for name, entry in study.omics_entries.items():
        features = cohort.modalities[name].omics.features
        symbols = read_gene_symbols(entry.genes, features)
        indexes = {(name, file): GeneSetIndex.of(symbols, sets) for file, sets in collections.items()}
        matched[name] = len(np.unique(np.concatenate([index.features for index in indexes.values()]))) / len(features)
        links |= indexes
    if not any(matched.values()):
        ours = [f"  {name} has {examples(modality.omics.features)}\n" for name, modality in cohort.modalities.items()]
        _, _, genes = next(iter(collections.values()))[0]
        raise InputError(
            f"No feature is a gene of the gene sets.\n{''.join(ours)}  the sets have {examples(genes)}\n"
            "For probes or Ensembl ids, set `genes` for that omics to a table of feature and gene symbol, or "
            "`gene_ids` to HGNC's table."
        )
    return GeneSets(links, matched)
