"""Matrices with a column or a row for each sample: plain, LinkedOmics, Xena, cBioPortal, Firehose, GCT, GEO."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.cells import is_text, plain
from omistrata.cohort.column_names import ANNOTATIONS, CHROMOSOME_COLUMNS, END_COLUMNS, PROTEIN_GROUPS, START_COLUMNS
from omistrata.errors import InputError, examples, suggest
from omistrata.readers import orientation, summaries
from omistrata.readers.cleaning import check_size
from omistrata.readers.measurements import choose_measurement
from omistrata.readers.options import MatrixOptions
from omistrata.readers.orientation import MOST_ANNOTATIONS
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.table import Rows, Table
from omistrata.readers.tables.text_table import TextTable
from omistrata.storage.matrix import Chunk

# Where a sample has several measurements, the first of these that it has is taken.
MEASUREMENTS = ("beta_value", "normalized_count", "reads_per_million_miRNA_mapped", "RPKM", "raw_count")
# MaxQuant marks decoys and contaminants with a plus; DepMap says no to all but one profile of a model.
FEATURE_FLAGS = ("Reverse", "Potential contaminant", "Contaminant", "Only identified by site")
SAMPLE_FLAGS = ("IsDefaultEntryForModel", "is_default_entry")
LEAST_INTENSITY = 100  # a table of protein groups with nothing between 0 and this holds intensities, and not counts


@dataclass(frozen=True)
class KnownIds:
    """Names from elsewhere that tell samples from features: the clinical table's, or a model's."""

    samples: Sequence[str] = ()
    features: Sequence[str] = ()


@dataclass
class WideLayout:
    """Which columns of a wide table hold what. Columns are given by position.

    Attributes
    ----------
    patients_in : {"rows", "columns"}
    ids : list of int
        The id column, then the one that stands in where it is blank.
    numbers : sequence of int
        The columns of values. Where they lie side by side, a range.
    skip : int
        Rows of sample annotation under the header.
    declared : int or None
        The number of rows, where the file states it.
    samples : list of str or None
        Their ids, where those are not simply the names of the columns.
    place : list of int
        The start and end, where the id column is a chromosome.
    flags : list of int
        Columns that mark rows to leave out.
    zero_is_missing : bool
    notes : list of str
    """

    patients_in: str
    ids: list[int]
    numbers: Sequence[int]
    skip: int = 0
    declared: int | None = None
    samples: list[str] | None = None
    place: list[int] = field(default_factory=list)
    flags: list[int] = field(default_factory=list)
    zero_is_missing: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def text(self) -> list[int]:
        """The columns that are read as text."""
        return [*self.ids, *self.place, *self.flags]


@dataclass
class RowCounts:
    """What was found in the rows of a wide table.

    Attributes
    ----------
    rows : int
    flagged : int
        Rows that were left out.
    zeros : int
        Values that were made missing.
    """

    rows: int = 0
    flagged: int = 0
    zeros: int = 0

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(self.rows + other.rows, self.flagged + other.flagged, self.zeros + other.zeros)


def wide_layout(table: Table, options: MatrixOptions, hints: KnownIds) -> WideLayout:
    """Work out a wide table's layout from its header and first rows.

    Parameters
    ----------
    table : Table
    options : MatrixOptions
        Its `patients_in` and `value` overrule what the table suggests.
    hints : KnownIds

    Returns
    -------
    WideLayout
    """
    layout = _layout(table, options, hints)
    if layout.numbers and len(span := range(layout.numbers[0], layout.numbers[-1] + 1)) == len(layout.numbers):
        layout.numbers = span
    return layout


def _layout(table: Table, options: MatrixOptions, hints: KnownIds) -> WideLayout:
    header, rows = table.header, table.head
    used = [column for column, name in enumerate(header) if name or any(row[column] for row in rows)]
    if table.preamble and table.preamble[0].startswith(("#1.2", "#1.3")):
        return _gct(table, used)
    if plain(header[0]) == "hybridizationref" and all(is_text(rows[0][column]) for column in used[1:]):
        return WideLayout("columns", ids=[0], numbers=_firehose_columns(table, used[1:], options.value), skip=1)
    if (first := orientation.trailing_id_column(table, used)) is not None:
        rest = used[:-1]
    else:
        first = orientation.id_column(table, used)
        rest = used[used.index(first) + 1 :]
    if not rest:
        raise InputError(f"{table.uri} has no columns of numbers.")
    patients_in = options.patients_in or orientation.patients_in(table, first, rest, hints.samples, hints.features)
    if patients_in == "rows":
        layout = _patients_in_rows(table, first, rest, hints)
    else:
        layout = _patients_in_columns(table, first, rest, options, hints)
    if not layout.numbers:
        raise InputError(f"{table.uri} has no columns of numbers. Is it an omics matrix?")
    row_names = table.first_cells(first)
    samples = [header[column] for column in layout.numbers[:50]] if patients_in == "columns" else row_names
    if _are_measurements(samples) or (_are_measurements(row_names) and table.holds_text(rest[-1])):
        raise InputError(
            f"{table.uri} has numbers where ids should be. It needs a header line, and ids in its first column. "
            "If the header is further down, set `header_line`."
        )
    return layout


def _patients_in_rows(table: Table, first: int, rest: list[int], hints: KnownIds) -> WideLayout:
    annotations = orientation.sample_annotations(table, rest)
    id_column = orientation.sample_id_column(table, first, annotations, hints.samples)
    numbers = sorted(set(rest) - set(annotations))
    by_model = plain(table.header[id_column]) == "modelid"
    flags = [column for column in _flag_columns(table, SAMPLE_FLAGS) if by_model and column in annotations]
    return WideLayout("rows", ids=[id_column], numbers=numbers, flags=flags)


def _patients_in_columns(
    table: Table, first: int, rest: list[int], options: MatrixOptions, hints: KnownIds
) -> WideLayout:
    header = table.header
    known = set(map(ids.patient, hints.samples))
    id_columns, place = _feature_ids(table, first)
    layout = WideLayout("columns", ids=id_columns, numbers=[], place=place)

    def has_annotation_name(column: int) -> bool:
        return plain(header[column]) in ANNOTATIONS and ids.patient(header[column]) not in known

    def is_annotation(column: int) -> bool:
        is_sample = ids.patient(header[column]) in known or ids.barcode(header[column])
        return has_annotation_name(column) or column in layout.flags or (table.holds_text(column) and not is_sample)

    layout.flags = [
        column for column in _flag_columns(table, FEATURE_FLAGS) if set(table.first_cells(column)) <= {"", "+", "NA"}
    ]
    # Text among the samples' columns is a fault, and not an annotation.
    annotations = {*takewhile(is_annotation, rest), *takewhile(is_annotation, rest[::-1]), *layout.flags, *layout.place}
    annotations.update(filter(has_annotation_name, (*rest[:MOST_ANNOTATIONS], *rest[-MOST_ANNOTATIONS:])))
    layout.numbers = [column for column in rest if column not in annotations]
    if measurement := choose_measurement(
        {column: header[column] for column in layout.numbers}, options.value, table.uri
    ):
        layout.numbers = list(measurement.samples)
        layout.zero_is_missing = measurement.zero_is_missing
        if not any(ids.patient(header[column]) in known for column in layout.numbers):
            layout.samples = list(measurement.samples.values())
        if measurement.name:
            layout.notes.append(f"took each sample's {measurement.name!r}")
        if measurement.others:
            layout.notes.append(f"left out the measurements {examples(measurement.others, 8)}")
    elif plain(header[first]) in PROTEIN_GROUPS:
        layout.zero_is_missing = _are_intensities(table, layout.numbers)
    return layout


def _feature_ids(table: Table, first: int) -> tuple[list[int], list[int]]:
    """The id columns; and the start and end, if features have no name but their place."""
    chromosome = table.find(*CHROMOSOME_COLUMNS)
    start = table.find(*START_COLUMNS, "position", "pos")
    row_numbers = orientation.has_numbered_rows(table, first) and orientation.counts_rows(table, first)
    if chromosome is not None and start is not None and (first == chromosome or row_numbers):
        end = table.find(*END_COLUMNS)
        return [chromosome], [start] if end is None else [start, end]
    entrez = table.find("entrez_gene_id")
    if entrez is None and orientation.has_numbered_rows(table, 0) and not orientation.counts_rows(table, 0):
        entrez = 0
    return [first] if entrez is None or entrez == first else [first, entrez], []


def _flag_columns(table: Table, names: Iterable[str]) -> list[int]:
    wanted = set(map(plain, names))
    ends = {*range(len(table.header))[:MOST_ANNOTATIONS], *range(len(table.header))[-MOST_ANNOTATIONS:]}
    return [column for column in sorted(ends) if plain(table.header[column]) in wanted]


def _are_intensities(table: Table, columns: Sequence[int]) -> bool:
    first = pl.Series([row[column] for row in table.head for column in columns[:200]], dtype=pl.String)
    values = first.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls().drop_nans().to_numpy()
    measured = values[values != 0]
    return bool(len(measured)) and bool(measured.min() >= LEAST_INTENSITY)


def _are_measurements(cells: list[str]) -> bool:
    """Whether most cells have three decimals or more, which no id has."""
    return 2 * sum(bool(re.fullmatch(r"-?\d+[.,]\d{3,}", cell)) for cell in cells) > len(cells)


def read_wide(table: Table, layout: WideLayout) -> OmicsStream:
    """Read a wide table, as `wide_layout` found it laid out."""
    names = column_ids(table, layout)
    notes = layout_notes(table, layout)
    if layout.patients_in == "columns":
        window = summaries.window_rows(len(names)) if isinstance(table, TextTable) else None
        return OmicsStream(table.uri, names, _feature_rows(table, layout), notes, window=window)
    (samples, *flags), blocks = table.transposed(layout.text, layout.numbers)
    kept = ~_flagged(flags, layout, len(samples))
    notes += row_notes(table, layout, RowCounts(len(samples), flagged=int((~kept).sum())))

    def chunks() -> Iterator[Chunk]:
        done = 0
        for block in blocks:
            yield pl.Series(names[done : done + len(block)]), block if kept.all() else block[:, kept]
            done += len(block)

    return OmicsStream(table.uri, samples.filter(kept).to_list(), chunks(), notes)


def column_ids(table: Table, layout: WideLayout) -> list[str]:
    """The samples or the features that the columns of values hold."""
    if layout.patients_in == "rows":
        check_size(table.uri, 0, len(layout.numbers))
    return layout.samples or [table.header[column] for column in layout.numbers]


def layout_notes(table: Table, layout: WideLayout) -> list[str]:
    """How a table is read, and which of its columns are left out."""
    notes = [f"patients are in {layout.patients_in}", *layout.notes]
    taken = {*layout.numbers, layout.ids[0], *layout.place}
    others = {name for column, name in enumerate(table.header) if name and column not in taken}
    if others := others - {table.header[column] for column in layout.numbers}:
        notes.append(f"left out the {'' if layout.notes else 'annotation '}columns {examples(sorted(others))}")
    return notes


def named_rows(rows: Rows, layout: WideLayout) -> tuple[Chunk, RowCounts]:
    """Give each of some rows its id, leave out the flagged ones, and make zeros missing where they mean that."""
    text, values = rows
    columns = dict(zip(layout.text, text))
    names = columns[layout.ids[0]]
    counts = RowCounts(rows=len(names))
    for column in layout.ids[1:]:
        names = names.zip_with(~names.is_in(["", "NA"]), columns[column])
    for mark, column in zip(":-", layout.place):
        names = names + mark + columns[column]
    if layout.flags:
        kept = ~_flagged([columns[column] for column in layout.flags], layout, len(names))
        names, values = names.filter(kept), values[kept]
        counts.flagged = int((~kept).sum())
    if layout.zero_is_missing:
        counts.zeros = int(np.count_nonzero(values == 0))
        values = np.where(values == 0, np.float32(np.nan), values)
    return (names, values), counts


def row_notes(table: Table, layout: WideLayout, counts: RowCounts) -> list[str]:
    """What was left out of all of a table's rows. Raises `InputError` if the file announces another number of them."""
    if layout.declared not in (None, counts.rows):
        raise InputError(
            f"{table.uri}: line 2 announces {layout.declared:,} rows, but there are {counts.rows:,}. "
            "Download the file again if it was cut short, or correct that line."
        )
    notes = []
    if counts.flagged and layout.patients_in == "rows":
        notes.append(f"left out {counts.flagged:,} rows that are not their model's default entry")
    elif counts.flagged:
        marks = examples(table.header[column] for column in layout.flags)
        notes.append(f"left out {counts.flagged:,} features marked {marks}")
    if counts.zeros:
        notes.append(f"{counts.zeros:,} intensities of 0 mean not quantified, and are missing")
    return notes


