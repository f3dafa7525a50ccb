"""Chunks of features of any size, filtered, regrouped and transposed."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from omistrata.storage.matrix import Chunk, block_rows


def only_kept(chunk: Chunk, keep: np.ndarray) -> Chunk:
    """The features for which `keep` is true. If that is all of them, no value is copied."""
    ids, values = chunk
    return chunk if keep.all() else (ids.filter(keep), values[keep])


def in_groups(chunks: Iterable[Chunk], rows: int) -> Iterator[list[Chunk]]:
    """The same features, in groups of chunks that hold `rows` together, but for the last. No value is copied."""
    pending: list[Chunk] = []
    room = rows
    for ids, values in chunks:
        while len(ids):
            pending.append((ids[:room], values[:room]))
            taken = min(room, len(ids))
            ids, values = ids[taken:], values[taken:]
            room -= taken
            if room == 0:
                yield pending
                pending = []
                room = rows
    if pending:
        yield pending


def transposed(parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Turn successive samples into successive features. All `parts` are taken at once, and wait in a temporary file.

    Parameters
    ----------
    parts : iterable of ndarray of float32, of shape (n_part_samples, n_features)

    Returns
    -------
    iterator of ndarray of float32, of shape (block_rows(n_samples), n_samples)
    """
    spill = tempfile.TemporaryFile()  # noqa: SIM115 - the generator closes it
    n_samples = n_features = 0
    for values in parts:
        values.tofile(spill)
        n_samples, n_features = n_samples + len(values), values.shape[1]
    spill.flush()

    def blocks() -> Iterator[np.ndarray]:
        with spill:
            step = block_rows(n_samples)
            for start in range(0, n_features, step):
                whole = np.memmap(spill, np.float32, "r", shape=(n_samples, n_features))
                yield np.array(whole[:, start : start + step].T, order="C")

    return blocks()


def joined(chunks: list[Chunk]) -> Chunk:
    """Some chunks as one, in row order."""
    ids, values = zip(*chunks)
    block = np.empty((sum(map(len, ids)), values[0].shape[1]), np.float32)
    return pl.concat(ids, rechunk=True), np.concatenate(values, out=block)
