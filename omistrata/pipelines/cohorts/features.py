"""Which features of one omics a study uses: those that its cohorts share, under one name each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.cohort.feature_ids import feature_keys
from omistrata.cohort.gene_ids import Aliases, rows_among
from omistrata.errors import InputError, examples
from omistrata.readers.annotations import read_probe_genes
from omistrata.readers.gene_ids import read_feature_list, read_gene_ids
from omistrata.storage.matrix import OmicsMatrix
from omistrata.study.inputs import OmicsEntry
from omistrata.study.schema import Study

FEWEST_SHARED = 0.05  # of the narrowest cohort's features; fewer match by accident
ENOUGH_BY_ID = 0.5  # likewise; with this many, probes are not turned into genes


@dataclass
class SharedFeatures:
    """The features of one omics that a study uses.

    Attributes
    ----------
    names : list of str
    rows : dict of str to ndarray of int
        For each cohort, the position in `names` of each of its features, or -1.
    aliases : Aliases
        Other ids of these features, by which a new file may name them.
    notes : list of str
    """

    names: list[str]
    rows: dict[str, np.ndarray]
    aliases: Aliases
    notes: list[str]


def share_features(study: Study, omics: str, matrices: Mapping[str, OmicsMatrix]) -> SharedFeatures:
    """Match the features of an omics across cohorts, from their ids alone.

    They match by id, through the study's `gene_ids`. Where few do, probes stand for their `genes`. A list of mutations
    limits nothing, since a gene that it lacks is unmutated.

    Parameters
    ----------
    study : Study
    omics : str
    matrices : mapping of str to OmicsMatrix
        Of each cohort that has the omics, the training cohorts first.

    Raises
    ------
    InputError
        If the cohorts share almost no features, or none of those in the omics' `features`.
    """
    entries = {cohort: study.all_cohorts[cohort].omics[omics] for cohort in matrices}
    aliases = read_gene_ids(study.gene_ids) if study.gene_ids else Aliases([], [])
    names = {cohort: aliases.rename(matrix.features) for cohort, matrix in matrices.items()}
    training = [cohort for cohort in matrices if cohort in study.training_cohorts]
    dense = [cohort for cohort, matrix in matrices.items() if not matrix.sparse]
    shared = _in_common(names, training, dense)
    if len(shared) < ENOUGH_BY_ID * _narrowest(names, dense) and any(entry.genes for entry in entries.values()):
        probes = {cohort: _probes(entries[cohort], matrices[cohort], aliases) for cohort in matrices}
        by_gene = {cohort: probes[cohort].rename(names[cohort]) for cohort in matrices}
        if len(shared_genes := _in_common(by_gene, training, dense)) > len(shared):
            names, shared = by_gene, shared_genes
            for cohort in training:
                aliases = probes[cohort] | aliases
    if len(shared) < FEWEST_SHARED * _narrowest(names, dense):
        listed = "".join(f"  {cohort} has {examples(matrix.features)}\n" for cohort, matrix in matrices.items())
        raise InputError(
            f"The cohorts share only {len(shared):,} features of {omics}.\n{listed}To match symbols with Ensembl or "
            "Entrez ids, set `gene_ids` to HGNC's table. To match probes, set `genes` for that cohort's omics."
        )
    notes = [f"the cohorts share {len(shared):,} features"] if len(matrices) > 1 else []
    for entry in (entry for entry in entries.values() if entry.features):
        shared, note = _listed_only(omics, shared, entry, aliases)
        notes.append(note)
    rows = {cohort: rows_among(names[cohort], shared) for cohort in matrices}
    notes += [note for cohort in matrices for note in _cohort_notes(cohort, rows[cohort], matrices[cohort].sparse)]
    return SharedFeatures(shared, rows, aliases.only(shared), list(dict.fromkeys(notes)))


def _probes(entry: OmicsEntry, matrix: OmicsMatrix, gene_ids: Aliases) -> Aliases:
    genes = read_probe_genes(entry.genes, matrix.features) if entry.genes else {}
    return Aliases.of(dict(zip(gene_ids.rename(list(genes)), gene_ids.rename(list(genes.values())))))


def _narrowest(names: Mapping[str, list[str]], cohorts: list[str]) -> int:
    return min((len(set(names[cohort])) for cohort in cohorts), default=0)


def _in_common(names: Mapping[str, list[str]], training: list[str], dense: list[str]) -> list[str]:
    """Those of any training cohort that every dense cohort has, as the first cohort to have each spells it."""
    candidates = pl.Series([name for cohort in training for name in names[cohort]], dtype=pl.String)
    keys = feature_keys(candidates)
    kept = keys.is_first_distinct()
    for cohort in dense:
        kept &= keys.is_in(feature_keys(names[cohort]).implode())
    return candidates.filter(kept).to_list()


def _listed_only(omics: str, shared: list[str], entry: OmicsEntry, aliases: Aliases) -> tuple[list[str], str]:
    assert entry.features
    listed = read_feature_list(entry.features) if isinstance(entry.features, str) else entry.features
    rows = rows_among(aliases.rename(listed), shared)
    if not (rows >= 0).any():
        raise InputError(
            f"{omics} has none of its listed `features`.\n  the list has {examples(listed)}\n"
            f"  the omics has {examples(shared)}\nUse the same kind of ids, or set `gene_ids`."
        )
    kept = [shared[row] for row in np.unique(rows[rows >= 0])]
    absent = [feature for feature, row in zip(listed, rows) if row < 0]
    return kept, f"kept the {len(kept):,} listed features" + (f", and lacks {examples(absent)}" if absent else "")


def _cohort_notes(cohort: str, rows: np.ndarray, sparse: bool) -> list[str]:
    counts = np.bincount(rows[rows >= 0])
    if not (several := int((counts > 1).sum())):
        return []
    rule = "any of them counts" if sparse else "each sample has their mean"
    return [f"{cohort}{': ' * bool(cohort)}{several:,} features have several rows, and {rule}"]
