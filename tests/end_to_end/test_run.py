import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import omistrata
from omistrata import InputError
from omistrata.models.heads import HEADS
from tests.conftest import cli, quick, table


def test_every_method_learns_the_planted_subtypes(full_run):
    task = full_run.metrics["tasks"]["subtype"]
    for label, scores in task["methods"].items():
        accuracy = scores["accuracy"]
        assert accuracy["low"] <= accuracy["value"] <= accuracy["high"]
        assert accuracy["low"] > task["references"]["no omics"]["accuracy"]["value"], label
    assert task["methods"]["auto"]["accuracy"]["value"] > 0.85
    assert task["methods"]["auto"]["coverage"]["value"] >= 0.85
    assert set(task["methods"]["stacking"]["members"]) == {"knn", "forest", "svm", "cnn", "dense"}


def test_survival_regression_and_clusters_are_learnt(full_run):
    tasks = full_run.metrics["tasks"]
    assert tasks["risk"]["methods"]["auto"]["c_index"]["value"] > 0.62
    assert tasks["purity"]["methods"]["auto"]["r2"]["value"] > 0.4
    clusters = full_run.embeddings("clusters").query("method == 'auto'").set_index("sample")["cluster"]
    subtypes = full_run.table("subtype", "outcomes").set_index("sample")["truth"]
    assert adjusted_rand_score(subtypes, clusters[subtypes.index]) > 0.45  # 120 patients barely part the four
    assert {"age", "sex", "risk group"} <= set(full_run.table("risk", "cox")["variable"])


def test_each_patient_is_predicted_once_by_each_method(full_run):
    for task, columns in {
        "subtype": {"predicted", "p_A", "prediction_set"},
        "risk": {"risk", "risk_group", "survival_1000"},
    }.items():
        found = full_run.predictions(task)
        assert columns | {"sample", "method", "fold"} <= set(found)
        assert (found.groupby("method")["sample"].agg(["size", "nunique"]) == 120).all().all()
    assert np.allclose(full_run.predictions("subtype").filter(regex="^p_").sum(axis=1), 1)
    assert {"code_rna_1", "factor_1", "cluster", "tsne_1"} <= set(full_run.embeddings("risk"))


def test_biomarkers_are_the_planted_ones(full_run, cohort):
    markers = pd.read_csv(cohort / "markers.tsv", sep="\t")
    for label, found in full_run.biomarkers("subtype").query("omics == 'rna'").groupby("method"):
        assert found["feature"].head(30).isin(markers["feature"]).mean() >= (0.9 if label == "auto" else 0.5), (
            label
        )  # chance is 0.2
    best = full_run.table("subtype", "enrichment").iloc[0]
    assert "subtype" in best["description"] and best["fdr"] < 0.01
    assert set(full_run.table("risk", "latent_biomarkers")["omics"]) == {"rna", "methylation", "mutation"}


def test_shuffled_labels_give_chance(study, cohort, tmp_path):
    clinical = table(cohort / "clinical.tsv")
    clinical["subtype"] = np.random.default_rng(0).permutation(clinical["subtype"])
    clinical.to_csv(tmp_path / "clinical.tsv", sep="\t")
    results = omistrata.run(study | {"clinical": tmp_path / "clinical.tsv"}, tmp_path / "run")
    assert results.metrics["tasks"]["subtype"]["methods"]["auto"]["accuracy"]["value"] < 0.45
    assert "The omics add nothing" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    "options",
    [
        {"encoder": "vae", "attention": "spatial-channel", "head": "logistic"},
        {"encoder": "sae", "attention": False, "head": "knn", "solver": "dense"},
        {"encoder": "pca", "head": "naive-bayes"},
        {"encoder": "nmf", "head": "adaboost"},
        {"encoder": "mofa", "head": "svm", "epochs": 20},
        {"method": "stacking", "members": ["knn", "linear"], "balance": "smote"},
        {
            "method": "ae-tensor",
            "encoder": "pca",
            "head": "gbdt",
            "rank_by": "corcondia",
            "search": {"factors": {"rank": [8, 12]}},
        },
    ],
    ids=lambda options: "-".join(map(str, list(options.values())[:2])),
)
def test_the_papers_comparisons_come_from_the_study(study, tmp_path, options):
    study["tasks"]["subtype"]["methods"] = [quick(**{"method": "caem-gbdt", "name": "variant"} | options)]
    results = omistrata.run(study | {"explain": True, "validation": {"test_fraction": 0.4}}, tmp_path)
    assert results.metrics["tasks"]["subtype"]["methods"]["variant"]["accuracy"]["value"] > 0.45
    assert len(results.predict("subtype", {"rna": study["omics"]["rna"]["path"]}, reasons=2)) == 120


