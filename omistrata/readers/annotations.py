"""Tables about features: their lengths, their genes, and sets of genes.

A feature is looked up by `omistrata.cohort.feature_ids.matching_rows`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from omistrata.cohort.cells import MISSING, is_text
from omistrata.cohort.feature_ids import feature_keys, matching_rows
from omistrata.errors import InputError, examples
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.text_lines import TextLines

GENE_COLUMNS = ("gene", "genes", "symbol", "gene_symbol", "hugo_symbol", "gene_name", "ucsc_refgene_name")


class FeatureLengths(NamedTuple):
    """The lengths of an omics' features, for TPM.

    Attributes
    ----------
    values : ndarray of float32, of shape (n_features,)
        In the table's unit, usually bases. NaN where the table has no positive length.
    notes : list of str
        What to tell the user about features without one.
    """

    values: np.ndarray
    notes: list[str]


def read_feature_lengths(uri: str, features: Sequence[str]) -> FeatureLengths:
    """Read each feature's length. Of several rows for one feature, the last counts.

    Parameters
    ----------
    uri : str
        A table with ids in its first column, and lengths in its second or in one named for them.
    features : sequence of str, of length n_features

    Raises
    ------
    InputError
        If most features have no length.
    """
    table = open_table(uri, TableOptions())
    column = table.find("length", "gene_length", "effective_length") or 1
    has_header = is_text(table.header[column])
    text, numbers = zip(*table.read([0], [column], skip=0 if has_header else -1))
    listed_ids = pl.concat([part[0] for part in text]).to_list()
    listed_lengths = np.concatenate(numbers)[:, 0]
    rows_by_feature = matching_rows(features, listed_ids)
    lengths = np.array([listed_lengths[rows[-1]] if rows else np.nan for rows in rows_by_feature], np.float32)
    lengths[lengths <= 0] = np.nan
    n_lacking = int(np.isnan(lengths).sum())
    if 2 * n_lacking > len(features):
        raise InputError(
            f"{uri} has no length for {n_lacking:,} of {len(features):,} features, and TPM needs them.\n"
            f"  the omics has {examples(features)}\n  the table has {examples(dict.fromkeys(listed_ids))}"
        )
    return FeatureLengths(lengths, [f"left out {n_lacking:,} features without a length"] if n_lacking else [])


def read_gene_symbols(uri: str | None, features: Sequence[str]) -> list[list[str]]:
    """Give each feature its gene symbols, in upper case like those of `read_gene_sets`.

    Parameters
    ----------
    uri : str or None
        A table of feature and gene. A feature may have several rows, or several genes in a cell.
    features : sequence of str, of length n_features

    Returns
    -------
    list of list of str, of length n_features
        Where no table gives a feature a gene, its id stands in: without decorations, or split at each ``|``.

    Examples
    --------
    >>> read_gene_symbols(None, ["Tp53", "EGFR|1956", "MYC (4609)"])
    [['TP53'], ['EGFR', '1956'], ['MYC']]
    """
    listed_ids, gene_cells = _gene_table(uri) if uri else ([], [])
    symbols = []
    for feature, key, rows in zip(features, feature_keys(features), matching_rows(features, listed_ids)):
        genes = [gene for row in rows for gene in _split_genes(gene_cells[row])]
        own = feature.split("|") if "|" in feature else [key]
        symbols.append([gene.upper() for gene in genes or own])
    return symbols


def read_probe_genes(uri: str, features: Sequence[str]) -> dict[str, str]:
    """The gene of each feature that the table `uri` gives exactly one. A probe of several genes measures none."""
    listed_ids, gene_cells = _gene_table(uri)
    rows_by_feature = matching_rows(features, listed_ids)
    genes = [{gene for row in rows for gene in _split_genes(gene_cells[row])} for rows in rows_by_feature]
    return {feature: found.pop() for feature, found in zip(features, genes) if len(found) == 1}


def read_gene_sets(uri: str) -> list[tuple[str, str, list[str]]]:
    """Read the name, description and upper-case genes of each line of a GMT file."""
    rows = [line.split("\t") for line in TextLines(uri).lines() if line.strip()]
    gene_sets = [(row[0], row[1], " ".join(row[2:]).upper().split()) for row in rows if len(row) > 2]
    if not gene_sets:
        raise InputError(
            f"{uri} is not a GMT file: each line needs a name, a description and genes, separated by tabs."
        )
    return gene_sets


def _gene_table(uri: str) -> tuple[list[str], list[str]]:
    """The feature and the cell of genes of each row. Without a column named for genes, the header is a row too."""
    table = open_table(uri, TableOptions())
    gene_column = table.find(*GENE_COLUMNS)
    features, gene_cells = table.text([0, gene_column or 1])
    if gene_column:
        return features.to_list(), gene_cells.to_list()
    return [table.header[0], *features], [table.header[1], *gene_cells]


def _split_genes(cell: str) -> list[str]:
    genes = (gene.strip() for gene in re.split(r"[;,]|///", cell))
    return [gene for gene in genes if gene.casefold() not in MISSING]
