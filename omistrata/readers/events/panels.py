"""Which genes each sample was sequenced for, from the files that cBioPortal and GENIE keep beside a list."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.errors import examples
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.text_lines import TextLines
from omistrata.storage import files

# Tables of samples that may name their panels. The first that does counts.
PANEL_MATRICES = ("data_gene_panel_matrix.txt", "data_gene_matrix.txt")
CLINICAL_TABLE = "data_clinical_sample.txt"  # only where the panels' own files are there
PANEL_COLUMNS = {
    "mutations": ("mutations", "mutations_extended", "SEQ_ASSAY_ID", "GENE_PANEL"),
    "fusions": ("structural_variants", "sv", "fusion", "mutations", "SEQ_ASSAY_ID", "GENE_PANEL"),
}
PANEL_FOLDERS = ("", "/gene_panels")
NO_PANEL = re.compile(r"(?i)|n/?a|w[xeg]s([\W_].*)?|whole.*|exome")


@dataclass
class Panels:
    """The targeted panels of a study. A sample without one was sequenced for every gene.

    Attributes
    ----------
    of_sample : dict of str to str
        Each sample's panel.
    genes : dict of str to list of str
        The genes of those panels whose files are there.
    """

    of_sample: dict[str, str] = field(default_factory=dict)
    genes: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def beside(cls, uri: str, kind: str) -> "Panels":
        """Read the panels that the folder of a list of "mutations" or "fusions" describes, if any."""
        folder = files.parent(uri)
        genes = _panel_genes(folder)
        names = (*PANEL_MATRICES, CLINICAL_TABLE) if genes else PANEL_MATRICES
        for listing in filter(files.exists, (f"{folder}/{name}" for name in names)):
            table = open_table(listing, TableOptions())
            sample, panel = table.find("SAMPLE_ID"), table.find(*PANEL_COLUMNS[kind])
            if sample is not None and panel is not None and table.holds_text(panel):
                named = {name: its for name, its in zip(*table.text([sample, panel])) if not NO_PANEL.fullmatch(its)}
                return cls(named, genes)
        return cls()

    def mask(self, values: np.ndarray, genes: pl.Series, samples: list[str], calls: pl.DataFrame) -> list[str]:
        """Make missing each zero of a gene that its sample's panel does not cover.

        Parameters
        ----------
        values : ndarray of shape (n_genes, n_samples)
            Changed in place.
        genes : polars.Series of str
        samples : list of str
        calls : polars.DataFrame
            The `sample` and `gene` of every call, silent or not. They stand in for a panel whose file is not there.

        Returns
        -------
        list of str
            Notes on what was done.
        """
        panel_of = {ids.spelling(sample): panel for sample, panel in self.of_sample.items()}
        panels = np.array([panel_of.get(ids.spelling(sample), "") for sample in samples])
        used = sorted(set(panels.tolist()) - {""})
        unlisted = [panel for panel in used if panel not in self.genes]
        if unlisted and len(set(panels)) == 1:
            return []  # every gene of the list is on the one panel
        for panel in used:
            columns = np.flatnonzero(panels == panel)
            on_panel = calls.filter(pl.col("sample").is_in([samples[column] for column in columns]))
            covered = [gene.upper() for gene in self.genes.get(panel) or on_panel["gene"].unique()]
            cells = np.ix_(~genes.str.to_uppercase().is_in(covered).to_numpy(), columns)
            values[cells] = np.where(values[cells] == 0, np.nan, values[cells])
        notes = [f"{np.isnan(values).sum():,} values are missing: the sample's panel lacks the gene"] if used else []
        if unlisted:
            notes.append(
                f"{examples(unlisted)} have no data_gene_panel_ file beside the list, "
                "so each is taken to cover the genes in which it has any call"
            )
        return notes


def _panel_genes(folder: str) -> dict[str, list[str]]:
    genes = {}
    for place in (folder + below for below in PANEL_FOLDERS):
        for name in files.names_if_allowed(place):
            if re.fullmatch(r"(data_)?gene_panel_(?!matrix).+\.txt", name):
                keys = dict(re.findall(r"(?m)^(\w+):\s*(.*\S)", "\n".join(TextLines(f"{place}/{name}").lines())))
                if "stable_id" in keys and "gene_list" in keys:
                    genes[keys["stable_id"]] = keys["gene_list"].split()
    return genes