def test_repeats_groups_batches_and_omics_alone(study, cohort, tmp_path):
    clinical = table(cohort / "clinical.tsv").assign(family=np.arange(120) // 3, plate=lambda one: one["subtype"] < "C")
    clinical.to_csv(tmp_path / "clinical.tsv", sep="\t")
    study["tasks"]["subtype"] |= {"omics_alone": True, "methods": [{"method": "auto", "inner_folds": 2}]}
    scheme = {"folds": 2, "repeats": 2, "group_column": "family", "batch_column": "plate"}
    results = omistrata.run(study | {"clinical": tmp_path / "clinical.tsv", "validation": scheme}, tmp_path / "run")
    found, task = (
        results.predictions("subtype").join(clinical["family"], on="sample"),
        results.metrics["tasks"]["subtype"],
    )
    assert len(found) == 240 and found.groupby(["repeat", "family"])["fold"].nunique().max() == 1
    assert "Batch predicts" in task["warnings"][0]
    alone = {name: task["references"][f"auto: {name} alone"]["accuracy"]["value"] for name in ("rna", "mutation")}
    assert alone["rna"] > alone["mutation"]


def test_each_omics_can_be_clustered_alone(study, tmp_path):
    study["tasks"] = {"clusters": {"type": "clustering", "omics_alone": True}}
    results = omistrata.run(study | {"validation": {"folds": 2}}, tmp_path)
    assert set(results.metrics["tasks"]["clusters"]["references"]) == {f"auto: {name} alone" for name in study["omics"]}


def test_sites_are_left_out_and_telling_gaps_are_warned_of(study, cohort, tmp_path):
    clinical = table(cohort / "clinical.tsv").assign(site=["Zürich", "Oslo", "Lyon"] * 40)
    clinical.to_csv(tmp_path / "clinical.tsv", sep="\t")
    table(cohort / "rna.tsv")[clinical.index[clinical["subtype"] != "A"]].to_csv(tmp_path / "rna.tsv", sep="\t")
    study["omics"]["rna"] = tmp_path / "rna.tsv"
    results = omistrata.run(
        study | {"clinical": tmp_path / "clinical.tsv", "validation": {"site_column": "site"}}, tmp_path / "run"
    )
    found = results.predictions("subtype").set_index("sample")
    assert (found["fold"] == clinical["site"].reindex(found.index)).all()
    assert "Which omics a patient lacks" in results.metrics["tasks"]["subtype"]["warnings"][0]


def permutation_run(study, folder):
    task = study["tasks"]["risk"] | {"covariates": [], "methods": ["auto"], "follow_up": 3000}
    study = study | {"tasks": {"risk": task}, "validation": {"folds": 2, "permutations": 9}, "explain": False}
    return omistrata.run(study, folder)


def test_the_permutation_test_finds_signal(base_study, tmp_path):
    results = permutation_run(base_study, tmp_path)
    permutation = results.metrics["tasks"]["risk"]["methods"]["auto"]["permutation"]
    assert permutation["p"] == permutation["log_rank_p"] == 0.1  # the least that nine shuffles can give
    assert results.table("risk", "outcomes")["time"].max() == 3000


def test_the_permutation_test_finds_nothing_in_noise(base_study, cohort, tmp_path):
    clinical = table(cohort / "clinical.tsv")
    shuffled = clinical.sample(frac=1, random_state=0).set_axis(clinical.index)
    shuffled.to_csv(tmp_path / "clinical.tsv", sep="\t")
    results = permutation_run(base_study | {"clinical": tmp_path / "clinical.tsv"}, tmp_path / "run")
    permutation = results.metrics["tasks"]["risk"]["methods"]["auto"]["permutation"]
    assert permutation["p"] > 0.1 and permutation["log_rank_p"] > 0.1


def test_a_different_run_is_refused_and_only_new_work_is_done(study, tmp_path):
    first = omistrata.run(study, tmp_path)
    assert omistrata.run(study, tmp_path).manifest == first.manifest
    study["tasks"]["subtype"]["methods"] = ["auto", quick("caem-gbdt", encoder="pca")]
    with pytest.raises(InputError, match="different run"):
        omistrata.run(study, tmp_path)
    before = omistrata.load(tmp_path).predictions("subtype")
    (tmp_path / "tasks/subtype/notes.txt").write_text("mine")
    second = omistrata.run(study, tmp_path, overwrite=True)
    assert second.manifest["results"]["reused"] == first.manifest["results"]["computed"]
    pd.testing.assert_frame_equal(second.predictions("subtype").head(120), before)
    assert (tmp_path / "tasks/subtype/notes.txt").read_text() == "mine"


def test_a_changed_file_is_never_served_stale(study, cohort, tmp_path):
    study["omics"] = {"rna": shutil.copy(cohort / "rna.tsv", tmp_path)}
    before = omistrata.run(study, tmp_path / "run").predictions("subtype")
    rna = table(tmp_path / "rna.tsv")
    rna.set_axis(rna.columns[::-1], axis=1).to_csv(tmp_path / "rna.tsv", sep="\t")
    changed = omistrata.run(study, tmp_path / "run", overwrite=True).predictions("subtype")
    pd.testing.assert_frame_equal(changed, omistrata.run(study, tmp_path / "fresh").predictions("subtype"))
    assert not np.allclose(changed["p_A"], before["p_A"])


def test_damage_is_named_and_mended(study, tmp_path):
    before = omistrata.run(study, tmp_path).predictions("subtype")
    (tmp_path / "tasks/subtype/predictions.parquet").write_bytes(b"cut short")
    for entry in sorted((tmp_path / "cache/results").iterdir())[::3]:
        entry.write_bytes(entry.read_bytes()[:-40])
    with pytest.raises(InputError, match="corrupt"):
        omistrata.load(tmp_path).predictions("subtype")
    pd.testing.assert_frame_equal(omistrata.run(study, tmp_path).predictions("subtype"), before)
    next((tmp_path / "shards").rglob("*.parquet")).write_bytes(b"cut short")
    with pytest.raises(InputError, match="shard is corrupt"):
        omistrata.run(study | {"seed": 1}, tmp_path, overwrite=True)
    pd.testing.assert_frame_equal(omistrata.load(tmp_path).predictions("subtype"), before)


def test_a_run_that_loses_its_folder_stops(study, tmp_path, monkeypatch):
    from omistrata.pipelines import run

    train = run.train

    def overtaken(*arguments):
        monkeypatch.setattr(run, "train", train)
        with pytest.raises(InputError, match="not finished"):
            omistrata.load(tmp_path)
        omistrata.run(study | {"seed": 1}, tmp_path, overwrite=True)
        return train(*arguments)

    monkeypatch.setattr(run, "train", overtaken)
    with pytest.raises(InputError, match="taken over"):
        omistrata.run(study, tmp_path)
    assert omistrata.load(tmp_path).manifest["study"]["seed"] == 1
    assert len(omistrata.load(tmp_path).predictions("subtype")) == 120


@pytest.mark.parametrize("header", ["manifest.json", "tasks/subtype/model/model.json"])
def test_a_newer_format_is_named(full_run, tmp_path, header, cohort):
    run = Path(shutil.copytree(full_run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("cache", "shards")))
    (run / header).write_text(json.dumps(json.loads((run / header).read_text()) | {"format_version": 99}))
    done = cli("predict", run, "--task", "subtype", "--omics", f"rna={cohort}/rna.tsv", "--out", tmp_path / "new.csv")
    assert done.returncode == 2 and "format version 99" in done.stderr and "Traceback" not in done.stderr


def test_shards_are_reused_and_can_stand_for_their_file(study, tmp_path):
    shards = omistrata.ingest(study, tmp_path / "a")
    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "a").rglob("*.parquet")}
    first = omistrata.run(study, tmp_path / "a").predictions("subtype")
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in stamps.items())
    study["omics"] = {name: one.folder for name, one in shards.items()}
    pd.testing.assert_frame_equal(omistrata.run(study, tmp_path / "b").predictions("subtype"), first)


