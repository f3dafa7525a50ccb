"""Copies of a patient share a fold, different patients are never taken for copies, and folds suit every task."""

import numpy as np
import pandas as pd
import pytest

import omistrata
from omistrata.evaluation.shuffling import shuffle_blocks
from tests.conftest import SHARED, needs_shared

CLASSIFY = {"type": "classification", "target": "y", "methods": [{"method": "auto", "inner_folds": 2}]}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """Drawing takes most of a small run's time."""
    monkeypatch.setattr("omistrata.pipelines.outputs.draw", lambda _: {})


@pytest.fixture
def random():
    return np.random.default_rng(0)


def study_of(folder, omics, **clinical):
    """Each omics is patients × features. Patient 7 is P007."""
    count = max(map(len, omics.values()))
    ids = pd.Index([f"P{number:03d}" for number in range(count)], name="sample")
    for name, x in omics.items():
        pd.DataFrame(1.0 * x, ids[: len(x)]).add_prefix("g").T.to_csv(folder / f"{name}.csv", float_format="%.5g")
    pd.DataFrame({"y": np.arange(count) % 2} | clinical, ids).to_csv(folder / "clinical.csv")
    paths = {name: folder / f"{name}.csv" for name in omics}
    return {"omics": paths, "clinical": folder / "clinical.csv", "tasks": {"t": CLASSIFY}, "explain": False}


def copies_in(study):
    notes = [note for note in omistrata.check(study)["notes"] if "copies or replicates" in note]
    return {found for note in notes for found in note.split(": ")[1].split("; ")}


def again(random, x, count, noise, times=1):
    return np.vstack([x, *(x[:count] + noise * random.normal(size=x[:count].shape) for _ in range(times))])


@pytest.mark.parametrize(
    ("count", "noise", "times", "measure"),
    [
        (10, 0, 1, lambda x, _: x[:, :8]),
        (40, 0.5, 1, lambda x, _: x),
        (40, 0.3, 2, lambda x, _: x),
        (10, 0.2, 1, lambda x, random: random.poisson(np.exp(x + 4 + random.normal(size=(len(x), 1))))),
        (10, 0.1, 1, lambda x, _: x > 1),
    ],
    ids=["exact and narrow", "everyone", "triplicates", "counts at another depth", "binary"],
)
def test_copies_in_one_omics_are_named(tmp_path, random, count, noise, times, measure):
    x = measure(again(random, random.normal(size=(40, 300)), count, noise, times), random)
    study = study_of(tmp_path, {"copied": x, "other": random.normal(size=(len(x), 60))})
    sets = [[one, *range(40 + one, len(x), count)] for one in range(count)]
    assert copies_in(study) == {" = ".join(f"P{one:03d}" for one in members) for members in sets}


def test_exact_copies_of_sparse_mutations_are_named(tmp_path, random):
    x = (random.random((60, 1000)) < 0.012).astype(int)
    x[0] = np.arange(1000) == 0  # one shared mutation makes no copy
    found = copies_in(study_of(tmp_path, {"mutations": np.vstack([x, x[:30]])}))
    assert found <= {f"P{one:03d} = P{60 + one:03d}" for one in range(1, 30)}
    assert len(found) >= 18


def test_alike_patients_are_no_copies(tmp_path, random):
    tight = random.normal(size=(200, 200))
    tight[:6], tight[6:30] = tight[0] + 0.1 * tight[:6][::-1], tight[6] + 0.1 * random.normal(size=(24, 200))
    arms = np.repeat(random.choice([-1, 0, 1], (200, 20), p=[0.04, 0.92, 0.04]), 10, axis=1)
    omics = {
        "tight": tight,
        "low rank": random.normal(size=(200, 2)) @ random.normal(size=(2, 200)),
        "narrow": random.poisson(3, (200, 5)),
        "mutations": random.random((200, 300)) < random.exponential(0.005, 300),
        "arms": arms,
        "segments": arms * random.uniform(0.3, 1, (200, 1)) + 0.01 * random.normal(size=arms.shape),
        "filled in": np.vstack([random.normal(5, 1, (197, 100)), np.full((3, 100), 5)]),
    }
    assert not copies_in(study_of(tmp_path, omics))


@needs_shared
@pytest.mark.parametrize("name", ["brca_616", "glioma_508"])
def test_real_patients_are_no_copies(name):
    omics = {path.name.split(".")[0]: path for path in (SHARED / "cohorts" / name).glob("*.tsv.gz")}
    assert not copies_in({"omics": omics, "tasks": {"t": {"type": "clustering"}}})


@pytest.mark.parametrize(
    "scheme", [{}, {"fold_column": "fold"}, {"split_column": "split"}, {"group_column": "fold", "folds": 3}], ids=str
)
def test_replicates_inflate_no_score(tmp_path, random, scheme):
    x, y = again(random, random.normal(size=(100, 400)), 70, 0.3), np.resize(random.permutation(100) % 2, 170)
    fold = np.r_[np.arange(100), 1 + np.arange(70)] % 3
    study = study_of(tmp_path, {"rna": x}, y=y, fold=fold, split=np.where(fold == 0, "test", "train"))
    results = omistrata.run(study | {"validation": scheme}, tmp_path / "run")
    found = results.predictions("t")
    assert found.groupby(found["sample"].str[-2:])["fold"].nunique().max() == 1
    assert results.metrics["tasks"]["t"]["methods"]["auto"]["accuracy"]["low"] < 0.55
    notes = " ".join(results.metrics["cohort"]["notes"])
    assert "P000 = P100" in notes and ("left out" in notes) == bool(scheme)


def test_a_test_set_of_nothing_but_copies_is_refused(tmp_path, random):
    x = again(random, random.normal(size=(40, 100)), 10, 0)
    study = study_of(tmp_path, {"rna": x}, split=["train"] * 40 + ["test"] * 10)
    with pytest.raises(omistrata.InputError, match="nobody but copies"):
        omistrata.check(study | {"validation": {"split_column": "split"}})


def test_permutations_keep_groups_whole(random):
    groups = np.repeat(np.arange(12), [1, 1, 1, 2, 2, 4, 4, 4, 5, 6, 7, 8])
    patients = np.unique(np.c_[groups, np.arange(len(groups)) // 2], axis=0, return_inverse=True)[1]
    for outcomes in (groups, patients):
        draws = np.array([shuffle_blocks(patients, groups, outcomes, random) for _ in range(40)])
        for source in draws:
            assert len(set(zip(groups, groups[source]))) == len(set(groups[source])) == 12
            assert len(set(zip(patients, outcomes[source]))) == len(set(patients))
        assert (outcomes[draws] != outcomes).any(axis=0).mean() > 0.8


def test_folds_are_stratified_for_each_of_many_tasks(tmp_path, random):
    labels = {f"y{at}": random.permutation(120) < (60 if at < 9 else 6) for at in range(12)}
    study = study_of(tmp_path, {"rna": random.normal(size=(120, 10))}, **labels)
    study |= {"tasks": {name: CLASSIFY | {"target": name} for name in labels}, "validation": {"folds": 3}}
    folds = omistrata.run(study, tmp_path / "run").predictions("y0").sort_values("sample")["fold"].to_numpy()
    for name, y in labels.items():
        assert np.abs(np.bincount(folds, y)[1:] - y.sum() / 3).max() <= (1 if y.sum() == 60 else 0), name
