import pytest

import omistrata
from omistrata.pipelines.cohorts.study_data import StudyData
from omistrata.pipelines.experiment import build_experiment
from omistrata.pipelines.ingest import open_inputs
from omistrata.study.schema import Study


@pytest.fixture(scope="package")
def tiny_study(tmp_path_factory):
    """One classification of 60 patients, on two folds."""
    path = omistrata.simulate(tmp_path_factory.mktemp("tiny"), 60, {"rna": 80, "methylation": 40})
    study = Study.read(path).model_dump(exclude_defaults=True)
    return study | {"tasks": {"subtype": study["tasks"]["subtype"]}, "validation": {"folds": 2}, "explain": False}


def with_methods(study, *methods):
    return study | {"tasks": {"subtype": study["tasks"]["subtype"] | {"methods": list(methods)}}}


def experiment_of(study):
    study = Study.read(study)
    tables, sources = open_inputs(study)
    omics = {name: source.file.read().matrix() for name, source in sources.items()}
    return build_experiment(study, StudyData.of(study, omics, tables))
