"""Matrices with a column or a row for each sample: plain, LinkedOmics, Xena, cBioPortal, Firehose, GCT, GEO."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.cells import is_text, plain
from omistrata.cohort.column_names import ANNOTATIONS, CHROMOSOME_COLUMNS, END_COLUMNS, PROTEIN_GROUPS, START_COLUMNS
from omistrata.errors import InputError, examples, suggest
from omistrata.readers import orientation
from omistrata.readers.measurements import choose_measurement
from omistrata.readers.options import MatrixOptions
from omistrata.readers.orientation import MOST_ANNOTATIONS
from omistrata.readers.stream import OmicsStream, check_size
from omistrata.readers.tables.table import Table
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
    patients_in: str
    ids: list[int]  # the id column, then the one that stands in where it is blank
    numbers: list[int]
    skip: int = 0  # rows of sample annotation under the header
    declared: int | None = None  # rows, where the file states them
    samples: list[str] | None = None  # where they are not simply the names of the columns
    place: list[int] = field(default_factory=list)  # the start and end, where the id column is a chromosome
    flags: list[int] = field(default_factory=list)  # columns that mark rows to leave out
    zero_is_missing: bool = False
    notes: list[str] = field(default_factory=list)


def wide_layout(table: Table, options: MatrixOptions, hints: KnownIds) -> WideLayout:
    header, rows = table.header, table.head
    used = [at for at, name in enumerate(header) if name or any(row[at] for row in rows)]
    if table.preamble and table.preamble[0].startswith(("#1.2", "#1.3")):
        return _gct(table, used)
    if plain(header[0]) == "hybridizationref" and all(is_text(rows[0][at]) for at in used[1:]):
        return WideLayout("columns", [0], _measurement(table, used[1:], options.value), skip=1)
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
    samples = [header[at] for at in layout.numbers[:50]] if patients_in == "columns" else row_names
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
    flags = [at for at in _flag_columns(table, SAMPLE_FLAGS) if by_model and at in annotations]
    return WideLayout("rows", [id_column], numbers, flags=flags)


def _patients_in_columns(
    table: Table, first: int, rest: list[int], options: MatrixOptions, hints: KnownIds
) -> WideLayout:
    header, known = table.header, set(map(ids.patient, hints.samples))
    id_columns, place = _feature_ids(table, first)
    layout = WideLayout("columns", id_columns, [], place=place)

    def is_named(at: int) -> bool:
        return plain(header[at]) in ANNOTATIONS and ids.patient(header[at]) not in known

    def is_annotation(at: int) -> bool:
        is_sample = ids.patient(header[at]) in known or ids.barcode(header[at])
        return is_named(at) or at in layout.flags or (table.holds_text(at) and not is_sample)

    layout.flags = [at for at in _flag_columns(table, FEATURE_FLAGS) if set(table.first_cells(at)) <= {"", "+", "NA"}]
    # Text among the samples' columns is a fault, and not an annotation.
    annotations = {*takewhile(is_annotation, rest), *takewhile(is_annotation, rest[::-1]), *layout.flags, *layout.place}
    annotations.update(filter(is_named, (*rest[:MOST_ANNOTATIONS], *rest[-MOST_ANNOTATIONS:])))
    layout.numbers = [at for at in rest if at not in annotations]
    if measurement := choose_measurement({at: header[at] for at in layout.numbers}, options.value, table.uri):
        layout.numbers, layout.zero_is_missing = list(measurement.samples), measurement.zero_is_missing
        if not any(ids.patient(header[at]) in known for at in layout.numbers):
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
    chromosome, start = table.find(*CHROMOSOME_COLUMNS), table.find(*START_COLUMNS, "position", "pos")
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
    return [at for at in sorted(ends) if plain(table.header[at]) in wanted]


def _are_intensities(table: Table, columns: list[int]) -> bool:
    first = pl.Series([row[at] for row in table.head for at in columns[:200]], dtype=pl.String)
    values = first.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls().drop_nans().to_numpy()
    measured = values[values != 0]
    return bool(len(measured)) and bool(measured.min() >= LEAST_INTENSITY)


def _are_measurements(cells: list[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(r"-?\d+[.,]\d{3,}", cell)) for cell in cells) > len(cells)


def read_wide(table: Table, layout: WideLayout) -> OmicsStream:
    names = [table.header[at] for at in layout.numbers]
    notes = [f"patients are in {layout.patients_in}", *layout.notes]
    taken = {*layout.numbers, layout.ids[0], *layout.place}
    if others := {name for at, name in enumerate(table.header) if name and at not in taken} - set(names):
        notes.append(f"left out the {'' if layout.notes else 'annotation '}columns {examples(sorted(others))}")
    if layout.patients_in == "columns":
        return OmicsStream(table.uri, layout.samples or names, _feature_rows(table, layout, notes), notes)
    check_size(table.uri, 0, len(names))
    (samples, *flags), blocks = table.transposed([layout.ids[0], *layout.flags], layout.numbers)
    kept = ~_flagged(flags, ("no", "false"), len(samples))
    if not kept.all():
        notes.append(f"left out {(~kept).sum():,} rows that are not their model's default entry")

    def chunks() -> Iterator[Chunk]:
        done = 0
        for block in blocks:
            yield pl.Series(names[done : done + len(block)]), block if kept.all() else block[:, kept]
            done += len(block)

    return OmicsStream(table.uri, samples.filter(kept).to_list(), chunks(), notes)


def _flagged(flags: list[pl.Series], marks: Sequence[str], rows: int) -> np.ndarray:
    found = np.zeros(rows, bool)
    for flag in flags:
        found |= flag.str.to_lowercase().is_in(marks).to_numpy()
    return found


def _feature_rows(table: Table, layout: WideLayout, notes: list[str]) -> Iterator[Chunk]:
    """The features in chunks. Once they have run out, `notes` also says what was left out."""
    count = flagged = zeros = 0
    text = [*layout.ids, *layout.place, *layout.flags]
    for part, values in table.read(text, layout.numbers, layout.skip):
        columns = dict(zip(text, part))
        features = columns[layout.ids[0]]
        count += len(features)
        for at in layout.ids[1:]:
            features = features.zip_with(~features.is_in(["", "NA"]), columns[at])
        for mark, at in zip(":-", layout.place):
            features = features + mark + columns[at]
        if layout.flags:
            kept = ~_flagged([columns[at] for at in layout.flags], ["+"], len(features))
            features, values, flagged = features.filter(kept), values[kept], flagged + int((~kept).sum())
        if layout.zero_is_missing:
            zeros += int(np.count_nonzero(values == 0))
            values = np.where(values == 0, np.float32(np.nan), values)
        yield features, values
    if flagged:
        notes.append(f"left out {flagged:,} features marked {examples(table.header[at] for at in layout.flags)}")
    if zeros:
        notes.append(f"{zeros:,} intensities of 0 mean not quantified, and are missing")
    if layout.declared not in (None, count):
        raise InputError(
            f"{table.uri}: line 2 announces {layout.declared:,} rows, but there are {count:,}. "
            "Download the file again if it was cut short, or correct that line."
        )


def _gct(table: Table, used: list[int]) -> WideLayout:
    sizes = [int(size) for size in table.preamble[1].replace(table.separator, " ").split() if size.isdigit()]
    rows, columns, row_fields, column_fields = (*sizes, 1, 0) if len(sizes) == 2 else (*sizes, 0, 0, 0, 0)[:4]
    if columns != len(used) - 1 - row_fields:
        raise InputError(f"{table.uri}: line 2 announces {columns:,} samples, and the header disagrees.")
    return WideLayout("columns", [0], used[1 + row_fields :], column_fields, rows)


def _measurement(table: Table, columns: list[int], wanted: str | None) -> list[int]:
    kinds = {plain(table.head[0][at]): table.head[0][at] for at in columns}
    choices = [wanted] if wanted else kinds if len(kinds) == 1 else MEASUREMENTS
    chosen = next((kind for kind in map(plain, choices) if kind in kinds), None)
    if chosen is None:
        raise InputError(
            f"{table.uri} has several columns for each sample. Set `value` for this file in the study. "
            + suggest(wanted or "", kinds.values())
        )
    return [at for at in columns if plain(table.head[0][at]) == chosen]
