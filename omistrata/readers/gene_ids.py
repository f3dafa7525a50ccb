"""HGNC's table of genes, and lists of features."""

from collections import defaultdict

from omistrata.cohort.gene_ids import Aliases
from omistrata.errors import InputError, examples
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.text_lines import TextLines

# As in HGNC's complete set, its custom downloads, and BioMart's
SYMBOL_COLUMNS = ("symbol", "approved_symbol", "hgnc_symbol", "gene_symbol", "gene_name")
ID_COLUMNS = (
    ("prev_symbol", "previous_symbols", "previous_symbol"),
    ("ensembl_gene_id", "ensembl_id", "ensembl_id_supplied_by_ensembl", "gene_stable_id"),
    ("entrez_id", "ncbi_gene_id", "entrez_gene_id", "ncbi_gene_id_supplied_by_ncbi", "entrezgene_id"),
    ("hgnc_id",),
)


def read_gene_ids(uri: str) -> Aliases:
    """Read each gene's symbol, with its former symbols and its Ensembl, Entrez and HGNC ids.

    An id that several genes have had names none of them, and a current symbol always names its own gene.

    Raises
    ------
    InputError
        If the table has no column of symbols, or none of other ids.
    """
    table = open_table(uri, TableOptions())
    symbol_column = table.find(*SYMBOL_COLUMNS)
    id_columns = [column for names in ID_COLUMNS if (column := table.find(*names)) is not None]
    if symbol_column is None or not id_columns:
        raise InputError(
            f"{uri} is not a table of gene ids. It needs the column 'symbol', and any of 'prev_symbol', "
            f"'ensembl_gene_id' and 'entrez_id'. It has {examples(table.header)}."
        )
    symbols, *others = table.text([symbol_column, *id_columns])
    genes_by_id = defaultdict(set)
    for cells in others:
        for symbol, listed in zip(symbols, cells.fill_null("").str.extract_all(r'[^|,\s"]+').to_list()):
            for other in listed if symbol else ():
                genes_by_id[other.upper().removesuffix(".0")].add(symbol)
    unambiguous = {other: genes.pop() for other, genes in genes_by_id.items() if len(genes) == 1}
    return Aliases.of(unambiguous) | Aliases.of({symbol: symbol for symbol in symbols if symbol})


def read_feature_list(uri: str) -> list[str]:
    """The first cell of each line. A header is no feature of any omics, so it does no harm."""
    cells = (
        line.replace(",", "\t").replace(";", "\t").split("\t")[0].strip().strip('"') for line in TextLines(uri).lines()
    )
    return list(filter(None, cells))
