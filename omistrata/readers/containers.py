"""Omics in Python's containers: data frames, arrays, AnnData and MuData, in memory or in their files."""

import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.errors import InputError, suggest
from omistrata.readers.options import MatrixOptions
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.data_frames import is_data_frame
from omistrata.storage import files
from omistrata.storage.matrix import Chunk, block_rows

IN_MEMORY = "<in memory>"  # stands for the path, in a manifest


@dataclass(frozen=True, eq=False)
class InMemory:
    """A data frame, an AnnData or a MuData that is given in the place of a file.

    Attributes
    ----------
    data : object or None
        None where only its place is kept: in a manifest, and in the study that workers get.
    place : str
        What to call it in messages.
    """

    data: Any = field(default=None, repr=False)
    place: str = "the data in memory"

    def __str__(self) -> str:
        return self.place

    def content(self) -> Any:
        """The data. Raises InputError if they were not kept."""
        if self.data is None:
            raise InputError(f"The study says {IN_MEMORY}: its data were given in Python. Give them again, or a file.")
        return self.data


def is_container(value: object) -> bool:
    """Whether a value is a data frame, an AnnData or a MuData."""
    return is_data_frame(value) or hasattr(value, "obs_names")


def is_mudata(value: object) -> bool:
    """Whether a value is a MuData. It does not import that package."""
    return hasattr(value, "obsmap")


def read_array(place: str, values: Any, samples: Sequence[object], features: Sequence[object]) -> OmicsStream:
    """Read a dense or sparse array.

    Parameters
    ----------
    place : str
        What to call it in messages.
    values : array or sparse matrix of shape (n_samples, n_features)
    samples : sequence of length n_samples
    features : sequence of length n_features

    Examples
    --------
    >>> read_array("rna", np.ones((2, 3)), ["P1", "P2"], ["TP53", "MYC", "EGFR"]).matrix().values.shape
    (3, 2)
    """
    names = pl.Series([str(feature).strip() for feature in features])
    values = values.tocsc() if hasattr(values, "tocsc") else values

    def chunks() -> Iterator[Chunk]:
        step = block_rows(len(samples))
        for start in range(0, len(names), step):
            part = values[:, start : start + step]
            try:
                block = np.asarray(part.toarray() if hasattr(part, "toarray") else part, np.float32).T
            except (TypeError, ValueError) as error:
                raise InputError(f"{place} must hold numbers only: {error}") from error
            if np.isinf(block).any():
                row, column = np.argwhere(np.isinf(block))[0].tolist()
                raise cells.not_a_number(f"{place}, {names[start + row]!r} of {samples[column]!r}", "inf")
            yield names[start : start + step], block

    return OmicsStream(place, [str(sample).strip() for sample in samples], chunks())


def read_hdf5(uri: str, options: MatrixOptions) -> OmicsStream:
    """Read an .h5ad file, or one modality of an .h5mu file. The option `value` names an AnnData layer."""
    try:
        import anndata
        import h5py
    except ImportError as error:
        raise InputError(f"{uri}: reading it needs the `mudata` extra: pip install '.[mudata]'") from error
    source = uri if files.is_on_disk(uri) else io.BytesIO(files.read(uri))
    with files.reaching(uri), h5py.File(source) as file, warnings.catch_warnings(action="ignore"):
        group = file
        if "mod" in file:
            group = file["mod"][_chosen_modality(uri, list(file["mod"]), options)]
        _check_layer(uri, list(group.get("layers", ())), options)
        parts = (f"layers/{options.value}" if options.value else "X", "obs", "var")
        values, samples, features = (anndata.io.read_elem(group[part]) for part in parts)
    return read_array(uri, values, list(samples.index), list(features.index))


def read_anndata(place: str, data: Any, options: MatrixOptions) -> OmicsStream:
    """As `read_hdf5`, for an AnnData or a MuData in memory. `place` names it in messages."""
    if is_mudata(data):
        data = data.mod[_chosen_modality(place, list(data.mod), options)]
    _check_layer(place, list(data.layers), options)
    data = data.to_memory() if data.isbacked else data
    values = data.layers[options.value] if options.value else data.X
    if values is None:
        raise InputError(f"{place} has no X. Set `value` to one of its layers.")
    return read_array(place, values, list(data.obs_names), list(data.var_names))


def _chosen_modality(place: str, names: list[str], options: MatrixOptions) -> str:
    modality = options.modality or (names[0] if len(names) == 1 else "")
    if modality not in names:
        raise InputError(f"{place}: set `modality` for this file. {suggest(modality, names)}")
    return modality


def _check_layer(place: str, layers: list[str], options: MatrixOptions) -> None:
    if options.value and options.value not in layers:
        raise InputError(f"{place} has no layer {options.value!r}; correct `value`.")
