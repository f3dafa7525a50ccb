"""A study file is read as it was written, refuses keys that nothing would use, and documents every key."""

import json
import re

import pytest

from omistrata import InputError, Study
from omistrata.study.compute import Basis, Resources
from omistrata.study.inputs import ClinicalEntry, OmicsEntry
from omistrata.study.parsing import validated
from omistrata.study.task import Task
from omistrata.study.validation import Validation
from tests.conftest import ROOT

VERSION_1 = ROOT / "tests/stored/1/run"


def task(**keys):
    return validated(Task, {"type": "classification", "target": "y"} | keys, "the task")


@pytest.mark.parametrize("kind", ["classification", "regression"])
def test_coverage_needs_a_method_that_uses_it(kind):
    with pytest.raises(InputError, match=r"`coverage`.*only `auto`"):
        task(type=kind, coverage=0.8, methods=["caem-gbdt"])
    assert task(type=kind, coverage=0.8, methods=["caem-gbdt", {"method": "auto", "name": "a"}]).params.coverage == 0.8
    assert task(type=kind, coverage=0.9, methods=["caem-gbdt"]).coverage == 0.9


def test_an_empty_search_asks_for_at_least_one_value():
    with pytest.raises(InputError, match="give at least one value"):
        task(methods=[{"method": "caem-gbdt", "search": {"gbdt": {"rounds": []}}}])


def test_a_models_settings_read_with_a_coverage_and_no_methods():
    assert task(coverage=0.8).coverage == 0.8


def test_permutations_are_refused_without_an_outcome():
    study = {"omics": {"rna": "rna.tsv"}, "clinical": "clinical.tsv", "validation": {"permutations": 9}}
    clusters = {"clusters": {"type": "clustering"}}
    with pytest.raises(InputError, match="tasks with an outcome"):
        Study.read(study | {"tasks": clusters})
    assert len(Study.read(study | {"tasks": clusters | {"y": {"type": "regression", "target": "y"}}}).tasks) == 2


def test_version_1_model_settings_read():
    tasks = json.loads((VERSION_1 / "manifest.json").read_text())["study"]["tasks"]
    assert len(tasks) == 4
    for name, stored in tasks.items():
        header = json.loads((VERSION_1 / "tasks" / name / "model/model.json").read_text())
        settings = validated(Task, header["settings"], name)
        assert (
            settings.model_dump(mode="json", include=set(stored) - {"methods"}) | {"methods": stored["methods"]}
            == stored
        )


@pytest.mark.parametrize("section", [Study, Task, OmicsEntry, ClinicalEntry, Validation, Basis, Resources])
def test_every_key_is_documented(section):
    assert set(re.findall(r"^ *(\w+) : ", section.__doc__, re.MULTILINE)) == set(section.__annotations__)


def test_yaml_values_stay_text_and_paths_start_at_the_file(tmp_path):
    text = "omics: {rna: rna.tsv}\nclinical: c.tsv\ntasks: {t: {type: classification, target: no, classes: [007, 1e3]}}"
    (tmp_path / "study.yaml").write_text(text)
    study = Study.read(tmp_path / "study.yaml")
    assert (study.tasks["t"].target, study.tasks["t"].classes) == ("no", ["007", "1e3"])
    assert study.omics["rna"].path == str(tmp_path / "rna.tsv")
    (tmp_path / "study.yaml").write_text(text + "\nclinical: d.tsv")
    with pytest.raises(InputError, match="'clinical' is there twice"):
        Study.read(tmp_path / "study.yaml")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"folds": 3, "site_column": "site"}, "choose one of"),
        ({"repeats": 2, "test_fraction": 0.2}, "`repeats` needs folds"),
        ({"repeat": 2}, "Did you mean 'repeats'"),
    ],
)
def test_validation_takes_one_scheme(keys, message):
    with pytest.raises(InputError, match=message):
        validated(Validation, keys, "validation")
