"""The training stages: what they share, what they release, and that exporting a model does not change it."""

import gc

import numpy as np
import pytest

import omistrata
from omistrata.actors.local import LocalEngine
from omistrata.methods import METHODS
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.permutation import shuffled
from omistrata.pipelines.training import rounds
from omistrata.pipelines.training.plan import normalise_splits, plan_fits
from omistrata.preprocessing.projection import projections_of
from omistrata.preprocessing.sample_space import GramMatrix, SampleSpacePCA
from omistrata.storage.cache import Cache
from omistrata.storage.records import digest
from omistrata.threads import one_core_each
from tests.conftest import omics_of, quick
from tests.pipelines.conftest import experiment_of, with_methods

DENSE = {"solver": "dense", "head": "linear", "epochs": 2, "search": {"factors": {"rank": 4}}}


@pytest.fixture
def runner():
    with one_core_each():
        yield Runner(LocalEngine())


def test_an_exported_model_predicts_what_it_did_in_its_fold(tiny_study, runner, tmp_path, monkeypatch):
    methods = [name if name in ("auto", "panel") else quick(name, epochs=2, inner_folds=2) for name in METHODS]
    study = with_methods(tiny_study, *methods) | {"validation": {"test_fraction": 0.3}}
    in_fold, export = {}, rounds.export
    runner.cache = Cache(f"{tmp_path}/cache")

    def recording(final):
        for fold_fit, fit in final.items():
            model, patients = runner.compute((fit.model, fold_fit.patients(fold_fit.fold.split.train)))
            in_fold[fold_fit.spec.label] = model.columns(patients.inputs(model))
        return export(final)

    monkeypatch.setattr(rounds, "export", recording)
    monkeypatch.setattr("omistrata.pipelines.outputs.draw", lambda _: {})
    results = omistrata.run(study, tmp_path, engine="local")
    samples = results.embeddings("subtype")["sample"].unique()
    for name in METHODS:
        exported = results.predict("subtype", omics_of(study), method=name).set_index("sample").loc[samples]
        exported = exported.filter(regex="^p_")
        expected = np.column_stack([in_fold[name][column] for column in exported])
        assert np.ptp(expected, axis=0).min() > 0.01, name
        np.testing.assert_allclose(exported, expected, atol=1e-4, err_msg=name)


def test_methods_share_inner_folds_only_where_they_agree(tiny_study, runner):
    inner_folds = {"first": 2, "again": 2, "four": 4}
    methods = [{"method": "auto", "name": name, "inner_folds": count} for name, count in inner_folds.items()]
    experiment = experiment_of(with_methods(tiny_study, *methods))
    specs = [*experiment.specs[:3], shuffled(experiment.specs[0], experiment, experiment.splits, 0)]
    folds = normalise_splits(experiment, experiment.splits[:1], runner)
    first, again, four, permuted = (plan.training_set for plan in plan_fits(specs, folds, experiment.groups))
    assert again.inner is first.inner
    assert len(first.folds()) == 2 and len(four.folds()) == 4
    assert not np.array_equal(permuted.outcome.labels, first.outcome.labels)


def test_a_fit_holds_only_its_own_streamed_projections(tiny_study, runner, monkeypatch):
    monkeypatch.setattr("omistrata.pipelines.training.folds.DENSE_IN_MEMORY", 100)
    first, second = quick("ae-tensor", **DENSE), quick("ae-tensor", **DENSE | {"epochs": 3, "name": "longer"})
    experiment = experiment_of(with_methods(tiny_study, first, second))
    fitted = rounds.fit_round(experiment, experiment.specs, experiment.splits[:1], runner)
    counts = []
    for model, patients in runner.compute([(fit.model, one.patients(one.rows)) for one, fit in fitted.items()]):
        held = {key for modality in patients.omics.values() for key in modality.streamed}
        assert held <= set(map(digest, projections_of(model)))
        counts.append(len(held))
    assert counts[:3] == [2, 2, 0]


def test_rounds_are_released_and_do_not_change_the_results(tiny_study, runner, monkeypatch):
    experiment = experiment_of(tiny_study)
    spec = experiment.specs[0]

    def results():
        trained = rounds.train(experiment, runner, explain=True)
        return runner.compute((list(trained.held_out[spec].values()), trained.tables[spec], trained.importances[spec]))

    held_out, tables, importances = results()
    pcas, alive, finalize = [], [], GramMatrix.finalize

    def watched(aggregator, total, view):
        alive.append(sum(type(one) is SampleSpacePCA for one in gc.get_objects()) - before)
        pcas.append(view)
        return finalize(aggregator, total, view)

    before = sum(type(one) is SampleSpacePCA for one in gc.get_objects())
    monkeypatch.setattr(GramMatrix, "finalize", watched)
    monkeypatch.setattr(rounds, "ROUND_BYTES", 1)
    apart = results()
    assert len(pcas) >= 3 and max(alive) <= 2  # the other omics' of the same split, and its copy through bytes
    assert digest(apart[0]) == digest(held_out) and apart[1] == tables
    assert sum(one.patients for one in apart[2]) == 60
    for ours, theirs in zip(apart[2][:2], importances):
        np.testing.assert_array_equal(ours.size["rna"], theirs.size["rna"])
