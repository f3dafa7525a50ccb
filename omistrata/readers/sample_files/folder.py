"""A file for each sample as one omics: values side by side, or lists of mutations or segments end to end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from omistrata.errors import InputError
from omistrata.readers import event_lists, segments
from omistrata.readers.events.sequencing import Sequencing, listed_samples
from omistrata.readers.options import MatrixOptions
from omistrata.readers.sample_files.listing import SampleFiles, several_tables
from omistrata.readers.sample_files.values import read_values, sample_rows, value_columns
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.table import NoRowsError
from omistrata.storage.matrix import Chunk
from omistrata.storage.streaming.chunks import transposed
from omistrata.threads import in_order

THREADS = 2
NAMELESS = ["", "tumor", "tumour", "sample", "__unknown__", "unknown"]  # what callers write when given no name


@dataclass(frozen=True)
class ValueFolder:
    """Files that list the same features, each with one sample's values.

    Attributes
    ----------
    found : SampleFiles
    options : MatrixOptions
    notes : list of str
    """

    found: SampleFiles
    options: MatrixOptions
    notes: list[str]

    def features(self) -> pl.Series:
        """The features, in the order of the first file."""
        return read_values(self.found.paths[0], self.options)[0]

    def read(self) -> OmicsStream:
        """Read every file. The values wait in a temporary file."""

        def chunks() -> Iterator[Chunk]:
            features, paths = self.features(), self.found.paths
            done = 0
            for block in transposed(sample_rows(paths, features, paths[0], self.options, THREADS)):
                yield features[done : done + len(block)], block
                done += len(block)

        return OmicsStream(self.found.uri, self.found.samples, chunks(), list(self.notes))


@dataclass(frozen=True)
class ListFile:
    """One sample's list of mutations, fusions or segments.

    Attributes
    ----------
    uri : str
    kind : {"mutations", "fusions", "segments"}
    sample : str
        Used unless the list names its own samples.
    by_sheet : bool
        Whether `sample` is from a sample sheet, which overrules the one name that a list may hold.
    options : MatrixOptions
    """

    uri: str
    kind: str
    sample: str
    by_sheet: bool
    options: MatrixOptions

    def read(self) -> pl.DataFrame | None:
        """The list's rows, each with its `sample`; or None if it has none."""
        try:
            table = open_table(self.uri, self.options)
        except NoRowsError:
            return None
        if self.kind == "segments" and (places := segments.segment_columns(table, self.options)):
            rows = segments.read_rows(table, places, self.options)
        elif (columns := event_lists.event_columns(table, self.options)) and columns.kind == self.kind:
            rows = event_lists.read_calls(table, columns)
        else:
            raise InputError(f"{self.uri} lists no {self.kind}, as the first file does. Set `pattern` for its folder.")
        names = rows["sample"].unique()
        if len(names) == 1 and (self.by_sheet or names[0].lower() in NAMELESS):
            return rows.with_columns(sample=pl.lit(self.sample))
        return rows


@dataclass(frozen=True)
class ListFolder:
    """Files that each list one sample's mutations, fusions or segments.

    Attributes
    ----------
    found : SampleFiles
    options : MatrixOptions
    kind : {"mutations", "fusions", "segments"}
    features : sequence of str
        A saved model's, or none.
    sequenced : list of str
        Samples to keep, as zeros, even if they have no file.
    """

    found: SampleFiles
    options: MatrixOptions
    kind: str
    features: Sequence[str]
    sequenced: list[str]

    def files(self) -> list[ListFile]:
        """Each file, to be read by itself."""
        listed = zip(self.found.paths, self.found.samples, self.found.by_sheet)
        return [ListFile(path, self.kind, sample, by_sheet, self.options) for path, sample, by_sheet in listed]

    def read(self) -> OmicsStream:
        """Read every file."""
        return self.joined(list(in_order(ListFile.read, self.files(), THREADS)))

    def joined(self, lists: list[pl.DataFrame | None]) -> OmicsStream:
        """Lay out what each of `files` gave. A list of mutations with only its header is a sample without any."""
        rows = pl.concat(one for one in lists if one is not None)
        if self.kind == "segments":
            stream = segments.as_regions(self.found.uri, rows, self.features)
        else:
            empty = [sample for sample, one in zip(self.found.samples, lists) if one is None]
            context = Sequencing([*self.sequenced, *empty])
            stream = event_lists.as_genes(self.found.uri, rows, self.kind, context, self.options)
        stream.notes[:0] = self.found.notes
        return stream


def open_folder(found: SampleFiles, options: MatrixOptions, features: Sequence[str]) -> ValueFolder | ListFolder:
    """Recognise what some files hold from the first that has any rows. `features` are a saved model's, or none."""
    for path in found.paths:
        try:
            table = open_table(path, options)
        except NoRowsError:
            continue
        if events := event_lists.event_columns(table, options):
            return ListFolder(found, options, events.kind, (), listed_samples(options.sequenced))
        if not value_columns(table, options, in_folder=False) and segments.segment_columns(table, options):
            return ListFolder(found, options, "segments", features, [])
        if columns := value_columns(table, options, in_folder=True):
            taken = [f"took each sample's {columns.name!r}"] if columns.name else []
            return ValueFolder(found, options, found.notes + taken)
        raise several_tables(found.uri)
    raise NoRowsError(f"{found.uri}: every file has a header but no rows.")
