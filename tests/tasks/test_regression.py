"""Regression intervals hold their share of new patients, and are about as wide as the noise demands."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import omistrata

NOISE_SD = 5.0


@pytest.mark.parametrize("coverage", [0.7, 0.9])
def test_intervals_cover_new_patients_and_are_not_too_wide(coverage, tmp_path, monkeypatch):
    monkeypatch.setattr("omistrata.pipelines.outputs.draw", lambda _: {})
    random = np.random.default_rng(0)
    ids = pd.Index([f"P{number}" for number in range(2400)], name="sample")
    x = pd.DataFrame(random.normal(size=(2400, 12)), ids).add_prefix("g")
    y = 50 + 8 * x["g0"] - 6 * x["g1"] + random.normal(0, NOISE_SD, 2400)
    x[:400].T.to_csv(tmp_path / "rna.csv")
    y[:400].rename("y").to_csv(tmp_path / "clinical.csv")
    study = {
        "omics": {"rna": tmp_path / "rna.csv"},
        "clinical": tmp_path / "clinical.csv",
        "tasks": {"t": {"type": "regression", "target": "y", "coverage": coverage}},
        "validation": {"folds": 2},
        "explain": False,
    }
    results = omistrata.run(study, tmp_path / "run", engine="local")

    new = results.predict("t", {"rna": x[400:]}).set_index("sample").assign(y=y)
    assert new["y"].between(new["lower"], new["upper"]).mean() == pytest.approx(coverage, abs=0.05)
    narrowest = 2 * NOISE_SD * stats.norm.ppf((1 + coverage) / 2)
    assert 0.9 < (new["upper"] - new["lower"]).mean() / narrowest < 1.15

    held_out = results.predictions("t").set_index("sample").assign(y=y)
    reported = results.metrics["tasks"]["t"]["methods"]["auto"]["coverage"]["value"]
    assert reported == pytest.approx(held_out["y"].between(held_out["lower"], held_out["upper"]).mean())
