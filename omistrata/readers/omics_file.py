"""Recognise an omics file's form, and hand it to the reader for that form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from omistrata.errors import InputError
from omistrata.readers import containers, event_lists, long_matrix, segments, wide_matrix
from omistrata.readers.containers import InMemory
from omistrata.readers.events.sequencing import Sequencing
from omistrata.readers.options import MatrixOptions
from omistrata.readers.parts.folders import ListSplitter, ValueSplitter
from omistrata.readers.parts.splitter import Splitter
from omistrata.readers.parts.wide_text import WideSplitter
from omistrata.readers.sample_files.folder import ValueFolder, open_folder
from omistrata.readers.sample_files.listing import SampleFiles
from omistrata.readers.sample_files.values import value_columns
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.data_frames import is_data_frame
from omistrata.readers.tables.open_table import TableFile
from omistrata.readers.wide.rows import read_wide
from omistrata.readers.wide_matrix import KnownIds
from omistrata.storage import files
from omistrata.storage.shards import Shards, is_shards

# Raise this whenever a fix changes what any file reads as. It is part of the shards' key, so that
# shards written by the faulty reader are not used again.
READER_VERSION = 4


@dataclass
class OmicsFile:
    """An omics file whose form is known, and whose values are not read yet. It pickles without any of them.

    Attributes
    ----------
    form : {"wide", "long", "mutations", "fusions", "segments", "samples", "shards", "anndata"}
        "samples" is a folder with a file for each sample, or one such file.
    read : callable
        Gives its `OmicsStream`.
    decisions : object
        What the values depend on, beside the file's content and options. It is part of the shards' key.
    splitter : Splitter or None
        Cuts it into parts, if files of its form can be.
    paths : list of str or None
        Of a folder, the files that are read. Others, such as BAM files, need no fingerprint.
    """

    form: str
    read: Callable[[], OmicsStream]
    decisions: object = None
    splitter: Splitter | None = None
    paths: list[str] | None = None


def open_omics(uri: str | InMemory, options: MatrixOptions, hints: KnownIds) -> OmicsFile:
    """Recognise a file's form from its name and first rows.

    Parameters
    ----------
    uri : str or InMemory
        A file, a folder or an archive with a file for each sample, or a folder of shards. A data frame is read as
        its file would be, and has its patients in rows if nothing tells.
    options : MatrixOptions
    hints : KnownIds
        Ids from elsewhere, which tell samples from features.

    Returns
    -------
    OmicsFile
    """
    if isinstance(uri, InMemory):
        return _open_container(uri.place, uri.content(), options, hints)
    if files.is_archive(uri) and len(files.contents(uri)) == 1:
        uri = files.one_file(uri)
    if uri.lower().endswith((".h5ad", ".h5mu")):
        return OmicsFile("anndata", partial(containers.read_hdf5, uri, options))
    if is_shards(uri):
        return OmicsFile("shards", partial(_read_shards, Shards.open(uri)))
    if files.is_folder(uri):
        return _open_samples(uri, options, hints)
    return _open_table(TableFile(uri, options), options, hints)


def _open_container(place: str, data: object, options: MatrixOptions, hints: KnownIds) -> OmicsFile:
    if not is_data_frame(data):
        return OmicsFile("anndata", partial(containers.read_anndata, place, data, options))
    return _open_table(TableFile(place, options, data), options, hints)


def _open_table(file: TableFile, options: MatrixOptions, hints: KnownIds) -> OmicsFile:
    uri, table = file.uri, file.table
    if events := event_lists.event_columns(table, options, hints.samples):
        if events.sample is None:
            return _open_nameless_list(file, events.kind, options, hints)
        sequencing = Sequencing.of(table, events.kind, options, hints.features)
        read = partial(_read_table, event_lists.read_events, file, events, sequencing, options)
        return OmicsFile(events.kind, read, (events, sequencing))
    if file.frame is None and value_columns(table, options, in_folder=False):
        return _open_samples(uri, options, hints)
    if places := segments.segment_columns(table, options):
        if places.sample is None:
            return _open_nameless_list(file, "segments", options, hints)
        return OmicsFile(
            "segments", partial(_read_table, segments.read_segments, file, places, options, hints.features)
        )
    if not options.patients_in and (columns := long_matrix.long_columns(table, options)):
        return OmicsFile("long", partial(_read_table, long_matrix.read_long, file, columns))
    layout = wide_matrix.wide_layout(table, options, hints)
    return OmicsFile("wide", partial(_read_table, read_wide, file, layout), layout, WideSplitter(file, layout))


def _open_samples(uri: str, options: MatrixOptions, hints: KnownIds) -> OmicsFile:
    found = SampleFiles.find(uri, options.pattern, hints.samples)
    folder = open_folder(found, options, hints.features)
    if isinstance(folder, ValueFolder):
        return OmicsFile("samples", folder.read, found.samples, ValueSplitter(folder), found.paths)
    decisions = found.samples, found.by_sheet, folder.sequenced
    return OmicsFile("samples", folder.read, decisions, ListSplitter(folder), found.paths)


def _open_nameless_list(file: TableFile, kind: str, options: MatrixOptions, hints: KnownIds) -> OmicsFile:
    """A list without samples is one new patient's for a saved model, and a mistake in a study."""
    uri = file.uri
    if not hints.features or file.frame is not None:
        raise InputError(
            f"{uri} lists {kind}, but no samples. Add a column `sample`; "
            "or, if each sample has a file of its own, name their folder."
        )
    return _open_samples(uri, options, hints)


def _read_table(reader: Callable[..., OmicsStream], file: TableFile, *arguments: object) -> OmicsStream:
    return reader(file.table, *arguments)


def _read_shards(shards: Shards) -> OmicsStream:
    return OmicsStream(shards.folder, shards.samples, shards.chunks(), notes=list(shards.notes), sparse=shards.sparse)
