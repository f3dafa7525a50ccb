"""An option that a method would ignore is an error, and one that it uses is not."""

import re

import pytest

from omistrata import InputError, Study
from omistrata.methods import METHODS
from omistrata.tasks import TASK_TYPES
from tests.conftest import quick

OUTCOMES = {
    "classification": {"target": "y"},
    "regression": {"target": "y"},
    "survival": {"time": "t", "event": "e"},
    "clustering": {},
}


def read(task_type, method):
    task = {"type": task_type, "methods": [method]} | OUTCOMES[task_type]
    return Study.read({"omics": {"rna": "rna.tsv"}, "clinical": "clinical.tsv", "tasks": {"task": task}})


# The method, an option, the settings and task type with which it is ignored, and those with which it is used.
CASES = [
    ("caem-gbdt", {"solver": "dense"}, ({"encoder": "mofa"}, "survival"), ({"encoder": "vae"}, "survival")),
    ("caem-gbdt", {"epochs": 3}, ({"encoder": "pca"}, "regression"), ({"encoder": "mofa"}, "regression")),
    ("ae-tensor", {"epochs": 3}, ({"encoder": "nmf"}, "clustering"), ({}, "clustering")),
    ("ae-tensor", {"trials": 2}, ({"encoder": "mofa"}, "clustering"), ({}, "clustering")),
    ("stacking", {"members": ["knn"]}, ({"head": "svm"}, "classification"), ({}, "classification")),
    ("ae-tensor", {"rank_by": "corcondia"}, ({"encoder": "mofa"}, "survival"), ({"encoder": "pca"}, "survival")),
    ("ae-tensor", {"head": "linear"}, ({}, "clustering"), ({}, "survival")),
    ("ae-tensor", {"head": "forest"}, ({}, "clustering"), ({}, "classification")),
    ("ae-tensor", {"search": {"forest": {"trees": 9}}}, ({}, "regression"), ({}, "classification")),
    ("ae-tensor", {"search": {"linear": {"penalty": 9}}}, ({}, "clustering"), ({}, "classification")),
    ("ae-tensor", {"search": {"factors": {"rank": 2}}}, ({"encoder": "mofa"}, "survival"), ({}, "survival")),
    ("ae-tensor", {"search": {"groups": {"linkage": "average"}}}, ({}, "regression"), ({}, "clustering")),
    ("ae-tensor", {"search": {"groups": {"factors": 2}}}, ({}, "clustering"), ({}, "survival")),
    (
        "caem-gbdt",
        {"search": {"naive_bayes": {"smoothing": 1}}},
        ({}, "classification"),
        ({"head": "naive-bayes"}, "classification"),
    ),
]


@pytest.mark.parametrize(("method", "option", "ignored", "used"), CASES)
def test_an_option_is_refused_only_where_it_is_ignored(method, option, ignored, used):
    ((name, value),) = option.items()
    name = f"search.{next(iter(value))}" if name == "search" else name
    settings, task_type = ignored
    with pytest.raises(InputError, match=rf"`{re.escape(name)}[.\w]*` does not apply to {method}: \S+ \S+"):
        read(task_type, {"method": method} | settings | option)
    settings, task_type = used
    read(task_type, {"method": method} | settings | option)


@pytest.mark.parametrize("encoder", ["sae", "vae", "cae", "pca", "nmf", "mofa"])
@pytest.mark.parametrize("method", ["caem-gbdt", "ae-tensor", "stacking"])
def test_a_dumped_study_reads_back(method, encoder):
    for task_type in OUTCOMES:
        if METHODS[method]().supports(TASK_TYPES[task_type]):
            study = read(task_type, quick(method, encoder=encoder))
            assert Study.read(study.model_dump(mode="json")) == study
