"""Shards, runs and models of every released format still open, and predict what they did.

The files in tests/stored are of a simulated cohort. Never regenerate them: add a folder for a new version.
"""

import json
import re
import shutil
from itertools import groupby
from pathlib import Path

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
    assert Shards.open(str(folder / "shards/rna")).block(0).shape == (40, 50)


def test_a_stored_run_is_drawn_with_its_tasks_and_scores(folder, tmp_path):
    run = shutil.copytree(folder / "run", tmp_path / "run", ignore=shutil.ignore_patterns("report.html", "figures"))
    tasks = json.loads((run / "metrics.json").read_text())["tasks"]

    page = Path(omistrata.load(run).report()).read_text()

    sections = dict(re.findall(r'<h2 id="task-\d+">(.*?)</h2>(.*?)(?=<h2|\Z)', page, re.DOTALL))
    assert list(sections) == list(tasks)
    for name, task in tasks.items():
        assert '<img src="data:image/' in sections[name]
        for method, scores in task["methods"].items():
            shown = re.search(rf"<tr><td>{re.escape(method)}<td>(-?[\d.]+)", sections[name])
            assert float(shown[1]) == pytest.approx(scores[task["primary"]]["value"], abs=0.0051)
