"""Recognise an omics file's form, and hand it to the reader for that form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from omistrata.readers import containers, event_lists, gdc_counts, long_matrix, segments, wide_matrix
from omistrata.readers.options import MatrixOptions
from omistrata.readers.parts.count_files import CountSplitter
from omistrata.readers.parts.splitter import Splitter
from omistrata.readers.parts.wide_text import WideSplitter
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.open_table import TableFile
from omistrata.readers.wide_matrix import KnownIds
from omistrata.storage import files
from omistrata.storage.shards import Shards, is_shards

# Raise this whenever a fix changes what any file reads as. It is part of the shards' key, so that
# shards written by the faulty reader are not used again.
READER_VERSION = 3


@dataclass
class OmicsFile:
    """An omics file whose form is known, and whose values are not read yet. It pickles without any of them.

    Attributes
    ----------
    read : callable
        Gives its `OmicsStream`.
    decisions : object
        What the values depend on, beside the file's content and options. It is part of the shards' key.
    splitter : Splitter or None
        Cuts it into parts, if files of its form can be.
    """

    read: Callable[[], OmicsStream]
    decisions: object = None
    splitter: Splitter | None = None


def open_omics(uri: str, options: MatrixOptions, hints: KnownIds) -> OmicsFile:
    """Recognise a file's form from its name and first rows.

    Parameters
    ----------
    uri : str
        A file, a folder of GDC count files, or a folder of shards.
    options : MatrixOptions
    hints : KnownIds
        Ids from elsewhere, which tell samples from features.

    Returns
    -------
    OmicsFile
    """
    if uri.lower().endswith((".h5ad", ".h5mu")):
        return OmicsFile(partial(containers.read_hdf5, uri, options))
    if is_shards(uri):
        return OmicsFile(partial(_read_shards, Shards.open(uri)))
    if files.is_folder(uri) or gdc_counts.is_count_file(uri):
        return OmicsFile(
            partial(gdc_counts.read_counts, uri, options), uri.rsplit("/", 1)[1], CountSplitter(uri, options)
        )
    file = TableFile(uri, options)
    table = file.table
    if events := event_lists.event_columns(table, options):
        sequenced = event_lists.sequenced_samples(table, events, options)
        return OmicsFile(partial(_read_table, event_lists.read_events, file, events, sequenced, options), sequenced)
    if segment_columns := segments.segment_columns(table, options):
        return OmicsFile(partial(_read_table, segments.read_segments, file, segment_columns, options, hints.features))
    if not options.patients_in and (columns := long_matrix.long_columns(table, options)):
        return OmicsFile(partial(_read_table, long_matrix.read_long, file, *columns))
    layout = wide_matrix.wide_layout(table, options, hints)
    return OmicsFile(partial(_read_table, wide_matrix.read_wide, file, layout), layout, WideSplitter(file, layout))


def _read_table(reader: Callable[..., OmicsStream], file: TableFile, *arguments: object) -> OmicsStream:
    return reader(file.table, *arguments)


def _read_shards(shards: Shards) -> OmicsStream:
    return OmicsStream(shards.folder, shards.samples, shards.chunks(), notes=list(shards.notes), sparse=shards.sparse)
