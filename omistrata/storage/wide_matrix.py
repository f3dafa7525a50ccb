"""Matrices with a column or a row for each sample: plain, LinkedOmics, Xena, cBioPortal, Firehose, GCT, GEO."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import polars as pl

from omistrata.errors import InputError, examples, suggest
from omistrata.storage import ids
from omistrata.storage.cells import is_text, plain
from omistrata.storage.options import MatrixOptions
from omistrata.storage.reading import Chunk, Reading, check_size
from omistrata.storage.table import Table

ANNOTATIONS = {
    *("entrezgeneid", "entrezid", "entrez", "geneid", "locusid", "cytoband", "description", "name"),
    *("hugosymbol", "genesymbol", "symbol", "genename", "gene", "genetype", "biotype", "ensemblid"),
    *("chromosome", "chrom", "chr", "start", "end", "strand", "position", "genomiccoordinate", "length"),
}
SAMPLE_COLUMNS = (
    *("sample_id", "sample", "tumor_sample_barcode", "barcode", "sample_name", "patient_id", "patient"),
    *("bcr_patient_barcode", "case_submitter_id", "submitter_id", "case_id", "subject_id", "subject"),
)
# Where a sample has several measurements, the first of these that it has is taken.
MEASUREMENTS = ("beta_value", "normalized_count", "reads_per_million_miRNA_mapped", "RPKM", "raw_count")


@dataclass(frozen=True)
class Hints:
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


def wide_layout(table: Table, options: MatrixOptions, hints: Hints) -> WideLayout:
    header, rows = table.header, table.head
    used = [at for at, name in enumerate(header) if name or any(row[at] for row in rows)]
    if table.preamble and table.preamble[0].startswith(("#1.2", "#1.3")):
        return _gct(table, used)
    if plain(header[0]) == "hybridizationref" and all(is_text(rows[0][at]) for at in used[1:]):
        return WideLayout("columns", [0], _measurement(table, used[1:], options.value), skip=1)

    def all_text(at: int) -> bool:
        column = [row[at] for row in rows if row[at]]
        return 2 * sum(map(is_text, column)) > len(column)

    unnamed = plain(header[used[0]]) in ("", "unnamed0", "indexlevel0", "index", "x")
    if unnamed and len(used) > 2 and all(row[used[0]].isdecimal() for row in rows):  # R's and pandas' row numbers
        used = used[all_text(used[1]) or plain(header[used[1]]) in {*ANNOTATIONS, *map(plain, SAMPLE_COLUMNS)} :]
    first, rest = used[0], used[1:]
    if not rest:
        raise InputError(f"{table.uri} has no columns of numbers.")
    patients_in = options.patients_in or _orientation(header[first], [header[at] for at in rest], table, first, hints)
    known = set(map(ids.patient, hints.samples)) if patients_in == "columns" else set()

    def is_annotation(at: int) -> bool:
        if patients_in == "rows":
            return plain(header[at]) in map(plain, SAMPLE_COLUMNS)
        named = plain(header[at]) in ANNOTATIONS
        return ids.patient(header[at]) not in known and (named or (all_text(at) and not ids.barcode(header[at])))

    def is_named(at: int) -> bool:
        return plain(header[at]) in ANNOTATIONS

    # Text among the samples' columns is a fault, and not an annotation.
    ends = {*takewhile(is_annotation, rest), *takewhile(is_annotation, rest[::-1])}
    annotations = ends | {
        at for at in (*rest[:40], *rest[-40:]) if is_annotation(at) and (is_named(at) or patients_in == "rows")
    }
    numbers = [at for at in rest if at not in annotations]
    if not numbers:
        raise InputError(f"{table.uri} has no columns of numbers. Is it an omics matrix?")
    samples = [header[at] for at in numbers[:50]] if patients_in == "columns" else [row[first] for row in rows]
    if _are_measurements(samples) or (_are_measurements([row[first] for row in rows]) and all_text(rest[-1])):
        raise InputError(
            f"{table.uri} has numbers where ids should be. It needs a header line, and ids in its first column. "
            "If the header is further down, set `header_line`."
        )
    entrez = table.find("entrez_gene_id") if patients_in == "columns" else None
    return WideLayout(patients_in, [first, entrez] if entrez else [first], numbers)


def _are_measurements(cells: list[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(r"-?\d+[.,]\d{3,}", cell)) for cell in cells) > len(cells)


def read_wide(table: Table, layout: WideLayout) -> Reading:
    names = [table.header[at] for at in layout.numbers]
    notes = [f"patients are in {layout.patients_in}"]
    taken = {*layout.numbers, layout.ids[0]}
    if others := {name for at, name in enumerate(table.header) if name and at not in taken} - set(names):
        notes.append(f"left out the annotation columns {examples(sorted(others))}")
    if layout.patients_in == "columns":
        return Reading(table.uri, names, _feature_rows(table, layout), notes)
    check_size(table.uri, 0, len(names))
    samples, blocks = table.transposed(layout.ids[0], layout.numbers)

    def chunks() -> Iterator[Chunk]:
        done = 0
        for block in blocks:
            yield pl.Series(names[done : done + len(block)]), block
            done += len(block)

    return Reading(table.uri, samples, chunks(), notes)


def _feature_rows(table: Table, layout: WideLayout) -> Iterator[Chunk]:
    count = 0
    for (features, *spare), values in table.read(layout.ids, layout.numbers, layout.skip):
        count += len(features)
        yield features.zip_with(features != "", spare[0]) if spare else features, values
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


def _orientation(corner: str, columns: list[str], table: Table, first: int, hints: Hints) -> str:
    rows = [row[first] for row in table.head]
    known, features = set(map(ids.patient, hints.samples)), set(hints.features)

    def evidence(samples: list[str], others: list[str]) -> tuple[float, float]:
        matched = sum(ids.patient(name) in known for name in samples) / len(samples)
        matched += sum(name in features for name in others) / len(others)
        return matched, round(ids.share_like_samples(samples))

    spread = columns[:: max(1, len(columns) // 2000)]
    in_columns, in_rows = evidence(spread, rows), evidence(rows, spread)
    names_features = plain(corner) in {*ANNOTATIONS, "feature", "protein", "probe", "idref"} - {"name"}
    if in_columns[0] != in_rows[0] or (in_columns != in_rows and not names_features):
        return "columns" if in_columns > in_rows else "rows"
    # Xena writes a bare "sample" over its features; its files are tab-separated and have no ending.
    xena = corner == "sample" and "." not in table.uri.removesuffix(".gz").rsplit("/", 1)[-1]
    return "rows" if plain(corner) in map(plain, SAMPLE_COLUMNS) and not xena else "columns"
