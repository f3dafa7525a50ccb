"""Tell a user's files apart: omics, clinical tables, gene sets and gene lengths."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from omistrata.cohort import endpoints
from omistrata.cohort.cells import is_text, plain
from omistrata.cohort.column_names import ANNOTATIONS, FEATURE_IDS
from omistrata.errors import InputError
from omistrata.readers import event_lists, long_matrix, orientation, segments
from omistrata.readers.options import MatrixOptions, TableOptions
from omistrata.readers.sample_files.values import value_columns
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.table import Table
from omistrata.readers.wide_matrix import KnownIds, wide_layout
from omistrata.storage import files

# An omics' name, and a pattern for the name of its file. The first that matches counts.
KINDS = {
    "mirna": "mir",
    "methylation": "meth",
    "mutation": "mut|maf|mc3",
    "cnv": r"cnv|cna|gistic|copy|threshold|\.seg",
    "protein": "prot|rppa",
    "rna": "rna|exp|count|gdc",
}


@dataclass
class FileRoles:
    """The URIs of some files, by what each holds."""

    omics: list[str]
    clinical: list[str]
    gene_sets: list[str]
    lengths: list[str]


def sort_files(uris: Sequence[str]) -> FileRoles:
    """Sort files by their names and first lines. cBioPortal's `meta_` files are left out."""
    roles = FileRoles(omics=[], clinical=[], gene_sets=[], lengths=[])
    for uri in uris:
        name = uri.rsplit("/", 1)[1]
        if ".gmt" in uri.lower():
            roles.gene_sets.append(uri)
        elif name.startswith("meta_"):
            continue
        elif "length" in name.lower():
            roles.lengths.append(uri)
        elif _is_clinical(uri):
            roles.clinical.append(uri)
        else:
            roles.omics.append(uri)
    return roles


def omics_name(uri: str) -> str:
    """A name for the omics in a file.

    Examples
    --------
    >>> omics_name("/data/data_mrna_seq_v2_rsem.txt"), omics_name("/data/Lipid-panel.csv")
    ('rna', 'lipid_panel')
    """
    file_name = uri.rsplit("/", 1)[1].lower()
    for kind, pattern in KINDS.items():
        if re.search(pattern, file_name):
            return kind
    return re.sub(r"\W+", "_", file_name.split(".")[0])[:40] or "omics"


def _is_clinical(uri: str) -> bool:
    """By its name; or else by having text, or an outcome, beside its ids."""
    if files.is_folder(uri) or uri.lower().endswith((".h5ad", ".h5mu")):
        return False
    table = open_table(uri, TableOptions())
    if re.search(r"clin|phenotype|survival|\.tsi$", uri.rsplit("/", 1)[1].lower()):
        return True
    if plain(table.header[0]) == "hybridizationref":  # Firehose: a matrix has numbers under its two header rows
        return all(any(map(is_text, column)) for column in list(zip(*table.head[1:]))[1:])
    if (
        table.preamble[:1] in (["#1.2"], ["#1.3"])
        or value_columns(table, MatrixOptions(), in_folder=False)
        or event_lists.event_columns(table, MatrixOptions())
        or segments.segment_columns(table, MatrixOptions())
        or long_matrix.long_columns(table, MatrixOptions())
    ):
        return False
    columns = [column for column, name in enumerate(table.header[:2000]) if column and plain(name) not in ANNOTATIONS]
    if any(endpoints.is_time(table.header[column]) for column in columns):
        return True
    return any(is_text(row[column]) for column in columns for row in table.head[1:]) and not _is_annotated_matrix(table)


def _is_annotated_matrix(table: Table) -> bool:
    """Whether a table's text only describes the features, or the samples, of a matrix."""
    try:
        layout = wide_layout(table, MatrixOptions(), KnownIds())
    except orientation.OrientationError:
        return True
    except InputError:
        return False
    if any(map(table.holds_text, layout.numbers[:2000])):
        return False
    if layout.patients_in == "rows":
        return orientation.look_like_features([table.header[column] for column in layout.numbers])
    names_features = plain(table.header[layout.ids[0]]) in FEATURE_IDS - {"name"}
    return names_features or bool(layout.samples) or orientation.look_like_features(table.first_cells(layout.ids[0]))
