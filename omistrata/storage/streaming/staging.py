"""Parsed values that wait in scratch files until they are cut into shards.

A tile is a file of bare float32, as features × samples in row order. Any run of its features is one range of bytes.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.errors import InputError
from omistrata.storage import files

VALUE_BYTES = 4


@dataclass(frozen=True)
class Tile:
    """A scratch file of some features of some samples.

    Attributes
    ----------
    uri : str
    n_features, n_samples : int
    """

    uri: str
    n_features: int
    n_samples: int


def write_tile(uri: str, values: np.ndarray) -> Tile:
    """Write values of shape (n_features, n_samples). A tile without any has no file."""
    if values.size:
        files.write(uri, np.ascontiguousarray(values, np.float32).data.cast("B"))
    return Tile(uri, *values.shape)


@dataclass(frozen=True)
class StagedMatrix:
    """A matrix of features × samples that is made of tiles.

    Attributes
    ----------
    tiles : list of Tile
    axis : {0, 1}
        0 if each tile holds the next features of all samples, and 1 if it holds all features of the next samples.
    """

    tiles: list[Tile]
    axis: int

    def read(self, start: int, stop: int) -> np.ndarray:
        """The values of the features from `start` to before `stop`, of which there must be some, for all samples."""
        wanted = []
        first = 0
        for tile in self.tiles:
            rows = range(max(start - first, 0), min(stop - first, tile.n_features))
            if rows and tile.n_samples:
                wanted.append((tile, rows))
            if self.axis == 0:
                first += tile.n_features
        fetched = files.read_ranges([_byte_range(tile, rows) for tile, rows in wanted])
        pieces = [_values(tile, rows, data) for (tile, rows), data in zip(wanted, fetched)]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, self.axis)


def _byte_range(tile: Tile, rows: range) -> tuple[str, int, int]:
    row_bytes = tile.n_samples * VALUE_BYTES
    return tile.uri, rows.start * row_bytes, rows.stop * row_bytes


def _values(tile: Tile, rows: range, data: bytes) -> np.ndarray:
    if len(data) != len(rows) * tile.n_samples * VALUE_BYTES:
        raise InputError(f"{tile.uri}: the scratch file is cut short. Run again.")
    return np.frombuffer(data, np.float32).reshape(len(rows), tile.n_samples)
