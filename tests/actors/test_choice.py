"""Which engine runs a study, and which of its `resources` each one takes."""

import pytest

import omistrata
from omistrata.actors import choice
from omistrata.errors import InputError
from omistrata.storage.cache import Cache
from omistrata.study.compute import Resources

RAY_ONLY = [{"replicas": 2}, {"autoscaling": True, "workers": 2, "gpus": 0}, {"gpus": 0.5}]


@pytest.fixture(autouse=True)
def laptop(monkeypatch):
    """Four cores, no GPU and no cluster."""
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr(choice, "cores", lambda: 4)
    monkeypatch.setattr(choice, "has_gpu", lambda: False)
    monkeypatch.setattr(choice, "is_connected", lambda: False)


@pytest.mark.parametrize("resources", RAY_ONLY, ids=lambda resources: next(iter(resources)))
def test_the_local_engine_refuses_what_only_ray_does_before_writing_anything(study, tmp_path, resources):
    study["tasks"]["subtype"]["methods"] = [{"method": "ae-tensor", "solver": "dense"}]
    with pytest.raises(InputError, match=f"local engine cannot apply `{next(iter(resources))}: "):
        omistrata.run(study | {"resources": resources}, tmp_path / "run", engine="local")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("resources", RAY_ONLY, ids=lambda resources: next(iter(resources)))
def test_auto_takes_them_to_ray(resources):
    choice.check_resources("auto", "auto", Resources(**resources))  # only reads the arguments: nothing is joined
    assert choice.choose_engine("auto", None, Resources(**resources), n_networks=0) == "ray"


@pytest.mark.parametrize("engine", ["auto", "ray"])
def test_autoscaling_needs_a_cluster(engine, monkeypatch):
    resources = Resources(autoscaling=True, workers=2, gpus=0)
    with pytest.raises(InputError, match="no cluster is given"):
        choice.check_resources(engine, None, resources)
    monkeypatch.setattr(choice, "is_connected", lambda: True)
    choice.check_resources(engine, None, resources)


@pytest.mark.parametrize(("engine", "gpus"), [("auto", 0.5), ("auto", 1), ("local", 1)])
def test_gpus_need_a_gpu(engine, gpus, monkeypatch):
    with pytest.raises(InputError, match="PyTorch finds none"):
        choice.check_resources(engine, None, Resources(gpus=gpus))
    monkeypatch.setattr(choice, "has_gpu", lambda: True)
    choice.check_resources(engine, None, Resources(gpus=gpus))


@pytest.mark.parametrize("engine", ["auto", "local"])
@pytest.mark.parametrize(
    ("resources", "workers"),
    [
        ({}, 4),
        ({"replicas": 1, "autoscaling": False, "gpus": 0}, 4),
        ({"cpus": 2}, 2),
        ({"cpus": 0.5}, 8),
        ({"cpus": 2, "workers": 1}, 1),
        ({"cpus": 2, "workers": 16}, 2),
        ({"cpus": 32, "workers": 16}, 1),
        ({"workers": 6}, 6),
    ],
)
def test_a_laptop_runs_as_many_workers_as_fit(engine, resources, workers, tmp_path):
    choice.check_resources(engine, None, Resources(**resources))
    with choice.open_engine(engine, None, Resources(**resources), Cache(str(tmp_path)), 10, print) as opened:
        assert (opened.name, opened.workers) == ("local", workers)


def test_auto_starts_ray_only_where_that_repays(monkeypatch):
    assert choice.choose_engine("auto", None, Resources(), n_networks=1000) == "local"
    monkeypatch.setattr(choice, "cores", lambda: 16)
    assert choice.choose_engine("auto", None, Resources(), n_networks=1000) == "ray"
    assert choice.choose_engine("auto", None, Resources(), n_networks=10) == "local"
    monkeypatch.setattr(choice, "has_gpu", lambda: True)
    assert choice.choose_engine("auto", None, Resources(), n_networks=10) == "ray"
    assert choice.choose_engine("auto", None, Resources(gpus=0), n_networks=10) == "local"


def test_replicas_need_a_dense_solver(study):
    with pytest.raises(InputError, match="solver: dense"):
        omistrata.Study.read(study | {"resources": {"replicas": 2}})
