"""A folder of GDC count files, in groups of files."""

from dataclasses import dataclass

import numpy as np

from omistrata.errors import InputError
from omistrata.readers.gdc_counts import CountFiles, count_matrix
from omistrata.readers.options import MatrixOptions
from omistrata.readers.parts.splitter import FilePart, Outline, Splitter, count_parts, even_runs
from omistrata.storage.byte_ranges import file_size


@dataclass(frozen=True)
class CountPart(FilePart):
    """Some count files. Its findings are its fault, or None.

    Attributes
    ----------
    paths : list of str
    reference : str
        The folder's first file, which gives the genes their order.
    options : MatrixOptions
    """

    paths: list[str]
    reference: str
    options: MatrixOptions

    def read(self) -> tuple[np.ndarray, InputError | None]:
        try:
            _, values = count_matrix(self.paths, self.reference, self.options, threads=1)
        except InputError as fault:
            return np.empty((0, 0), np.float32), fault
        return values, None


@dataclass(frozen=True)
class CountSplitter(Splitter):
    """Groups a folder's count files, taking each to be as large as the first.

    Attributes
    ----------
    uri : str
    options : MatrixOptions
    """

    uri: str
    options: MatrixOptions

    def parts(self, part_bytes: int) -> list[FilePart]:
        paths = CountFiles.find(self.uri).paths
        n_parts = min(len(paths), count_parts(len(paths) * file_size(paths[0]), part_bytes))
        groups = even_runs(range(len(paths)), n_parts) if n_parts > 1 else []
        return [CountPart(paths[group.start : group.stop], paths[0], self.options) for group in groups]

    def outline(self, findings: list[InputError | None]) -> Outline:
        found = CountFiles.find(self.uri)
        samples = found.samples()
        for fault in findings:
            if fault:
                raise fault
        genes, _ = count_matrix([], found.paths[0], self.options, threads=1)
        return Outline(samples, genes, axis=1, window=len(genes), notes=found.notes())
