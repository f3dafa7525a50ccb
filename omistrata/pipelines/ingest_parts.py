"""One omics into shards as many jobs, which write the same bytes as `OmicsSource.shards`.

Which features are kept, and so where each shard starts, is known only once every id has been read. The values
therefore wait in scratch files between two waves of jobs.

Any job may run twice. A fault in the data is raised by the job that follows a wave, so that the one which is
named is the first in the file, whichever job ends first.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from omistrata.actors.graph import Call, Job
from omistrata.cohort.repeated_features import Repeats
from omistrata.errors import InputError
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.ingest import OmicsSource
from omistrata.readers.cleaning import CopiesDifferError, FeatureFilter, SampleFilter, cleaning_notes
from omistrata.readers.parts.splitter import FilePart, even_runs
from omistrata.storage import shard_store
from omistrata.storage.matrix import Chunk, block_rows
from omistrata.storage.shards import Shards, WrittenBlock, write_blocks, write_header
from omistrata.storage.streaming.chunks import only_kept
from omistrata.storage.streaming.staging import StagedMatrix, Tile, write_tile

PART_BYTES = 2**26


@dataclass(frozen=True)
class Part:
    """A share of an omics' file or folder.

    Attributes
    ----------
    name : str
        Of its scratch file. Parts with one name hold the same values, so sources may share a scratch folder.
    content : FilePart
    """

    name: str
    content: FilePart


@dataclass(frozen=True)
class StagedPart:
    """A part that has been parsed.

    Attributes
    ----------
    tile : Tile
        Where its values wait.
    findings : object
        Its ids and counts, or its fault, for the format's `Splitter`.
    """

    tile: Tile
    findings: object


@dataclass(frozen=True)
class PartIndex:
    """Which of a file's staged values go into its shards.

    Attributes
    ----------
    values : StagedMatrix
        Of every feature and sample that the file lists.
    features : polars.Series of str, of length n_listed
    keep : ndarray of bool, of shape (n_listed,)
    repeats : Repeats
    sample_filter : SampleFilter
    notes : list of str
    sparse : bool
    """

    values: StagedMatrix
    features: pl.Series
    keep: np.ndarray
    repeats: Repeats
    sample_filter: SampleFilter
    notes: list[str]
    sparse: bool


@dataclass(frozen=True)
class WrittenRun:
    """Successive shards that one job wrote.

    Attributes
    ----------
    blocks : list of WrittenBlock
    fault : InputError or None
    """

    blocks: list[WrittenBlock]
    fault: InputError | None = None


def shards_on_workers(source: OmicsSource, out: str, runner: Runner) -> Job[Shards]:
    """An omics' shards under `out`. Unless they are there, workers write them: in parts, if the input has any."""

    def job(function: Callable[..., Any], *arguments: Any) -> Job[Any]:
        return Job("ingest", source.uri, Call(function, *arguments))

    if source.is_written(out) or not (parts := plan_parts(source, PART_BYTES)):
        return job(OmicsSource.shards, source, out)
    scratch, folder = runner.scratch(), source.folder(out)
    index = job(index_parts, source, [job(stage_part, part, scratch) for part in parts])
    written = [job(write_run, index, run, len(parts), folder) for run in range(len(parts))]
    return job(finish, index, written, folder, source.origin)


def plan_parts(source: OmicsSource, part_bytes: int = PART_BYTES) -> list[Part]:
    """Cut an omics into parts, from its header and size, or from its folder's listing.

    Parameters
    ----------
    source : OmicsSource
    part_bytes : int
        About how much of the input each part holds. Parts are larger where there would be too many.

    Returns
    -------
    list of Part
        Empty if the input cannot be cut, or is no larger than one part.
    """
    contents = source.file.splitter.parts(part_bytes) if source.file and source.file.splitter else []
    key = source.key[: shard_store.NAME_LENGTH]
    return [Part(f"{key}-{number:05d}-of-{len(contents):05d}.f32", part) for number, part in enumerate(contents)]


def stage_part(part: Part, scratch: str) -> StagedPart:
    """Parse a part, and write its values under `scratch`, a folder that every worker reaches."""
    values, findings = part.content.read()
    return StagedPart(write_tile(f"{scratch}/{part.name}", values), findings)


def index_parts(source: OmicsSource, staged: Sequence[StagedPart]) -> PartIndex:
    """Decide which features and samples are kept, from all of a source's staged parts in their order.

    Raises
    ------
    InputError
        For the first fault that a part met, or for one of the whole file.
    """
    if not source.file or not source.file.splitter:
        raise ValueError(f"{source.uri} has no parts.")
    outline = source.file.splitter.outline([part.findings for part in staged])
    tiles = [part.tile for part in staged]
    if outline.values is not None:
        tiles = [write_tile(tiles[0].uri, outline.values)]
    values = StagedMatrix(tiles, outline.axis)
    sample_filter = SampleFilter(source.uri, outline.samples)
    feature_filter = FeatureFilter(source.uri)

    def read(window: slice) -> np.ndarray:
        return sample_filter.select(values.read(window.start, window.stop))

    keep = np.zeros(len(outline.features), bool)
    for start in range(0, len(keep), outline.window):
        window = slice(start, start + outline.window)
        keep[window] = feature_filter.keep(outline.features[window], partial(read, window))
    notes = outline.notes + cleaning_notes(sample_filter, feature_filter)
    return PartIndex(values, outline.features, keep, feature_filter.repeats, sample_filter, notes, outline.sparse)


def write_run(index: PartIndex, run: int, n_runs: int, folder: str) -> WrittenRun:
    """Write one share of the shards, holding a few at a time.

    Parameters
    ----------
    index : PartIndex
    run : int
        Which share, counted from 0. It may be empty.
    n_runs : int
        Any number will do, if it is the same for every run.
    folder : str
    """
    rows = block_rows(len(index.sample_filter.samples))
    # The runs cover the features that are left out too, since repeated samples must agree on those as well.
    edges = [0, *np.flatnonzero(index.keep)[rows::rows].tolist(), len(index.keep)]
    blocks = even_runs(range(len(edges) - 1), n_runs)[run]
    chunks = _kept_chunks(index, range(edges[blocks.start], edges[blocks.stop]), rows)
    try:
        return WrittenRun(write_blocks(folder, chunks, rows, first=blocks.start))
    except CopiesDifferError as fault:
        return WrittenRun([], fault)


def finish(index: PartIndex, written: Sequence[WrittenRun], folder: str, origin: str | None = None) -> Shards:
    """Write the list of features and then the header, from all the runs in their order. The scratch files stay.

    Raises
    ------
    InputError
        If a sample is there twice with different values.
    """
    for run in written:
        if run.fault:
            raise run.fault
    blocks = [block for run in written for block in run.blocks]
    return write_header(folder, blocks, index.sample_filter.samples, index.notes, sparse=index.sparse, origin=origin)


def _kept_chunks(index: PartIndex, listed: range, step: int) -> Iterator[Chunk]:
    for start in listed[::step]:
        stop = min(start + step, listed.stop)
        features, keep = index.features[start:stop], index.keep[start:stop]
        values = index.sample_filter.checked(features, index.values.read(start, stop))
        yield index.repeats.merged(only_kept((features, values), keep))
