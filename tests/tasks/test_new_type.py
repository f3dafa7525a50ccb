"""A new type of task needs only its own classes and an entry in the registry. Here: counts, with a Poisson loss."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import xlogy

import omistrata
from omistrata.cli import terminal
from omistrata.cohort.labels import Labels
from omistrata.evaluation import metrics
from omistrata.models.outcome import Outcome
from omistrata.models.outputs import Outputs
from omistrata.storage import records
from omistrata.tasks import TASK_TYPES
from omistrata.tasks.task_type import TaskType
from tests.conftest import omics_of, table


@dataclass
class CountTarget(Outcome):
    values: np.ndarray

    @property
    def curvature(self):
        return float(self.values.mean())

    def loss(self, scores):
        rate = np.exp(scores[:, 0].astype(float).clip(-30, 30))
        return float((rate - self.values * np.log(rate)).sum()), (rate - self.values)[:, None]

    def strata(self):
        return (self.values > np.median(self.values)).astype(int)

    def prior(self):
        return np.log([self.values.mean()])

    def boosting_objective(self):
        return {"objective": "poisson"}

    def boosting_targets(self, scores, training, training_scores):
        return {"label": self.values, "init_score": scores[:, 0]}


@dataclass
class CountOutputs(Outputs):
    def columns(self, raw):
        return {"predicted": np.exp(raw.scores[:, 0].astype(float))}


class Counts(TaskType[CountTarget]):
    name = "counts"
    primary = "deviance_explained"

    def read_labels(self, task, cohort):
        values = cohort.clinical.numbers(task.target, cohort.samples)
        return Labels.of(CountTarget(np.nan_to_num(values)), ~np.isnan(values))

    def counts(self, outcome):
        return {"zero_counts": int((outcome.values == 0).sum())}

    def outcome_columns(self, outcome):
        return {"truth": outcome.values}

    def fit_outputs(self, fit, outcome, params):
        return CountOutputs()

    def headline_scores(self, weights, truth, predictions):
        def deviance(rate):
            return metrics.mean(weights, xlogy(truth.values, truth.values / rate) - truth.values + rate)

        return {self.primary: 1 - deviance(predictions.columns["predicted"]) / deviance(truth.values.mean())}


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(TASK_TYPES, "counts", Counts())
    records.stored("count-outputs", fields="")(CountOutputs)
    yield
    del records.BY_TAG["count-outputs"], records.BY_CLASS[CountOutputs]


def test_a_new_type_is_checked_run_reported_and_applied(registered, study, cohort, tmp_path, capsys):
    clinical = table(cohort / "clinical.tsv")
    clinical["nodes"] = np.random.default_rng(0).poisson(np.where(clinical["subtype"] == "A", 9, 2))
    clinical.to_csv(tmp_path / "clinical.tsv", sep="\t")
    task = {"type": "counts", "target": "nodes", "methods": [{"method": "auto", "inner_folds": 3}]}
    study |= {"omics": {"rna": study["omics"]["rna"]}, "clinical": tmp_path / "clinical.tsv", "tasks": {"t": task}}
    terminal.show_check(omistrata.check(study))
    assert f"t (counts): 120 patients; {(clinical['nodes'] == 0).sum()} zero counts" in capsys.readouterr().out

    results = omistrata.run(study, tmp_path / "run", engine="local")
    assert results.metrics["tasks"]["t"]["methods"]["auto"]["deviance_explained"]["low"] > 0.1
    page = (tmp_path / "run/report.html").read_text()
    assert "auto predicted nodes for 120 patients" in page and "in deviance explained over guessing" in page
    assert {"1-auto-agreement", "1-auto-tsne"} <= {path.stem for path in (tmp_path / "run/figures/t").iterdir()}
    predicted = omistrata.predict(results.folder, "t", omics_of(study))["predicted"]
    assert predicted.mean() == pytest.approx(clinical["nodes"].mean(), rel=0.15)
