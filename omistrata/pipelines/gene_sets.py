"""Read a study's gene sets, and link them to each omics' features."""

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError, examples
from omistrata.explain.biomarkers import GeneSets
from omistrata.explain.enrichment import GeneSetIndex
from omistrata.readers.annotations import read_gene_map, read_gene_sets, unversioned
from omistrata.study.schema import Study


def link_gene_sets(study: Study, cohort: Cohort) -> GeneSets:
    collections = {uri.rsplit("/", 1)[-1]: read_gene_sets(uri) for uri in study.gene_sets}
    found = GeneSets({}, {})
    for name, entry in study.omics.items() if collections else ():
        features, mapping = cohort.modalities[name].omics.features, read_gene_map(entry.genes) if entry.genes else {}
        symbols = [[gene.upper() for gene in mapping.get(unversioned(one)) or one.split("|")] for one in features]
        links = {(name, file): GeneSetIndex.of(symbols, sets) for file, sets in collections.items()}
        found.matched[name] = len(np.unique(np.concatenate([one.features for one in links.values()]))) / len(features)
        found.links |= links
    if collections and not any(found.matched.values()):
        ours = "\n".join(
            f"  {name} has {examples(modality.omics.features)}" for name, modality in cohort.modalities.items()
        )
        raise InputError(
            f"No feature is a gene of the gene sets.\n{ours}\n  the sets have "
            f"{examples(next(iter(collections.values()))[0][2])}\n"
            "For probes or Ensembl ids, set `genes` for that omics to a table of feature and gene symbol."
        )
    return found
