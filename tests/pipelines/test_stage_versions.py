"""The cache follows the declared versions of the stages, and not the text of the source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import omistrata
from omistrata.actors.local import LocalEngine
from omistrata.pipelines.execution import planning
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.execution.stage_versions import STAGE_VERSIONS
from omistrata.pipelines.training.rounds import train
from omistrata.storage.cache import Cache
from omistrata.threads import one_core_each
from tests.pipelines.conftest import experiment_of

TRAIN_AGAIN = """
import omistrata
from tests.pipelines.conftest import experiment_of
from tests.pipelines.test_stage_versions import stages_computed
print(omistrata.__file__, sorted(stages_computed(experiment_of({study!r}), {cache!r})))
"""


def stages_computed(experiment, cache):
    """The cached stages that had work to do."""
    runner = Runner(LocalEngine(), Cache(str(cache)))
    with one_core_each():
        trained = train(experiment, runner, explain=False)
        runner.compute((trained.held_out, trained.embeddings))
    return runner.progress.seconds.keys() & STAGE_VERSIONS.keys()


@pytest.fixture(scope="module")
def experiment(tiny_study):
    return experiment_of(tiny_study)


@pytest.fixture(scope="module")
def cache(experiment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert stages_computed(experiment, folder) >= {"project", "fit", "predict", "map"}
    return folder


def test_editing_the_source_keeps_the_cache(tiny_study, cache, tmp_path):
    package = Path(omistrata.__file__).parent
    edited = shutil.copytree(package, tmp_path / "omistrata", ignore=shutil.ignore_patterns("__pycache__"))
    for path in edited.rglob("*.py"):
        path.write_text(f"# A new first line\n{path.read_text()}\nADDED = 1\n")
    done = subprocess.run(
        [sys.executable, "-c", TRAIN_AGAIN.format(study=tiny_study, cache=str(cache))],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(package.parent)])},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == f"{edited / '__init__.py'} []", done.stderr


AFTER_PROJECT = {"project", "gather", "fit", "predict", "map"}


@pytest.mark.parametrize(
    ("stage", "computed"), [("project", AFTER_PROJECT), ("predict", {"gather", "predict"}), ("map", {"gather", "map"})]
)
def test_raising_a_version_recomputes_that_stage_and_the_later_ones(experiment, cache, stage, computed, monkeypatch):
    monkeypatch.setitem(STAGE_VERSIONS, stage, STAGE_VERSIONS[stage] + 1)
    assert stages_computed(experiment, cache) == computed
    assert stages_computed(experiment, cache) == set()


def test_raising_the_version_of_preprocessing_repeats_the_passes(experiment, cache, monkeypatch):
    monkeypatch.setattr(planning, "PREPROCESSING_VERSION", planning.PREPROCESSING_VERSION + 1)
    assert stages_computed(experiment, cache) >= AFTER_PROJECT
