"""The layout of a matrix of samples and features: plain, LinkedOmics, Xena, cBioPortal, Firehose, GCT, GEO."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.cells import is_text, plain
from omistrata.cohort.column_names import ANNOTATIONS, CHROMOSOME_COLUMNS, END_COLUMNS, PROTEIN_GROUPS, START_COLUMNS
from omistrata.errors import InputError, examples, suggest
from omistrata.readers import orientation
from omistrata.readers.options import MatrixOptions
from omistrata.readers.orientation import MOST_ANNOTATIONS
from omistrata.readers.tables.table import Table
from omistrata.readers.wide.headings import check_ids, heading_rows
from omistrata.readers.wide.marks import unknown_measurement, without_shared_words
from omistrata.readers.wide.measurements import choose_measurement

# Where a sample has several measurements, the first of these that it has is taken.
MEASUREMENTS = ("beta_value", "normalized_count", "reads_per_million_miRNA_mapped", "RPKM", "raw_count")
# MaxQuant marks decoys and contaminants with a plus; DepMap says no to all but one profile of a model.
FEATURE_FLAGS = ("Reverse", "Potential contaminant", "Contaminant", "Only identified by site")
SAMPLE_FLAGS = ("IsDefaultEntryForModel", "is_default_entry")
ENTREZ_COLUMNS = ("Entrez_Gene_Id", "Entrez_ID", "Entrez", "Entrez_Gene", "NCBIGeneID", "Locus ID", "Gene_ID")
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
    skip = heading_rows(table)
    layout = _plain_layout(table.below(skip), used, options, hints)
    if skip:
        layout.skip = skip
        layout.notes.append(f"left out the rows under the header: {examples(' '.join(row[:3]) for row in rows[:skip])}")
    return layout


def _plain_layout(table: Table, used: list[int], options: MatrixOptions, hints: KnownIds) -> WideLayout:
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
    if table.in_memory and not (patients_in or layout.samples):
        patients_in, layout = "rows", _patients_in_rows(table, first, rest, hints)
    if not layout.numbers:
        raise InputError(f"{table.uri} has no columns of numbers. Is it an omics matrix?")
    if not layout.place:
        check_ids(table, layout.ids[0], list(layout.numbers[:50]), hints.samples, hints.features)
    # With known ids of which none match, that is the fault to name, and it is named later.
    if not (patients_in or layout.samples or hints.samples or hints.features):
        raise orientation.OrientationError(
            f"{table.uri}: nothing tells whether the patients are {examples(table.header[c] for c in layout.numbers)} "
            f"or {examples(table.first_cells(first)[:4])}. Set `patients_in` for this file to `columns` or `rows`."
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
    columns = {column: header[column] for column in layout.numbers}
    measurement = choose_measurement(columns, options.value, table.uri)
    if not measurement and not options.patients_in:
        measurement = unknown_measurement(columns, known, table.uri)
    if measurement:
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
    names = layout.samples or [header[column] for column in layout.numbers]
    if (cores := without_shared_words(names, known)) != names:
        layout.samples = cores
        layout.notes.append(f"read {names[0]!r} as {cores[0]!r}, and the other samples alike")
    return layout


def _feature_ids(table: Table, first: int) -> tuple[list[int], list[int]]:
    """The id columns; and the start and end, if features have no name but their place."""
    chromosome = table.find(*CHROMOSOME_COLUMNS)
    start = table.find(*START_COLUMNS, "position", "pos")
    row_numbers = orientation.has_numbered_rows(table, first) and orientation.counts_rows(table, first)
    if chromosome is not None and start is not None and (first == chromosome or row_numbers):
        end = table.find(*END_COLUMNS)
        return [chromosome], [start] if end is None else [start, end]
    entrez = table.find(*ENTREZ_COLUMNS)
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
