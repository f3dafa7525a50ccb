"""Copy-number segments, as in a .seg file, read as a value for each sample and region of the genome."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.cohort.column_names import CHROMOSOME_COLUMNS, END_COLUMNS, SAMPLE_COLUMNS, START_COLUMNS
from omistrata.errors import InputError, suggest
from omistrata.readers.cleaning import check_size
from omistrata.readers.long_matrix import FEATURE_COLUMNS, grid
from omistrata.readers.options import MatrixOptions
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.table import Table

SEGMENT_VALUES = ("seg.mean", "Segment_Mean", "seg.cn", "seg.median", "log2", "log2_ratio", "Copy_Number", "value")
BIN_BASES = 10**6
LONGEST_CHROMOSOME = 2**32  # chromosomes lie this far apart on one line of positions
_REGION = re.compile(r"chr(.+):(\d+)-(\d+)")


@dataclass
class SegmentColumns:
    """The positions of the columns of a segment file. One sample's own file may have no `sample`."""

    sample: int | None
    chromosome: int
    start: int
    end: int
    value: int


def segment_columns(table: Table, options: MatrixOptions) -> SegmentColumns | None:
    """The columns of a segment file, or None if the table is not one."""
    chromosome, start, end = (table.find(*names) for names in (CHROMOSOME_COLUMNS, START_COLUMNS, END_COLUMNS))
    sample = table.find(*SAMPLE_COLUMNS)
    value = table.find(options.value) if options.value else table.find(*SEGMENT_VALUES)
    by_ending = (
        bool(re.search(r"\.(seg(\.v2)?(\.txt)?|cns)(\.\w{2,3})?$", table.uri.lower())) and len(table.header) >= 5
    )
    if chromosome is None or start is None or end is None:
        if not by_ending:
            return None
        chromosome, start, end = 1, 2, 3  # the format fixes the order of the columns, and not their names
    elif table.find(*FEATURE_COLUMNS) is not None and not by_ending:
        return None  # genes, with their places
    if value is None and by_ending and not options.value:
        value = len(table.header) - 1
    if value is None and not by_ending and (sample is None or _is_unique(table, sample)):
        return None  # a matrix of regions × samples
    if value is None:
        raise InputError(
            f"{table.uri} lists segments. Set `value` for this file in the study to the column that holds their "
            f"copy number. {suggest(options.value or '', table.header)}"
        )
    if sample is None:
        before = [column for column in range(chromosome) if table.holds_text(column)] or list(range(chromosome))
        sample = table.find("ID", "GDC_Aliquot")
        sample = before[-1] if sample is None and before else sample
        if sample is not None and not by_ending and len(table.head) > 2 and _is_unique(table, sample):
            return None  # probes, with their places
    return SegmentColumns(sample=sample, chromosome=chromosome, start=start, end=end, value=value)


def read_segments(
    table: Table, columns: SegmentColumns, options: MatrixOptions, features: Sequence[str]
) -> OmicsStream:
    """Read a file of segments that names its samples. `features` are as for `as_regions`."""
    stream = as_regions(table.uri, read_rows(table, columns, options), features)
    stream.notes.append(f"took each segment's {table.header[columns.value]!r}")
    return stream


def as_regions(uri: str, segments: pl.DataFrame, features: Sequence[str]) -> OmicsStream:
    """Average each sample's segments over regions, weighted by the bases that they share.

    The regions are a model's, if `features` names regions; the segments themselves, if the samples have the same;
    and otherwise fixed bins, so that no sample's breakpoints shape the features of another.

    Parameters
    ----------
    uri : str
    segments : polars.DataFrame
        As `read_rows` gives it.
    features : sequence of str
        A saved model's features, or none.

    Returns
    -------
    OmicsStream
        With features such as `chr1:1-1000000`. A region that no sample covers is left out.
    """
    by_sample = segments.partition_by("sample", maintain_order=True)
    regions = _named_regions(features)
    how = "the model's regions"
    if regions is None:
        regions = _shared_regions(segments, len(by_sample))
        how = "the regions that the samples share"
    if regions is None:
        regions = _bins(segments, uri)
        how = f"bins of {BIN_BASES:,} bases"
    chromosomes = sorted({*segments["chromosome"], *regions["chromosome"]}, key=lambda name: name.zfill(2))
    offsets = {name: position * LONGEST_CHROMOSOME for position, name in enumerate(chromosomes)}
    offset = pl.col("chromosome").replace_strict(offsets, return_dtype=pl.Int64)
    on_one_line = {"first": offset + pl.col("start"), "last": offset + pl.col("end")}
    regions = regions.with_columns(**on_one_line).sort("first")
    values = grid(uri, len(regions), len(by_sample), np.nan)
    for position, sample_segments in enumerate(by_sample):
        values[:, position] = _average(sample_segments.with_columns(**on_one_line), regions)
    names = regions.select(pl.format("chr{}:{}-{}", "chromosome", "start", "end")).to_series()
    covered = ~np.isnan(values).all(axis=1)
    notes = [f"{len(segments):,} segments are averaged over {how}"]
    samples = [sample_segments["sample"][0] for sample_segments in by_sample]
    return OmicsStream(uri, samples, [(names.filter(covered), values[covered])], notes)


