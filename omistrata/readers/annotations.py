"""Tables about features: their lengths, their genes, and sets of genes."""

import re

import numpy as np
import polars as pl

from omistrata.cohort.cells import MISSING, is_text
from omistrata.errors import InputError, examples
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.text_lines import TextLines

GENE_COLUMNS = ("gene", "genes", "symbol", "gene_symbol", "hugo_symbol", "gene_name", "ucsc_refgene_name")


def unversioned(feature: str) -> str:
    """An Ensembl id without its version; any other id as it is."""
    return re.sub(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", feature)


def read_lengths(uri: str, features: list[str], notes: list[str]) -> np.ndarray:
    """Each feature's length, NaN where the table has none."""
    table = open_table(uri, TableOptions())
    column = table.find("length", "gene_length", "effective_length") or 1
    text, numbers = zip(*table.read([0], [column], skip=0 if is_text(table.header[column]) else -1))
    known = dict(zip(map(unversioned, pl.concat([part[0] for part in text])), np.concatenate(numbers)[:, 0]))
    lengths = np.array([known.get(unversioned(feature), np.nan) for feature in features], np.float32)
    lengths[lengths <= 0] = np.nan
    if 2 * (lacking := int(np.isnan(lengths).sum())) > len(features):
        raise InputError(
            f"{uri} has no length for {lacking:,} of {len(features):,} features, and TPM needs them.\n"
            f"  the omics has {examples(features)}\n  the table has {examples(known)}"
        )
    if lacking:
        notes.append(f"left out {lacking:,} features without a length")
    return lengths


def read_gene_map(uri: str) -> dict[str, list[str]]:
    """Each feature's genes. A feature may have several rows, or several genes in a cell."""
    table = open_table(uri, TableOptions())
    named = table.find(*GENE_COLUMNS)
    features, genes = table.text([0, named or 1])
    found: dict[str, list[str]] = {}
    for feature, cell in [*([] if named else [table.header[:2]]), *zip(features, genes)]:
        symbols = [gene.strip() for gene in re.split(r"[;,]|///", cell)]
        found.setdefault(unversioned(feature), []).extend(gene for gene in symbols if gene.casefold() not in MISSING)
    return found


def read_gene_sets(uri: str) -> list[tuple[str, str, list[str]]]:
    """The name, description and upper-case genes of each line of a GMT file."""
    source = TextLines(uri)
    rows = [line.split("\t") for line in source.decode(b"".join(source.chunks())).splitlines() if line.strip()]
    if not (sets := [(row[0], row[1], " ".join(row[2:]).upper().split()) for row in rows if len(row) > 2]):
        raise InputError(
            f"{uri} is not a GMT file: each line needs a name, a description and genes, separated by tabs."
        )
    return sets
