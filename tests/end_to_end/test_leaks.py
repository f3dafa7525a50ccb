"""Change some held-out patients: their fold's fitted state, and its other patients' outputs, must not move."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from omistrata.actors.local import LocalEngine
from omistrata.pipelines.cohorts.study_data import StudyData
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import build_experiment
from omistrata.pipelines.ingest import open_inputs
from omistrata.pipelines.training import views
from omistrata.pipelines.training.held_out import predict_held_out
from omistrata.pipelines.training.rounds import fit_round
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.storage.records import digest
from omistrata.study.schema import Study
from omistrata.threads import one_core_each


def fold_one(study, tamper):
    batches = {"batch_column": "sex"} if "align" in study else {}
    study = Study.read(study | {"validation": {"fold_column": "fold"} | batches})
    tables, sources = open_inputs(study)
    clinical = tables[""]
    omics = {name: source.file.read().matrix() for name, source in sources.items()}
    frame, random = clinical.frame, np.random.default_rng(0)
    changed = frame.filter(fold="1")["sample"][:8].to_list()
    if tamper:
        rows = frame["sample"].is_in(changed).arg_true()
        for column, value in {
            "subtype": "D",
            "os_days": "3",
            "os_event": "1",
            "age": "5",
            "sex": "other",
            "purity": "9",
        }.items():
            frame = frame.with_columns(frame[column].scatter(rows, value))
        clinical.frame = frame
        for name, one in omics.items():
            values, columns = one.values.copy(), np.isin(one.samples, changed)
            values[:, columns] = random.normal(500, 900, values[:, columns].shape)
            values[::7, columns] = np.nan
            omics[name] = InMemoryMatrix(one.samples, one.features, values)
    experiment, runner = build_experiment(study, StudyData.of(study, omics, tables)), Runner(LocalEngine())
    with one_core_each():
        trained = fit_round(experiment, experiment.specs, experiment.splits[:1], runner)
        models = {fold_fit: one.model for fold_fit, one in trained.items()}
        models, held_out = runner.compute((models, predict_held_out(trained)))
    found = {}
    for fold_fit, model in models.items():
        kept = np.flatnonzero(~np.isin(np.array(experiment.cohort.samples)[held_out[fold_fit].rows], changed))
        outputs = {name: [column[at] for at in kept] for name, column in held_out[fold_fit].columns.items()}
        found[fold_fit.spec.task, fold_fit.spec.label] = digest(model), outputs
    return found


@pytest.mark.parametrize("basis", [{}, {"exact_up_to": 10, "rank": 24}], ids=["exact", "bounded"])
def test_nothing_fitted_sees_held_out_patients(full_study, base_study, basis):
    study = copy.deepcopy(base_study if basis else full_study) | {"basis": basis}
    study["omics"]["methylation"]["scaling"] = "sample" if basis else "feature"
    if basis:  # the changed patients also move to a stratum of their own
        study["tasks"]["risk"] |= {"strata": ["sex"], "times": [1000]}
    clean, tampered = fold_one(study, False), fold_one(study, True)
    assert len(clean) >= 8
    for key, found in clean.items():
        assert found == tampered[key], key


def test_batch_correction_sees_no_held_out_patient(study):
    study |= {"align": "cohort"}
    clean = fold_one(study, False)
    assert clean == fold_one(study, True)
    assert clean["subtype", "auto"] != fold_one(study | {"align": "none"}, False)["subtype", "auto"]


def test_a_leaky_pipeline_fails_the_same_test(study, monkeypatch):
    honest = views.ViewFactory.view

    def leaky(view_factory, split):
        view = honest(view_factory, split)
        from_everyone = Normalisation.choose(view_factory.ranges, view.omics.n_features, "auto", "feature")
        return replace(view, normalisation=from_everyone)

    monkeypatch.setattr(views.ViewFactory, "view", leaky)
    assert fold_one(study, False)["subtype", "auto"] != fold_one(study, True)["subtype", "auto"]
