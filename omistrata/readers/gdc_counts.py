"""Count files from the Genomic Data Commons: one sample to a file, from STAR or HTSeq."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.cohort.cells import is_text
from omistrata.errors import InputError, suggest
from omistrata.readers.options import MatrixOptions, TableOptions
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.open_table import open_table
from omistrata.storage import files
from omistrata.storage.matrix import Chunk
from omistrata.threads import in_order

_ENDING = re.compile(
    r"(\.rna_seq)?[._]((augmented_)?star_gene_counts\.tsv|(htseq[._])?counts(\.t(xt|sv))?)(\.gz)?$", re.IGNORECASE
)


def is_count_file(uri: str) -> bool:
    """Whether a file is named as the GDC names one sample's counts."""
    return bool(re.search(r"(star_gene_counts\.tsv|htseq[._]counts(\.txt)?)(\.gz)?$", uri, re.IGNORECASE))


@dataclass
class CountFiles:
    """The count files and the sample sheets of a folder.

    Attributes
    ----------
    paths, sheets : list of str
    """

    paths: list[str]
    sheets: list[str]

    @classmethod
    def find(cls, uri: str) -> "CountFiles":
        """List a folder, or take one file."""
        paths = [f"{uri}/{name}" for name in files.names(uri, deep=True)] if files.is_folder(uri) else [uri]
        sheets = [path for path in paths if "sample_sheet" in path.rsplit("/", 1)[1].lower()]
        paths = [path for path in paths if _ENDING.search(path) and "/." not in path[len(uri) :]]
        if not paths:
            raise InputError(f"{uri} is a folder without GDC count files (*star_gene_counts.tsv or *.counts).")
        return cls(paths, sheets)

    def samples(self) -> list[str]:
        """Each file's sample, from a sample sheet or else from the file's name."""
        sample_of_file = {name: sample for sheet in self.sheets for name, sample in _sample_sheet(sheet)}
        file_names = [path.rsplit("/", 1)[1].removesuffix(".gz") for path in self.paths]
        return [sample_of_file.get(name, _ENDING.sub("", name)) for name in file_names]

    def notes(self) -> list[str]:
        """How the files are read."""
        naming = "the sample sheet" if self.sheets else "their files, as the folder has no gdc_sample_sheet"
        return [f"{len(self.paths):,} GDC count files; samples are named by {naming}"]


def read_counts(uri: str, options: MatrixOptions) -> OmicsStream:
    """Read a folder of count files, or one file.

    A sample sheet in the folder names the samples; without one, the files' names do. The option `value` names
    the column of a STAR file, by default `unstranded`.
    """
    found = CountFiles.find(uri)
    return OmicsStream(uri, found.samples(), [count_matrix(found.paths, found.paths[0], options, 2)], found.notes())


def count_matrix(paths: list[str], reference: str, options: MatrixOptions, threads: int) -> Chunk:
    """The genes of the file `reference`, and their counts in each of `paths`, as genes × files."""
    genes, _ = _counts(reference, options)
    values = np.empty((len(genes), len(paths)), np.float32)
    for column, (listed, counts) in enumerate(in_order(lambda path: _counts(path, options), paths, threads)):
        if not listed.sort().equals(genes.sort()):
            raise InputError(
                f"{paths[column]} lists other genes ({len(listed):,}) than {reference} ({len(genes):,}). "
                "It is cut short, or from another pipeline or release; download the files together."
            )
        values[genes.arg_sort().to_numpy(), column] = counts[listed.arg_sort().to_numpy()]
    return genes, values


def _sample_sheet(uri: str) -> list[tuple[str, str]]:
    table = open_table(uri, TableOptions())
    name = table.find("File Name")
    sample = table.find("Sample ID")
    if name is None or sample is None:
        raise InputError(f"{uri} lacks the columns 'File Name' and 'Sample ID' of a GDC sample sheet.")
    names, samples = table.text([name, sample])
    return list(zip(names.str.strip_suffix(".gz"), samples))


def _counts(uri: str, options: MatrixOptions) -> Chunk:
    """One file's genes, and their counts, of shape (n_genes,)."""
    table = open_table(uri, options)
    wanted = options.value or "unstranded"
    column = 1 if len(table.header) == 2 else table.find(wanted)
    if column is None:
        raise InputError(f"{uri} has no column {wanted!r}; set `value`. {suggest(wanted, table.header[1:])}")
    headless = not is_text(table.header[column])  # HTSeq: the first line is a gene
    text, numbers = zip(*table.read([0], [column], skip=-1 if headless else 0))
    return pl.concat([part[0] for part in text]), np.concatenate(numbers)[:, 0]
