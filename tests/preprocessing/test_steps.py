"""A step that is only listed in `STEPS` is fitted in each split, saved, and applied to new patients."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import omistrata
from omistrata.actors.local import LocalEngine
from omistrata.cohort.cohort import Modality
from omistrata.evaluation.splits import Split
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.training.views import ViewFactory, with_sample_statistics
from omistrata.preprocessing.aggregators import CollectSteps
from omistrata.preprocessing.feature_selection import GatherFeatures
from omistrata.preprocessing.steps import STEPS
from omistrata.preprocessing.steps.fitted_step import FittedStep
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.storage.records import stored
from omistrata.storage.saved_model import SavedModel


@stored("test-ceiling", fields="ceiling")
@dataclass
class Ceiling(FittedStep):
    """Cuts each feature at its greatest training value."""

    ceiling: np.ndarray

    @classmethod
    def fit(cls, training, view):
        return cls(np.nanmax(training, axis=1))

    def transform(self, values, view):
        return np.minimum(values, self.ceiling[:, None])


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(STEPS, "ceiling", Ceiling)


def view_of(values, **options):
    """Twelve samples, of which the last eight train."""
    matrix = InMemoryMatrix([""] * 12, [""] * len(values), values.astype(np.float32))
    factory = ViewFactory("rna", Modality(matrix, np.arange(12)), **options)
    return factory.view(Split(1, 1, np.arange(4, 12), np.arange(4)))


def test_a_step_is_fitted_on_training_columns_over_all_blocks_and_before_the_scaler():
    values = np.random.default_rng(0).normal(size=(20_000, 12)).astype(np.float32)
    values[:, 0] = 50
    view = view_of(values)
    requests = {"steps": (view, CollectSteps()), "z": (view, GatherFeatures(np.arange(len(values))))}
    results = Runner(LocalEngine()).scan("test", requests)
    (step, scaler), z = results["steps"], results["z"]
    assert len(view.omics.blocks) > 1 and np.array_equal(step.ceiling, values[:, 4:].max(axis=1))
    assert np.allclose(z[8], z[:8].max(axis=0))
    assert np.allclose(scaler.transform(step.transform(values[:, view.columns], view)).T, z, atol=1e-4)


def test_sample_statistics_come_before_any_step_and_leave_their_view_alone():
    counts = np.random.default_rng(0).poisson(300, (40, 12))
    view = view_of(counts, transform="cpm", scaling="sample")
    result = with_sample_statistics({0: view}, Runner(LocalEngine()))[0]
    logs = np.log2(1 + 1e6 * counts / counts.sum(axis=0))[:, view.columns]
    assert np.allclose(result.moments, [logs.mean(axis=0), logs.std(axis=0)], atol=1e-4)
    assert result.training == 8 and view.totals is None and view.moments is None


def test_a_saved_step_acts_on_new_patients_before_their_checks_and_imputation(tmp_path):
    omistrata.simulate(tmp_path, 50, {"rna": 40})
    study = {"omics": {"rna": str(tmp_path / "rna.tsv")}, "clinical": str(tmp_path / "clinical.tsv"), "explain": False}
    study |= {"tasks": {"purity": {"type": "regression", "target": "purity"}}, "validation": {"folds": 2}}
    results = omistrata.run(study, tmp_path / "run", engine="local")
    rna = pd.read_csv(tmp_path / "rna.tsv", sep="\t", index_col=0).T
    (step,) = SavedModel.find(results.folder, None).reference("rna").steps
    assert np.allclose(step.ceiling, rna.max())

    patient = rna.iloc[:1, 8:]
    highest = rna.max()[patient.columns[:6]]
    with pytest.warns(UserWarning, match="treated as missing"):
        at, far_above = (results.predict("purity", {"rna": patient.assign(**highest + extra)}) for extra in (0, 40))
    assert far_above["predicted"][0] == pytest.approx(at["predicted"][0], abs=1e-3)
