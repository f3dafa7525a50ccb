"""Who was sequenced, which a list of mutations leaves out for those who have none."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from omistrata.readers.events.panels import Panels
from omistrata.readers.options import MatrixOptions
from omistrata.readers.tables.table import Table
from omistrata.readers.tables.text_lines import TextLines
from omistrata.storage import files


@dataclass
class Sequencing:
    """What a list does not tell by itself: who was sequenced, and for which genes.

    Attributes
    ----------
    samples : list of str
        To keep, as zeros, even if the list has no row for them.
    panels : Panels
    genes : sequence of str
        A saved model's, which a panel may lack though no row names them.
    """

    samples: list[str]
    panels: Panels = field(default_factory=Panels)
    genes: Sequence[str] = ()

    @classmethod
    def of(cls, table: Table, kind: str, options: MatrixOptions, genes: Sequence[str]) -> "Sequencing":
        """From the list's own comment, the `sequenced` file or a case list, and the panels beside the list."""
        names = ("sv", "sequenced") if kind == "fusions" else ("sequenced",)
        case_lists = (f"{files.parent(table.uri)}/case_lists/cases_{name}.txt" for name in names)
        samples = _ids_in([line for line in table.preamble if line.startswith("#sequenced_samples")])
        samples += listed_samples(options.sequenced or next(filter(files.exists, case_lists), None))
        panels = Panels.beside(table.uri, kind)
        return cls(samples, panels, genes if panels.of_sample else ())


def listed_samples(uri: str | None) -> list[str]:
    """The ids in a plain list or a cBioPortal case list, if there is one."""
    lines = TextLines(uri).lines() if uri else []
    return _ids_in([line for line in lines if line.startswith("case_list_ids")] or lines)


def _ids_in(lines: list[str]) -> list[str]:
    return [sample for line in lines for sample in line.split(":", 1)[-1].split()]
