"""Shards, runs and models of every released format still open, and predict what they did.

The files in tests/stored are of a simulated cohort. Never regenerate them: add a folder for a new version.
"""

import json
import shutil
from itertools import groupby

import pandas as pd
import pytest

import omistrata
from omistrata.storage.shards import Shards
from tests.conftest import ROOT

pytestmark = pytest.mark.parametrize("folder", sorted((ROOT / "tests/stored").iterdir()), ids=lambda path: path.name)


def test_stored_models_predict_the_stored_values_from_stored_shards(folder):
    omics = {path.name: path for path in (folder / "shards").iterdir()}
    rows = map(json.loads, (folder / "expected.json").read_text().splitlines())
    for (task, method), expected in groupby(rows, lambda row: (row.pop("task"), row["method"])):
        expected = pd.DataFrame(expected).dropna(axis=1)
        found = omistrata.predict(folder / "run", task, omics, clinical=folder / "clinical.tsv", method=method)
        pd.testing.assert_frame_equal(found.head(10)[expected.columns], expected, atol=1e-4, check_dtype=False)


def test_a_stored_run_opens_whole(folder, tmp_path):
    results = omistrata.load(shutil.copytree(folder / "run", tmp_path / "run"))
    assert all(len(results.table(task, name)) for task in results.tasks for name in results.tables(task))
    assert results.report().endswith("report.html")
    assert Shards.open(str(folder / "shards/rna")).block(0).shape == (40, 50)
