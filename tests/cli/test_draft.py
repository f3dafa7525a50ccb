"""`init` sorts a user's files, and drafts a study that reads."""

import numpy as np
import pandas as pd
import pytest

from omistrata import InputError, Study
from omistrata.cli.draft import draft_study


def test_a_draft_sorts_the_files_and_switches_on_the_likeliest_tasks(cohort, tmp_path):
    given = [cohort / name for name in ("pathways.gmt", "clinical.tsv", "rna.tsv", "mutation.tsv")]
    text = draft_study(given, tmp_path / "study.yaml")
    study = Study.read(tmp_path / "study.yaml")
    assert {name: entry.path for name, entry in study.omics.items()} == {path.stem: str(path) for path in given[2:]}
    assert (study.gene_sets, study.clinical.path) == ([str(given[0])], [str(given[1])])
    assert list(study.tasks) == ["survival", "subtype"] and study.validation.fold_column == "fold"
    assert "# sex: {type: classification" in text
    with pytest.raises(InputError, match="exists already"):
        draft_study(given, tmp_path / "study.yaml")


def test_rare_classes_are_left_out_and_odd_names_survive(cohort, tmp_path):
    response = np.repeat(["yes: full", "no, #2", "rare"], [30, 20, 3])
    clinical = pd.DataFrame({"sample": [f"P{number:05d}" for number in range(1, 54)], "best response": response})
    clinical.to_csv(tmp_path / "clinical.tsv", sep="\t", index=False)
    draft_study([cohort / "rna.tsv", tmp_path / "clinical.tsv"], tmp_path / "study.yaml")
    (task,) = Study.read(tmp_path / "study.yaml").tasks.values()
    assert (task.target, task.classes) == ("best response", ["yes: full", "no, #2"])


def test_omics_alone_get_a_clustering(cohort, tmp_path):
    draft_study([cohort / "rna.tsv"], tmp_path / "study.yaml")
    assert [task.type for task in Study.read(tmp_path / "study.yaml").tasks.values()] == ["clustering"]
