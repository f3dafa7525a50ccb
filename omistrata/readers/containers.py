"""Omics in Python's containers: data frames, arrays, AnnData and MuData, in memory or in their files."""

import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort import cells
from omistrata.errors import InputError, suggest
from omistrata.readers.options import MatrixOptions
from omistrata.readers.stream import OmicsStream
from omistrata.storage import files
from omistrata.storage.matrix import Chunk, block_rows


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
            modality = options.modality or (next(iter(file["mod"])) if len(file["mod"]) == 1 else "")
            if modality not in file["mod"]:
                raise InputError(f"{uri}: set `modality` for this file. {suggest(modality, file['mod'])}")
            group = file["mod"][modality]
        if options.value and options.value not in group.get("layers", ()):
            raise InputError(f"{uri} has no layer {options.value!r}; correct `value`.")
        parts = (f"layers/{options.value}" if options.value else "X", "obs", "var")
        values, samples, features = (anndata.io.read_elem(group[part]) for part in parts)
    return read_array(uri, values, list(samples.index), list(features.index))


def read_container(place: str, container: Any) -> OmicsStream:
    """Read a patients × features data frame, with ids as its index, or an AnnData. `place` names it in messages."""
    if hasattr(container, "obs_names"):
        return read_array(place, container.X, list(container.obs_names), list(container.var_names))
    if not hasattr(container, "index") or not hasattr(container, "columns"):
        raise InputError(
            f"{place} must be a path, a pandas data frame or an AnnData, and is a {type(container).__name__}."
        )
    try:
        values = container.astype(np.float32).to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"{place} must hold numbers only: {error}") from error
    return read_array(place, values, list(container.index), list(container.columns))
