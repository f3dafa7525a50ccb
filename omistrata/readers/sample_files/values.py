"""One sample's table of features, as each program writes it, and many such files as a matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from omistrata.cohort.cells import is_text, plain
from omistrata.cohort.column_names import ANNOTATIONS, SAMPLE_COLUMNS
from omistrata.errors import InputError, suggest
from omistrata.readers.options import MatrixOptions
from omistrata.readers.orientation import ROW_NAMES
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.table import Table
from omistrata.readers.tables.text_table import TextTable
from omistrata.readers.wide.id_looks import heads_features, look_like_features
from omistrata.storage.matrix import Chunk
from omistrata.threads import in_order

MOST_COLUMNS = 24


class Program(NamedTuple):
    """The columns by which a program's file is known: its ids, its default measurement, and one more."""

    feature: str
    value: str
    other: str


PROGRAMS = {
    "STAR, from the GDC": Program("gene_id", "unstranded", "stranded_first"),
    "salmon": Program("Name", "NumReads", "EffectiveLength"),
    "kallisto": Program("target_id", "est_counts", "eff_length"),
    "RSEM's isoforms": Program("transcript_id", "expected_count", "IsoPct"),
    "RSEM": Program("gene_id", "expected_count", "effective_length"),
    "RSEM, from TCGA": Program("gene_id", "raw_count", "scaled_estimate"),
    "StringTie": Program("Gene ID", "TPM", "Coverage"),
    "miRNA isoforms, from the GDC": Program("isoform_coords", "read_count", "miRNA_ID"),
    "miRNAs, from the GDC": Program("miRNA_ID", "read_count", "reads_per_million_miRNA_mapped"),
    "beta values, from the GDC": Program("Composite Element REF", "Beta_value", "Chromosome"),
    "copy numbers, from the GDC": Program("gene_id", "copy_number", "min_copy_number"),
    "RPPA, from the GDC": Program("peptide_target", "protein_expression", "AGID"),
}
# No sample is called these. Of a table that has no other numbers, the first is taken.
MEASUREMENTS = (
    *("counts", "count", "raw_count", "raw_counts", "read_count", "expected_count", "normalized_count", "reads"),
    *("TPM", "FPKM", "RPKM", "CPM", "beta", "beta_value", "value", "expression", "abundance", "intensity"),
)
COMPANIONS = ("Detection Pval", "Detection P value", "Pval", "coverage", "median_length_normalized")
STAR_COLUMNS = ["gene_id", "unstranded", "stranded_first", "stranded_second"]  # ReadsPerGene.out.tab has no header


@dataclass(frozen=True)
class ValueColumns:
    """Where one sample's file has its ids and values.

    Attributes
    ----------
    feature, value : int
    name : str
        Of the measurement. Empty in a file of two columns without a header.
    has_header : bool
    """

    feature: int
    value: int
    name: str
    has_header: bool = True


def value_columns(table: Table, options: MatrixOptions, *, in_folder: bool) -> ValueColumns | None:
    """The columns of one sample's file, or None if the table is not one.

    In a folder, a lone column of numbers may have any name. By itself, such a file is a matrix of that sample.
    """
    header = table.header
    if len(header) > MOST_COLUMNS or options.patients_in == "rows" or table.find(*SAMPLE_COLUMNS) is not None:
        return None
    n_filled = sum(bool(name or any(table.first_cells(column))) for column, name in enumerate(header))
    if _lacks_header(table) and 2 in (len(header), n_filled):
        return ValueColumns(0, 1, "", has_header=False)
    if _lacks_header(table) and len(header) == 4 and (header[0] == "N_unmapped" or "ReadsPerGene" in table.uri):
        value = _chosen(table, STAR_COLUMNS, options.value or STAR_COLUMNS[1])
        return ValueColumns(0, value, STAR_COLUMNS[value], has_header=False)
    for program in PROGRAMS.values():
        if None not in (found := [table.find(name) for name in program]):
            value = _chosen(table, header, options.value or program.value)
            return ValueColumns(found[0] or 0, value, header[value])
    numeric = [
        name
        for column, name in enumerate(header)
        if column and name and plain(name) not in ANNOTATIONS and not table.holds_text(column)
    ]
    named = [name for name in MEASUREMENTS if plain(name) in map(plain, numeric)]
    is_all_named = bool(named) and set(map(plain, numeric)) <= set(map(plain, (*MEASUREMENTS, *COMPANIONS)))
    if len(numeric) == 1 and (in_folder or is_all_named):
        wanted = numeric[0]
    elif len(set(numeric)) == len(numeric) and (is_all_named or (in_folder and (named or options.value))):
        wanted = options.value or named[0]
    else:
        return None
    return ValueColumns(0, _chosen(table, header, wanted), wanted)


def _lacks_header(table: Table) -> bool:
    corner = table.header[0]
    names_ids = plain(corner) in (*ROW_NAMES, "id", "name") or heads_features(corner)
    is_a_row = look_like_features([corner]) or not any(map(is_text, table.header[1:]))
    return isinstance(table, TextTable) and not names_ids and is_a_row


def _chosen(table: Table, header: list[str], wanted: str) -> int:
    if plain(wanted) not in (names := list(map(plain, header))):
        raise InputError(f"{table.uri} has no column {wanted!r}; set `value`. {suggest(wanted, header[1:])}")
    return names.index(plain(wanted))


def read_values(uri: str, options: MatrixOptions) -> Chunk:
    """One file's features, and their values, of shape (n_features,)."""
    table = open_table(uri, options)
    if not (columns := value_columns(table, options, in_folder=True)):
        raise InputError(
            f"{uri} is not one sample's values. Set `pattern` for its folder to the files to read, such as "
            "'*.counts.txt'; or `value` to the column to take from each."
        )
    text, numbers = zip(*table.read([columns.feature], [columns.value], skip=0 if columns.has_header else -1))
    return pl.concat([part[0] for part in text]), np.concatenate(numbers)[:, 0]


def sample_rows(
    paths: list[str], features: pl.Series, reference: str, options: MatrixOptions, threads: int
) -> Iterator[np.ndarray]:
    """Yield each file's values, of shape (1, n_features), in the order of `features`, which `reference` lists."""

    def row(path: str) -> np.ndarray:
        listed, values = read_values(path, options)
        if listed.equals(features):
            return values[None]
        if not listed.sort().equals(features.sort()):
            raise InputError(
                f"{path} lists other genes or probes ({len(listed):,}) than {reference} ({len(features):,}). "
                "It is cut short, or from another platform, pipeline or release. Keep the files of one."
            )
        return values[listed.arg_sort().to_numpy()][None, np.argsort(features.arg_sort().to_numpy())]

    return in_order(row, paths, threads)