def test_a_bounded_rank_and_a_streamed_dense_solver_work(study, tmp_path, monkeypatch):
    monkeypatch.setattr("omistrata.pipelines.training.folds.DENSE_IN_MEMORY", 10_000)
    study["tasks"]["subtype"]["methods"] = [
        "auto",
        quick("ae-tensor", solver="dense", head="linear", epochs=30, search={"factors": {"rank": 12}}),
    ]
    results = omistrata.run(study | {"basis": {"exact_up_to": 10, "rank": 32}, "explain": True}, tmp_path)
    assert "tile" in results.manifest["stage_seconds"] and "sketch" in results.manifest["stage_seconds"]
    assert all(one["accuracy"]["value"] > 0.6 for one in results.metrics["tasks"]["subtype"]["methods"].values())
    assert not list((tmp_path / "cache/scratch").iterdir())


def test_a_failed_trial_stops_the_run_and_is_named(study, tmp_path, monkeypatch):
    def broken(*_):
        raise ArithmeticError("no luck")

    monkeypatch.setitem(HEADS, "knn", broken)
    study["tasks"]["subtype"]["methods"] = [quick("caem-gbdt", encoder="pca", head="knn")]
    with pytest.raises(ArithmeticError, match=r"candidate .*knn.*\n.*caem-gbdt of task subtype, fold"):
        omistrata.run(study, tmp_path)
    with pytest.raises(InputError, match="not finished"):
        omistrata.load(tmp_path)
