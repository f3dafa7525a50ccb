"""Addresses under Windows' rules for paths, which `ntpath` has on every system."""

import ntpath
import os
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from omistrata.storage import files


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr(files, "os", SimpleNamespace(path=ntpath, fspath=os.fspath))


@pytest.mark.parametrize(
    ("location", "base", "address"),
    [
        (PureWindowsPath(r"C:\data\rna.tsv"), "", "C:/data/rna.tsv"),
        (r"..\data\rna.tsv", "D:/work/study", "D:/work/data/rna.tsv"),
        ("file:///C:/data/rna.tsv", "", "C:/data/rna.tsv"),
        ("C://data//rna.tsv", "", "C:/data/rna.tsv"),
        (r"\\server\share\rna.tsv", "C:/work", "//server/share/rna.tsv"),
        (r"data\rna.tsv", "s3://bucket/study", "s3://bucket/study/data/rna.tsv"),
        (r"C:\data\rna.tsv", "s3://bucket/study", "C:/data/rna.tsv"),
    ],
)
def test_an_address_has_forward_slashes(location, base, address):
    assert files.absolute(location, base) == address


def test_parents_and_the_ways_between_folders():
    assert files.parent("C:/study.yaml") == "C:/" and files.parent("C:/work/study.yaml") == "C:/work"
    assert files.relative("C:/data/rna.tsv", "C:/work") == "../data/rna.tsv"
    assert files.relative("D:/data/rna.tsv", "C:/work") == "D:/data/rna.tsv"
    assert files.is_within("C:/work/run/shards", "C:/work/run") and not files.is_within("C:/work/run2", "C:/work/run")
