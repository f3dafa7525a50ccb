"""Read clinical tables of any form, and hand each portal's own to its reader."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort import cells, ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.errors import InputError
from omistrata.readers.clinical import gdc, geo
from omistrata.readers.clinical.merging import merge_tables
from omistrata.readers.containers import InMemory
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.data_frames import is_data_frame, text_columns
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.text_lines import TextLines
from omistrata.storage import files

MAX_CELLS = 50_000_000
# The clinical tables in a download from the GDC or from cBioPortal.
IN_FOLDER = re.compile(rf"([^/]+/)?({gdc.CLINICAL_FILE}|{gdc.FOLLOW_UP_FILE}|data_clinical[^/]*\.txt)(\.gz)?")


def read_clinical(uris: Sequence[str | InMemory], options: TableOptions, id_column: str | None = None) -> ClinicalTable:
    """Read one clinical table, or several joined on the id they share, such as cBioPortal's patient and sample files.

    Parameters
    ----------
    uris : sequence of str or InMemory
        Tables, data frames, GEO series matrices, or folders from the GDC or cBioPortal.
    options : TableOptions
    id_column : str, optional
        A column to try first in joining them.

    Returns
    -------
    ClinicalTable
        With the rows of the first table that has a `sample_id`, or else of the first table.
    """
    paths = [path for uri in uris for path in _tables_of(uri)]
    tables = [gdc.by_patient(_read_table(path, options), id_column) for path in paths]
    tables.sort(key=lambda table: (not table.find("sample_id", "geo_accession"), gdc.is_visit_table(table)))
    joined = tables[0]
    for table in tables[1:]:
        joined = merge_tables(joined, table, id_column)
    return gdc.with_latest_contact(joined)


def has_rows(uri: str) -> bool:
    """Whether a text table has more than its header. The GDC ships every table, even if it has nothing for it."""
    return len(next(TextLines(uri).chunks(size=2**16), b"").strip().splitlines()) > 1


def as_clinical(place: str, columns: dict[str, pl.Series]) -> ClinicalTable:
    """Make a table from columns of trimmed text, in which every spelling of a missing value becomes null."""
    frame = pl.DataFrame(columns).select(
        pl.when(~pl.all().str.to_lowercase().is_in(cells.MISSING)).then(pl.all().str.normalize("NFC"))
    )
    return ClinicalTable(place, frame)


def frame_as_clinical(frame: Any, patients_in: str | None = None) -> ClinicalTable:
    """Make a table from a data frame, with ids in its index or in a column; or from an AnnData's or MuData's `obs`."""
    place = "the clinical data frame"
    header, columns = text_columns(place, frame if is_data_frame(frame) else frame.obs)
    return replace(_by_patient(place, header, columns, patients_in), decimal=".")


def _tables_of(uri: str | InMemory) -> Sequence[str | InMemory]:
    return _tables_in(uri) if isinstance(uri, str) and files.is_folder(uri) else [uri]


def _tables_in(folder: str) -> list[str]:
    paths = files.contents(folder)
    if files.is_archive(folder) and len(paths) == 1:
        return paths
    paths = [path for path in paths if IN_FOLDER.fullmatch(path[len(folder) + 1 :])]
    if not (paths := list(filter(has_rows, paths))):
        raise InputError(f"{folder} is a folder without a clinical.tsv or a data_clinical file. Name the table itself.")
    return paths


def _read_table(uri: str | InMemory, options: TableOptions) -> ClinicalTable:
    if isinstance(uri, InMemory):
        return replace(
            frame_as_clinical(uri.content(), patients_in=options.patients_in), decimal=options.decimal or "."
        )
    if geo.is_series_matrix(uri, options):
        return replace(as_clinical(uri, geo.sample_columns(uri, options)), decimal=options.decimal)
    table = open_table(uri, options)
    parts = []
    n_cells = 0
    for part, _ in table.read(range(len(table.header))):
        parts.append(part)
        n_cells += len(part) * len(part[0])
        if n_cells > MAX_CELLS:
            raise InputError(f"{uri} has over {MAX_CELLS:,} cells, the limit for a clinical table.")
    clinical = _by_patient(uri, table.header, [pl.concat(column) for column in zip(*parts)], options.patients_in)
    return replace(clinical, decimal=options.decimal, separator=table.separator)


def _by_patient(place: str, header: list[str], columns: list[pl.Series], patients_in: str | None) -> ClinicalTable:
    """The table with a row for each patient, and a name of its own for each column."""
    transposed = cells.plain(header[0]) in ("attribname", "hybridizationref")  # LinkedOmics and Firehose
    transposed |= ids.share_like_samples(header[1:]) > 0.5 > ids.share_like_samples(columns[0].to_list())
    if patients_in == "columns" or (transposed and not patients_in):
        rows = np.array([header, *zip(*columns)], dtype=object)
        header = ["sample", *rows[1:, 0]]
        columns = [pl.Series(list(row[1:])) for row in rows]
    named: dict[str, pl.Series] = {}
    for position, (name, column) in enumerate(zip(header, columns)):
        name = name or f"column {position + 1}"
        if (column != "").any() or name in header:
            named[name if named.get(name, column).equals(column) else f"{name} (again)"] = column
    return as_clinical(place, named)