def _is_unique(table: Table, column: int) -> bool:
    return len(set(table.first_cells(column))) == len(table.head)


def read_rows(table: Table, columns: SegmentColumns, options: MatrixOptions) -> pl.DataFrame:
    """Each segment's sample, chromosome, start, end and value. Both ends are inclusive, in bases."""
    # Positions are read as text, since float32 cannot hold them.
    wanted = {name: column for name, column in vars(columns).items() if column is not None}
    text = pl.DataFrame({"sample": ""} | dict(zip(wanted, table.text(list(wanted.values())))))
    text = text.filter(pl.col("start") != table.header[columns.start])  # files that were joined repeat the header
    decimal = options.decimal or cells.decimal_mark(text["value"].head(2000), table.separator, table.uri)
    numbers = {}
    for name in ("start", "end", "value"):
        numbers[name], bad = cells.numbers(text[name], decimal)
        if bad is not None:
            place = f"{table.uri}, sample {text['sample'][bad]!r}, column {table.header[getattr(columns, name)]!r}"
            raise cells.not_a_number(place, text[name][bad])
    chromosome = pl.col("chromosome").str.to_uppercase().str.strip_prefix("CHR").str.strip_suffix(".0")
    chromosome = chromosome.replace({"23": "X", "24": "Y"})
    segments = text.with_columns(chromosome, **numbers).drop_nulls()
    wrong = segments.filter(~pl.col("start").is_between(0, "end") | (pl.col("end") >= LONGEST_CHROMOSOME))
    if len(wrong):
        sample, name, start, end, _ = wrong.row(0)
        raise InputError(f"{table.uri}: {sample!r} has a segment from {start:.0f} to {end:.0f} on {name}. Correct it.")
    if segments.is_empty():
        raise InputError(f"{table.uri} has no segment with a place and a value.")
    return segments.cast({"start": pl.Int64, "end": pl.Int64})


def _named_regions(features: Sequence[str]) -> pl.DataFrame | None:
    matches = [match for name in features if (match := _REGION.fullmatch(name))]
    rows = [(match[1], int(match[2]), int(match[3])) for match in matches]
    return pl.DataFrame(rows, ["chromosome", "start", "end"], orient="row") if rows else None


def _shared_regions(segments: pl.DataFrame, n_samples: int) -> pl.DataFrame | None:
    regions = segments.select("chromosome", "start", "end").unique().sort("chromosome", "start")
    overlap = regions.select((pl.col("start") < pl.col("end").shift().over("chromosome")).any()).item()
    shared = n_samples > 1 and len(segments) / len(regions) > (n_samples + 1) / 2  # a sample may lack a few
    return regions if shared and not overlap else None


def _bins(segments: pl.DataFrame, uri: str) -> pl.DataFrame:
    ends = segments.group_by("chromosome").agg(pl.col("end").max())
    check_size(uri, 0, int(ends["end"].sum()) // BIN_BASES)
    bins = ends.select("chromosome", start=pl.int_ranges(1, pl.col("end") + 2, BIN_BASES)).explode("start")
    return bins.with_columns(end=pl.col("start") + BIN_BASES - 1)


def _average(segments: pl.DataFrame, regions: pl.DataFrame) -> np.ndarray:
    """One sample's mean in each of the sorted regions, and NaN where it has no segment."""
    first, last, value = (segments[name].to_numpy() for name in ("first", "last", "value"))
    region_first, region_last = regions["first"].to_numpy(), regions["last"].to_numpy()
    first_region = np.searchsorted(np.maximum.accumulate(region_last), first)
    n_regions = np.maximum(np.searchsorted(region_first, last, side="right") - first_region, 0)
    # One entry for each pair of a segment and a region that it touches.
    segment = np.repeat(np.arange(len(first)), n_regions)
    region = first_region[segment] + np.arange(len(segment)) - (np.cumsum(n_regions) - n_regions)[segment]
    bases = np.minimum(last[segment], region_last[region]) - np.maximum(first[segment], region_first[region]) + 1
    bases = np.maximum(bases, 0)
    covered = np.bincount(region, bases, len(regions))
    return np.bincount(region, bases * value[segment], len(regions)) / np.where(covered > 0, covered, np.nan)
