"""Feature-major Parquet shards.

A row is one feature: `feature`, its id, and `values_0`, `values_1`, ..., each a fixed-size list of
float32 over one tile of samples. `features.json` lists the ids again, so that naming them needs no pass.
`shards.json` is written last, so a folder without it is unfinished.
"""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from omistrata.errors import InputError
from omistrata.storage import files
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.matrix import Chunk, OmicsMatrix, block_rows, empty_columns
from omistrata.storage.streaming.chunks import in_groups, joined
from omistrata.threads import in_order

if TYPE_CHECKING:
    from omistrata.readers.stream import OmicsStream

FORMAT_VERSION = 1
TILE_SAMPLES = 4096
HEADER = "shards.json"
FEATURES = "features.json"


@dataclass(eq=False)
class Shards(OmicsMatrix):
    """An omics stored as shards, as `omistrata.ingest` gives it. Each block is one file, read on demand.

    `features`, `n_features` and `block` are as for any `OmicsMatrix`.

    Attributes
    ----------
    folder : str
    samples : list of str
    count : int
        The number of features.
    rows : int
        Features per shard.
    checksums : list of str
        Of each shard. It is checked at every read.
    notes : list of str
    sparse : bool
    empty_samples : list of int
        The positions of the samples without a single value.
    features_checksum : str
        Of `features.json`.
    """

    folder: str
    samples: list[str]
    count: int
    rows: int
    checksums: list[str]
    notes: list[str]
    sparse: bool
    empty_samples: list[int]
    features_checksum: str

    @classmethod
    def open(cls, folder: str) -> "Shards":
        """Open a folder of finished shards. Only its header is read."""
        header = files.read_versioned(f"{folder}/{HEADER}", "shards", FORMAT_VERSION)
        try:
            return cls(
                folder=folder,
                samples=header["samples"],
                count=header["features"],
                rows=header["features_per_shard"],
                checksums=header["checksums"],
                notes=header["notes"],
                sparse=header["sparse"],
                empty_samples=header["empty"],
                features_checksum=header["features_checksum"],
            )
        except KeyError:
            raise InputError(f"{folder}/{HEADER} is corrupt. Delete {folder} and run again.") from None

    @property
    def n_features(self) -> int:
        return self.count

    @property
    def empty(self) -> list[int]:
        return self.empty_samples

    @property
    def rows_per_block(self) -> int:
        return self.rows

    @cached_property
    def key(self) -> str:
        return digest_bytes(repr((self.samples, self.checksums)).encode())

    @cached_property
    def features(self) -> list[str]:
        return json.loads(_checked(self.folder, FEATURES, self.features_checksum))

    def __getstate__(self) -> dict[str, object]:
        """Leave out the features' ids, which are too many to send to every worker."""
        return {name: value for name, value in vars(self).items() if name != "features"}

    def block(self, index: int) -> np.ndarray:
        return _read_part(self.folder, index, self.checksums[index])


class WrittenBlock(NamedTuple):
    """What the header needs to know of one shard.

    Attributes
    ----------
    features : polars.Series of str
    checksum : str
    empty : set of int
        The samples without a value in it.
    """

    features: pl.Series
    checksum: str
    empty: set[int]


def is_shards(uri: str) -> bool:
    """Whether an address is a folder of finished shards."""
    return files.is_folder(uri) and files.exists(f"{uri}/{HEADER}")


def _checked(folder: str, name: str, checksum: str) -> bytes:
    data = files.read_if_there(f"{folder}/{name}") or b""
    if digest_bytes(data) != checksum:
        raise InputError(f"{folder}/{name}: the shard is corrupt or missing. Delete {folder} and run again.")
    return data


def _read_part(folder: str, index: int, checksum: str) -> np.ndarray:
    data = _checked(folder, part_name(index), checksum)
    tiles = [tile.to_numpy() for tile in pl.read_parquet(data).drop("feature")]
    return tiles[0] if len(tiles) == 1 else np.hstack(tiles)


def write_shards(folder: str, stream: "OmicsStream", origin: str | None = None) -> Shards:
    """Stream a file's chunks, of any size, into shards of one size.

    Parameters
    ----------
    folder : str
    stream : OmicsStream
    origin : str, optional
        Stands for the file's place and options. Later shards of the same origin supersede these.

    Returns
    -------
    Shards
    """
    written = write_blocks(folder, stream.chunks(), block_rows(len(stream.samples)), threads=2)
    for index, block in enumerate(written):
        if stream.repeats.among(block.features):  # its later rows came when the shard may have been written
            first_rows = block.features, _read_part(folder, index, block.checksum)
            written[index] = _write_part(f"{folder}/{part_name(index)}", *stream.repeats.merged(first_rows))
    return write_header(folder, written, stream.samples, stream.notes, sparse=stream.sparse, origin=origin)


def write_blocks(
    folder: str, chunks: Iterable[Chunk], rows: int, *, first: int = 0, threads: int = 1
) -> list[WrittenBlock]:
    """Write chunks of any size as shards of `rows` features, which are numbered from `first`."""
    blocks = enumerate(map(joined, in_groups(chunks, rows)), first)
    return list(in_order(lambda block: _write_part(f"{folder}/{part_name(block[0])}", *block[1]), blocks, threads))


def write_header(
    folder: str, written: list[WrittenBlock], samples: list[str], notes: list[str], *, sparse: bool, origin: str | None
) -> Shards:
    """Finish a folder whose blocks are all written: list the features, and then write the header."""
    features = pl.concat(block.features for block in written).to_list()
    listed = json.dumps(features).encode()
    files.write(f"{folder}/{FEATURES}", listed)
    header = {
        "format": "omistrata-shards",
        "format_version": FORMAT_VERSION,
        "features": len(features),
        "features_checksum": digest_bytes(listed),
        "features_per_shard": block_rows(len(samples)),
        "samples_per_tile": TILE_SAMPLES,
        "origin": origin,
        "notes": notes,
        "sparse": sparse,
        "samples": samples,
        "empty": sorted(set.intersection(*(block.empty for block in written))),
        "checksums": [block.checksum for block in written],
    }
    files.write(f"{folder}/{HEADER}", files.json_bytes(header))
    return Shards.open(folder)


def part_name(index: int) -> str:
    """The file name of a block."""
    return f"part-{index:05d}.parquet"


def _write_part(uri: str, ids: pl.Series, values: np.ndarray) -> WrittenBlock:
    tiles = {
        f"values_{tile}": pl.Series(np.ascontiguousarray(values[:, start : start + TILE_SAMPLES]))
        for tile, start in enumerate(range(0, values.shape[1], TILE_SAMPLES))
    }
    buffer = io.BytesIO()
    pl.DataFrame({"feature": ids, **tiles}).write_parquet(buffer, compression="uncompressed", statistics=False)
    files.write(uri, buffer.getbuffer())
    return WrittenBlock(ids, digest_bytes(buffer.getbuffer()), empty_columns(values))
