"""An adaptive search in the pipeline: its table, and that each outer fold searches alone."""

import pytest

import omistrata
from omistrata.actors.local import LocalEngine
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.training.rounds import fit_round
from omistrata.threads import one_core_each
from tests.end_to_end.test_leaks import fold_one
from tests.pipelines.conftest import experiment_of, with_methods

TREES = {"encoder": "pca", "head": "gbdt", "trials": 17}
METHODS = [
    TREES | {"method": "caem-gbdt", "search": {"gbdt": {"rounds": 5}}},
    TREES | {"method": "ae-tensor", "search": {"gbdt": {"rounds": 5}, "factors": {"rank": 3, "penalty": 0.01}}},
]


def test_a_fold_searches_the_same_alone_as_beside_others(tiny_study):
    experiment = experiment_of(with_methods(tiny_study, METHODS[0]))

    def searches(splits):
        with one_core_each():
            runner = Runner(LocalEngine())
            fitted = fit_round(experiment, experiment.specs[:1], splits, runner)
            return [tables["search"] for tables in runner.compute([fit.tables for fit in fitted.values()])]

    first, second = searches(experiment.splits)
    assert searches(experiment.splits[1:]) == [second]
    assert first[-1]["settings"] != second[-1]["settings"]


def test_a_search_does_not_see_held_out_patients(study):
    study = with_methods(study, *METHODS)
    assert fold_one(study, False) == fold_one(study, True)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method["method"])
def test_the_table_shows_what_was_dropped(tiny_study, method, tmp_path, monkeypatch):
    monkeypatch.setattr("omistrata.pipelines.outputs.draw", lambda _: {})
    study = with_methods(tiny_study, method) | {"validation": {"test_fraction": 0.3}}
    table = omistrata.run(study, tmp_path, engine="local").table("subtype", "search")
    for _, search in table[table["part"] == "gbdt"].groupby("fold"):
        dropped, finished = search[search["dropped"]], search[~search["dropped"]]
        assert len(search) == search["settings"].nunique() == 17
        assert len(dropped) and dropped["dropped_after"].isin([1, 2]).all() and dropped["loss"].isna().all()
        assert finished["dropped_after"].isna().all()
        assert search.loc[search["chosen"], "loss"].tolist() == [finished["loss"].min()]
    assert "gbdt" in set(table["part"])
