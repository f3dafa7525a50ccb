"""The GDC's sample sheet: the patient and the tissue of each downloaded file."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from omistrata.cohort import ids
from omistrata.errors import InputError
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.open_table import open_table

# Sheets had `Sample Type` until 2025, and have `Tissue Type` and `Tumor Descriptor` since.
TISSUE_COLUMNS = ("Sample Type", "Tissue Type", "Tumor Descriptor")
# The first that a sample's description matches counts. Any other sample is a primary tumour.
TISSUES = {"normal": r"\bnormal|peritumoral|control", "metastatic": "metasta", "recurrent": "recurren|relapse"}


class SheetRow(NamedTuple):
    """A file's sample. `case` is empty where the sheet has no such column."""

    sample: str
    case: str
    tissue: str


def read_sample_sheet(uri: str) -> dict[str, SheetRow]:
    """Each file's sample, by the file's name without `.gz`. Of a tumour and its matched normal, the tumour."""
    table = open_table(uri, TableOptions())
    found = {name: table.find(name) for name in ("File Name", "Sample ID", "Case ID", *TISSUE_COLUMNS)}
    columns = {name: column for name, column in found.items() if column is not None}
    if "File Name" not in columns or "Sample ID" not in columns:
        raise InputError(f"{uri} lacks the columns 'File Name' and 'Sample ID' of a GDC sample sheet.")
    rows = (dict(zip(columns, cells)) for cells in zip(*table.text(list(columns.values()))))
    return {row["File Name"].removesuffix(".gz"): _tumour(row) for row in rows}


def _tumour(row: dict[str, str]) -> SheetRow:
    """A file that was made from several samples lists them all in each cell."""
    samples = []
    for position, sample in enumerate(row["Sample ID"].split(",")):
        case, *words = ((row.get(name, "").split(",")[: position + 1])[-1] for name in ("Case ID", *TISSUE_COLUMNS))
        matching = (tissue for tissue, pattern in TISSUES.items() if re.search(pattern, " ".join(words).lower()))
        samples.append(SheetRow(sample.strip(), case.strip(), next(matching, "primary")))
    return min(samples, key=lambda one: (one.tissue == "normal" or ids.is_normal(one.sample), one.sample))


def sample_names(rows: dict[str, SheetRow], known: Collection[str]) -> dict[str, str]:
    """Give each file an id of its own, from which `omistrata.cohort.ids.choose` can tell patient and tissue.

    A barcode stays, and so does a sample id if the clinical table uses those. Otherwise a patient's first primary
    tumour takes the case id, and their other samples are `omistrata.cohort.ids.described`.

    Parameters
    ----------
    rows : dict of str to SheetRow
        By the file's name.
    known : collection of str
        The patients of the clinical table.
    """
    n_samples = len({row.case or row.sample for row in rows.values() if ids.patient(row.sample) in known})
    n_cases = len({row.case for row in rows.values() if ids.patient(row.case) in known})
    by_sample = n_samples > 0 and n_samples >= n_cases
    taken: Counter[str] = Counter()
    names = {}
    for file, row in sorted(rows.items(), key=lambda item: (item[1].sample, item[0])):
        keeps_id = by_sample or not row.case or bool(ids.barcode(row.sample))
        owner = row.sample if keeps_id else row.case
        tissue = "primary" if by_sample else row.tissue  # the clinical table then speaks for each sample
        is_plain = (tissue == "primary" or ids.barcode(row.sample)) and not taken[owner]
        taken[owner] += bool(is_plain)
        names[file] = owner if is_plain else ids.described(owner, tissue, f"{row.sample}, {file.split('.')[0]}")
    return names
