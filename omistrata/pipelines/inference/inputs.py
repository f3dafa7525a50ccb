"""Read new patients for a saved model: from files or frames to an `InferenceCohort`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.gene_ids import Aliases, combine_features, rows_among
from omistrata.cohort.join import join
from omistrata.errors import InputError, examples, suggest
from omistrata.pipelines.inference.aligning import Alignment
from omistrata.pipelines.inference.cohort import AS_THEY_ARE, InferenceCohort, Say
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.new_samples.alignment import EXAMPLE_IDS, AlignedMatrix, align_features, allocate
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.readers.annotations import read_probe_genes
from omistrata.readers.clinical import read_clinical
from omistrata.readers.containers import InMemory, is_container
from omistrata.readers.gene_ids import read_gene_ids
from omistrata.readers.omics_file import open_omics
from omistrata.readers.stream import OmicsStream
from omistrata.readers.wide_matrix import KnownIds
from omistrata.storage import files
from omistrata.storage.matrix import Chunk, InMemoryMatrix
from omistrata.storage.saved_model import SavedModel
from omistrata.study.inputs import ClinicalEntry, OmicsEntry
from omistrata.study.parsing import validated


class TooFewFeaturesError(InputError):
    """A file has too few of the features that a model reads."""


def read_new_patients(
    saved: SavedModel,
    used: list[str],
    omics: Mapping[str, Any],
    clinical: Any,
    *,
    warn: Say,
    say: Say = lambda _: None,
    outcome_columns: Sequence[str] = (),
    annotated: bool = False,
    alignment: Alignment = AS_THEY_ARE,
    gene_ids: files.Location | None = None,
) -> InferenceCohort:
    """Read, align, join and check new patients.

    Parameters
    ----------
    saved : SavedModel
    used : list of str
        The omics that the methods to be applied were trained on. Others are not read.
    omics, clinical
        As for `omistrata.predict`.
    warn, say : callable
        Are told what needs attention, and what went as expected.
    outcome_columns : sequence of str
        With any, the patients are the clinical table's. Without, they are everyone who has omics.
    annotated : bool
        Whether patients get their clinical rows although the model needs none.
    alignment : Alignment
    gene_ids : str or path, optional
        HGNC's table.

    Returns
    -------
    InferenceCohort
    """
    names = _omics_to_read(saved, used, omics)
    is_numeric = saved.is_numeric
    gene_names = read_gene_ids(files.absolute(gene_ids)) if gene_ids else Aliases([], [])
    table, id_column = _read_clinical(clinical)
    if table is None and is_numeric:
        raise InputError(
            f"The model uses the covariates {examples(is_numeric, 20)}. Give a clinical table that has them."
        )

    references = {name: saved.reference(name) for name in names}
    matrices = {}
    transforms = {}
    too_few: dict[str, TooFewFeaturesError] = {}
    for name, reference in references.items():
        source = omics_behind(name)
        hints = KnownIds(table.possible_ids() if table else (), reference.features)
        stream, entry = _open_given(source, omics[source], saved.header["omics"][source], hints)
        transforms[source] = entry.transform
        aliases = gene_names | (saved.aliases(source) or Aliases([], []))
        try:
            matrix = align(name, stream, reference, alignment, aliases, entry.genes)
        except TooFewFeaturesError as error:
            too_few[name] = error
            continue
        note = (
            f"{name}: {len(matrix.samples):,} samples, with {matrix.coverage:.1%} of the model's "
            f"{matrix.n_features:,} features"
        )
        matrices[name] = replace(matrix, notes=[note])
        if matrix.coverage == 1:
            say(note)
        else:
            warn(f"{note}; the others are treated as missing")
    for name, refusal in too_few.items():  # an assay's file serves its panel, and no model of the whole omics
        if omics_behind(name) not in map(omics_behind, matrices):
            raise refusal
        warn(f"{name}: the file has too few of its {len(references.pop(name).features):,} features, so it is not used")

    sample_rule = saved.header["samples"]
    strata = [name for name in saved.header["settings"].get("strata", ()) if table and table.find(name)]
    needed = [*is_numeric, *strata, *outcome_columns]
    listed = (
        join(matrices, table, sample_rule, id_column, needed) if table is not None and (needed or annotated) else None
    )
    cohort = listed
    if cohort is None or not outcome_columns:
        unlisted = "they are assigned, and not annotated" if annotated else "their covariates count as average"
        cohort = _with_rows(join(matrices, None, sample_rule), listed, warn, unlisted)
    for name, modality in cohort.modalities.items():
        for note in modality.notes:
            warn(f"{name}: {note}")
    return InferenceCohort.of(cohort, references, is_numeric, warn, replace(alignment, transforms=transforms))


def align(
    name: str,
    stream: OmicsStream,
    reference: OmicsReference,
    alignment: Alignment = AS_THEY_ARE,
    aliases: Aliases | None = None,
    genes: str | None = None,
) -> AlignedMatrix:
    """Read the omics `name` in the order of the reference's features. Raises InputError if too few of them match.

    With `aliases`, or a table of each probe's `genes`, features match by gene.
    """

    def chunks() -> Iterator[Chunk]:
        yield from stream.chunks()
        if reference.merges_repeats and (later := stream.repeats.rows):
            yield pl.Series(list(later)), np.stack(list(later.values()))

    if genes or (aliases and aliases.ids):
        matrix = _by_gene(stream.matrix(), reference.features, aliases or Aliases([], []), genes)
    else:
        matrix = align_features(chunks(), stream.samples, pl.Series(reference.features), stream.sparse)
    n_matched = matrix.matched.sum()
    fewest = alignment.fewest_features(reference)
    if n_matched < fewest and not (stream.sparse and n_matched):
        raise TooFewFeaturesError(
            f"{stream.uri} has {n_matched:,} of the {matrix.n_features:,} features that the model has for {name}, "
            f"and needs {np.ceil(fewest):,.0f}.\n"
            f"  the file has {examples(matrix.example_ids)}\n"
            f"  the model has {examples(reference.features[:EXAMPLE_IDS])}\n"
            "Use the same kind of ids, or leave this omics out. `--gene-ids` matches symbols with Ensembl and Entrez "
            "ids, the key `genes` matches probes, and `--align auto` needs fewer features."
        )
    return matrix


def _by_gene(given: InMemoryMatrix, features: list[str], aliases: Aliases, genes: str | None) -> AlignedMatrix:
    """A feature that the model does not have under any of its ids stands for its gene in the table `genes`."""
    wanted = aliases.rename(features)
    rows = rows_among(aliases.rename(given.features), wanted)
    if genes:
        of_probes = read_probe_genes(genes, given.features)
        as_genes = aliases.rename([of_probes.get(feature, feature) for feature in given.features])
        rows = np.where(rows >= 0, rows, rows_among(as_genes, wanted))
    values = allocate(len(features), len(given.samples))
    combine_features(given.chunks(), rows, values, given.sparse)
    matched = np.isin(np.arange(len(features)), rows)
    return AlignedMatrix(given.samples, features, values, given.sparse, [], matched, given.features[:EXAMPLE_IDS])


def _omics_to_read(saved: SavedModel, used: list[str], omics: Mapping[str, Any]) -> list[str]:
    wanted = examples(dict.fromkeys(map(omics_behind, used)), 20)
    if not isinstance(omics, Mapping):
        raise InputError(f"Give the omics as a dict, by name: {wanted}.")
    for name in omics:
        if name not in saved.omics:
            raise InputError(f"The model has no omics {name!r}. {suggest(name, saved.omics)}")
    names = [name for name in used if omics_behind(name) in omics]
    if not names:
        raise InputError(f"Give at least one of the model's omics: {wanted}.")
    return names


def _open_given(name: str, given: Any, trained_with: dict[str, str], hints: KnownIds) -> tuple[OmicsStream, OmicsEntry]:
    if is_container(given) and trained_with.get("value") not in getattr(given, "layers", ()):
        trained_with = {key: value for key, value in trained_with.items() if key != "value"}
    entry = validated(OmicsEntry, trained_with | (given if isinstance(given, dict) else {"path": given}), name)
    source = replace(entry.path, place=name) if isinstance(entry.path, InMemory) else entry.path
    return open_omics(source, entry, hints).read(), entry


def _read_clinical(given: Any) -> tuple[ClinicalTable | None, str | None]:
    """The table, and its id column if the user named one."""
    if given is None:
        return None, None
    entry = validated(ClinicalEntry, given if isinstance(given, dict) else {"path": given}, "clinical")
    return read_clinical(entry.path, entry, entry.id_column), entry.id_column


def _with_rows(everyone: Cohort, listed: Cohort | None, warn: Say, unlisted: str) -> Cohort:
    """Give each patient their clinical row. `unlisted` says what becomes of those who have none."""
    if listed is None:
        return everyone
    rows = np.full(len(everyone.samples), -1)
    for name, modality in everyone.modalities.items():
        row_of = {column: row for row, column in enumerate(listed.modalities[name].columns.tolist()) if column >= 0}
        rows = np.maximum(rows, [row_of.get(column, -1) for column in modality.columns.tolist()])
    if (rows < 0).any():
        warn(f"{examples(np.array(everyone.samples)[rows < 0])}: not in the clinical table, so {unlisted}")
    samples = [listed.samples[row] if row >= 0 else sample for row, sample in zip(rows, everyone.samples)]
    return replace(
        everyone, samples=samples, clinical=listed.clinical.take([row if row >= 0 else None for row in rows.tolist()])
    )
