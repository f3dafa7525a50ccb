"""A folder with a file for each sample, in groups of files."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.errors import InputError
from omistrata.readers.options import MatrixOptions
from omistrata.readers.parts.splitter import FilePart, Outline, Splitter, count_parts, even_runs
from omistrata.readers.sample_files.folder import ListFile, ListFolder, ValueFolder
from omistrata.readers.sample_files.values import read_values, sample_rows
from omistrata.storage import files
from omistrata.storage.matrix import block_rows
from omistrata.storage.streaming.byte_ranges import file_size

NO_VALUES = np.empty((0, 0), np.float32)

Lists = list[pl.DataFrame | None]


@dataclass(frozen=True)
class ValuePart(FilePart):
    """Some files of values. Its findings are its fault, or None.

    Attributes
    ----------
    paths : list of str
    reference : str
        The folder's first file, which gives the features their order.
    options : MatrixOptions
    """

    paths: list[str]
    reference: str
    options: MatrixOptions

    def read(self) -> tuple[np.ndarray, InputError | None]:
        try:
            features, _ = read_values(self.reference, self.options)
            rows = list(sample_rows(self.paths, features, self.reference, self.options, threads=1))
        except InputError as fault:
            return NO_VALUES, fault
        return np.concatenate(rows).T, None


@dataclass(frozen=True)
class ValueSplitter(Splitter):
    """Groups the files of a `ValueFolder`."""

    folder: ValueFolder

    def parts(self, part_bytes: int) -> list[FilePart]:
        paths = self.folder.found.paths
        return [ValuePart(paths[group], paths[0], self.folder.options) for group in _groups(paths, part_bytes)]

    def outline(self, findings: list[InputError | None]) -> Outline:
        for fault in findings:
            if fault:
                raise fault
        samples = self.folder.found.samples
        return Outline(samples, self.folder.features(), 1, block_rows(len(samples)), list(self.folder.notes))


@dataclass(frozen=True)
class ListPart(FilePart):
    """Some lists. It has no values of its own: its findings are the lists' rows, or its fault."""

    lists: list[ListFile]

    def read(self) -> tuple[np.ndarray, Lists | InputError]:
        try:
            return NO_VALUES, [one.read() for one in self.lists]
        except InputError as fault:
            return NO_VALUES, fault


@dataclass(frozen=True)
class ListSplitter(Splitter):
    """Groups the files of a `ListFolder`."""

    folder: ListFolder

    def parts(self, part_bytes: int) -> list[FilePart]:
        lists = self.folder.files()
        return [ListPart(lists[group]) for group in _groups(self.folder.found.paths, part_bytes)]

    def outline(self, findings: list[Lists | InputError]) -> Outline:
        lists: Lists = []
        for found in findings:
            if isinstance(found, InputError):
                raise found
            lists += found
        stream = self.folder.joined(lists)
        ((features, values),) = stream.source
        return Outline(stream.columns, features, 0, max(len(features), 1), stream.notes, values, stream.sparse)


def _groups(paths: list[str], part_bytes: int) -> list[slice]:
    """Runs of files, taking each to be as large as the first. None in an archive, which every worker would open."""
    if files.is_packed(paths[0]):
        return []
    n_parts = min(len(paths), count_parts(len(paths) * file_size(paths[0]), part_bytes))
    return [slice(run.start, run.stop) for run in even_runs(range(len(paths)), n_parts)] if n_parts > 1 else []
