"""Shards hold a stream's values, however it was cut into chunks."""

import json

import numpy as np
import polars as pl
import pytest

from omistrata.errors import InputError
from omistrata.readers.stream import OmicsStream
from omistrata.storage.shards import Shards, write_shards

VALUES = np.random.default_rng(0).normal(size=(10, 5)).astype(np.float32)
VALUES[:, 1] = VALUES[:4, 2] = np.nan
FEATURES = pl.Series([f"G{n}" for n in range(10)])


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr("omistrata.storage.shards.block_rows", lambda n_samples: 4)
    monkeypatch.setattr("omistrata.storage.shards.TILE_SAMPLES", 2)


def write(folder, cuts=()):
    def chunks():
        for start, stop in zip([0, *cuts], [*cuts, 10]):
            yield FEATURES[start:stop], VALUES[start:stop]
        return ["known at the end"]

    return write_shards(str(folder), OmicsStream("rna", list("abcde"), chunks(), ["known at the start"]))


@pytest.mark.parametrize("cuts", [[1, 2, 3], [4, 4, 8], [9]])
def test_shards_do_not_depend_on_the_chunks(tmp_path, cuts):
    shards = write(tmp_path / "cut", cuts)

    blocks = [shards.block(index) for index in shards.blocks]
    assert list(map(len, blocks)) == [4, 4, 2]
    np.testing.assert_array_equal(np.vstack(blocks), VALUES)
    assert shards.features == FEATURES.to_list()
    assert shards.empty == [1]
    assert shards.notes == ["known at the start", "known at the end"]
    assert shards.key == write(tmp_path / "whole").key


def test_a_changed_shard_or_header_is_refused(tmp_path):
    shards = write(tmp_path)
    (tmp_path / "part-00001.parquet").write_bytes((tmp_path / "part-00000.parquet").read_bytes())
    with pytest.raises(InputError, match="corrupt or missing"):
        shards.block(1)

    header = json.loads((tmp_path / "shards.json").read_text())
    del header["checksums"]
    (tmp_path / "shards.json").write_text(json.dumps(header))
    with pytest.raises(InputError, match="is corrupt"):
        Shards.open(str(tmp_path))
