"""Chunks of features of any size, filtered and regrouped."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from omistrata.storage.matrix import Chunk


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


def joined(chunks: list[Chunk]) -> Chunk:
    """Some chunks as one, in row order."""
    ids, values = zip(*chunks)
    block = np.empty((sum(map(len, ids)), values[0].shape[1]), np.float32)
    return pl.concat(ids, rechunk=True), np.concatenate(values, out=block)