def _flagged(flags: list[pl.Series], layout: WideLayout, n_rows: int) -> np.ndarray:
    marks = ["no", "false"] if layout.patients_in == "rows" else ["+"]
    flagged = np.zeros(n_rows, bool)
    for flag in flags:
        flagged |= flag.str.to_lowercase().is_in(marks).to_numpy()
    return flagged


def _feature_rows(table: Table, layout: WideLayout) -> Generator[Chunk, None, list[str]]:
    """Yield the features in chunks, and return notes on what was left out."""
    total = RowCounts()
    for rows in table.read(layout.text, layout.numbers, layout.skip):
        chunk, counts = named_rows(rows, layout)
        total += counts
        yield chunk
    return row_notes(table, layout, total)


def _gct(table: Table, used: list[int]) -> WideLayout:
    sizes = [int(size) for size in table.preamble[1].replace(table.separator, " ").split() if size.isdigit()]
    # Version 1.3 also counts the annotations of rows and of columns. Version 1.2 has one and none.
    sizes += [1, 0] if len(sizes) == 2 else [0, 0, 0, 0]
    n_rows, n_samples, row_fields, column_fields = sizes[:4]
    if n_samples != len(used) - 1 - row_fields:
        raise InputError(f"{table.uri}: line 2 announces {n_samples:,} samples, and the header disagrees.")
    return WideLayout("columns", ids=[0], numbers=used[1 + row_fields :], skip=column_fields, declared=n_rows)


def _firehose_columns(table: Table, columns: list[int], wanted: str | None) -> list[int]:
    """The columns of one measurement, where a second header row names what each column holds."""
    kinds = {plain(table.head[0][column]): table.head[0][column] for column in columns}
    defaults = kinds if len(kinds) == 1 else MEASUREMENTS
    choices = [wanted] if wanted else defaults
    chosen = next((kind for kind in map(plain, choices) if kind in kinds), None)
    if chosen is None:
        raise InputError(
            f"{table.uri} has several columns for each sample. Set `value` for this file in the study. "
            + suggest(wanted or "", kinds.values())
        )
    return [column for column in columns if plain(table.head[0][column]) == chosen]
