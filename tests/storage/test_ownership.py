"""No command replaces or deletes a file that it cannot show to be its own."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import omistrata
from omistrata import InputError
from omistrata.seeds import derive
from tests.conftest import ROOT

STORED = ROOT / "tests/stored/1"
RNA = {"rna": STORED / "shards/rna"}
HEX = "0123456789abcdef" * 2


@pytest.fixture(autouse=True)
def plain_report(monkeypatch):
    """Drawing takes most of a small run's time, and only the files matter here."""

    def draw(saved):
        text = repr(saved.manifest["study"]).encode()
        return {"report.html": text} | {f"figures/{task}/roc.svg": text for task in saved.metrics["tasks"]}

    monkeypatch.setattr("omistrata.pipelines.outputs.draw", draw)
    monkeypatch.setattr("omistrata.report.page.draw", draw)


@pytest.fixture
def small(tmp_path):
    omistrata.simulate(tmp_path / "cohort", 50, {"rna": 30})
    task = {"type": "classification", "target": "sex", "methods": [{"method": "auto", "inner_folds": 2}]}
    return {
        "omics": {"rna": tmp_path / "cohort/rna.tsv"},
        "clinical": tmp_path / "cohort/clinical.tsv",
        "tasks": {"sex": task},
        "validation": {"folds": 2},
        "explain": False,
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return [folder / name for name in names]


def predict(out, run=STORED / "run", omics=RNA, **options):
    return omistrata.predict(run, "subtype", omics, out=out, **options)


@pytest.mark.parametrize("name", ["new.csv", "new[1].parquet"])
def test_predictions_replace_only_unchanged_predictions(tmp_path, name):
    out, read = tmp_path / name, pd.read_csv if name.endswith(".csv") else pd.read_parquet
    predict(out)
    plant(tmp_path, f"{name}.0123abcd.part")
    assert list(predict(out, reasons=1)) == list(read(out))
    assert [path.name for path in tmp_path.iterdir() if not path.name.startswith(".")] == [name]
    with out.open("ab") as file:
        file.write(b"a note")
    with pytest.raises(InputError, match="did not write"):
        predict(out)
    assert out.read_bytes().endswith(b"a note")


def test_predictions_can_be_repeated_on_a_disk_without_extended_attributes(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "setxattr", raising=False)
    predict(tmp_path / "new.csv")
    predict(tmp_path / "new.csv", reasons=1)
    assert "reasons" in pd.read_csv(tmp_path / "new.csv")


def test_predict_and_evaluate_spare_tables_and_models_whatever_leads_to_them(small, tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    (tmp_path / "latest").symlink_to(run)
    (tmp_path / "soft.tsv").symlink_to(small["clinical"])
    (tmp_path / "hard.tsv").hardlink_to(small["clinical"])
    before = contents(tmp_path)
    for out in ("cohort/clinical.tsv", "soft.tsv", "hard.tsv", "latest/tasks/subtype/predictions.parquet"):
        with pytest.raises(InputError, match="did not write"):
            predict(tmp_path / out, run)
    with pytest.raises(InputError, match="input files"):
        predict(tmp_path / "soft.tsv", run, clinical=small["clinical"])
    for model in (tmp_path / "latest", STORED / "run"):
        with pytest.raises(InputError, match="another folder"):
            omistrata.evaluate(model, "subtype", RNA, STORED / "clinical.tsv", run, overwrite=True)
    assert contents(tmp_path) == before


def test_simulate_replaces_only_an_unchanged_simulation(tmp_path):
    first = tmp_path / "first"
    omistrata.simulate(first, 50, {"rna": 20})
    omistrata.simulate(first, 60, {"rna": 20}, seed=1)
    assert len(pd.read_csv(first / "clinical.tsv", sep="\t")) == 60
    unmarked = shutil.copytree(first, tmp_path / "copy", copy_function=shutil.copyfile)
    omistrata.simulate(unmarked, 60, {"rna": 20}, seed=1)
    for name, omics in (("mirna.tsv", {"mirna": 20}), ("rna.tsv", {"rna": 20})):
        plant(first, name)
        before = contents(first)
        with pytest.raises(InputError, match="did not write"):
            omistrata.simulate(first, 50, omics)
        assert contents(first) == before


def test_a_run_removes_what_it_supersedes_and_nothing_else(small, tmp_path):
    out = tmp_path / "run[1]"
    omistrata.run(small | {"tasks": small["tasks"] | {"old": small["tasks"]["sex"]}}, out)
    (old_shards,), old_entries = (out / "shards").iterdir(), set((out / "cache/results").iterdir())
    cut_off = shutil.copytree(old_shards, out / "shards" / HEX[:20], ignore=shutil.ignore_patterns("shards.json"))
    backup = shutil.copytree(old_shards, out / "shards/backup")
    mine = plant(
        out,
        *(f"cache/results/{HEX}", f"cache/results/{HEX}.csv", f"cache/scratch/{HEX}/notes", "cache/film.0123abcd.part"),
        *(f"shards/{HEX[1:21]}/part-00000.parquet", "shards/notes", "../run1/tasks/old/predictions.parquet"),
        *("figures/old/roc.svg", "tasks/old/notes", "tasks/old/outcomes.parquet"),
    )
    drafts = plant(out, *(f"{name}.0123abcd.part" for name in ("manifest.json", f"cache/results/{HEX}")))
    drafts += plant(out, "tasks/sex/model/model.json.0123abcd.part", f"{cut_off}/part-00001.parquet.0123abcd.part")
    plant(out, "report.html")
    omistrata.simulate(tmp_path / "cohort", 50, {"rna": 30}, seed=1)
    with pytest.warns(UserWarning, match="is kept as"):
        omistrata.run(small, out, overwrite=True)
    assert all(path.read_text() == "mine" for path in [*mine, out / "report.edited-1.html"])
    assert not any(path.exists() for path in [*drafts, *old_entries, old_shards, cut_off, out / "tasks/old/model"])
    assert len(list(backup.iterdir())) == 3 and len(list((out / "shards").iterdir())) == 4


def test_a_name_that_a_run_needs_is_not_taken_from_its_owner(small, tmp_path):
    (claim,) = plant(tmp_path / "run", "cache/claim")
    with pytest.raises(InputError, match="did not write"):
        omistrata.run(small, tmp_path / "run")
    claim.unlink()
    omistrata.run(small, tmp_path / "run")
    (table,) = plant(tmp_path / "run", "tasks/new/predictions.parquet")
    with pytest.raises(InputError, match="did not write"):
        omistrata.run(small | {"tasks": {"new": small["tasks"]["sex"]}}, tmp_path / "run", overwrite=True)
    assert table.read_text() == "mine" and len(omistrata.load(tmp_path / "run").predictions("sex")) == 50


def test_a_redrawn_report_keeps_edited_figures(tmp_path):
    results = omistrata.load(shutil.copytree(STORED / "run", tmp_path / "run"))
    results.report()
    results.report()
    assert not list(tmp_path.rglob("*edited*"))
    (figure,) = plant(tmp_path / "run", "figures/risk/roc.svg")
    with pytest.warns(UserWarning, match="is kept as"):
        results.report()
    assert figure.read_text() != "mine" and figure.with_name("roc.edited-1.svg").read_text() == "mine"


def test_shards_that_are_an_input_or_in_use_stay(small, tmp_path, monkeypatch):
    from omistrata.pipelines import reading

    out, build = tmp_path / "run", reading.build_experiment
    first = omistrata.ingest(small, out)["rna"].folder
    omistrata.simulate(tmp_path / "cohort", 50, {"rna": 30}, seed=1)
    named = omistrata.ingest(small, out)["rna"].folder
    assert not os.path.exists(first)
    omistrata.simulate(tmp_path / "cohort", 50, {"rna": 30}, seed=2)

    def overtaken(study, data, copies):
        monkeypatch.setattr(reading, "build_experiment", build)
        omistrata.run(small | {"omics": {"rna": named}}, out)
        assert os.path.exists(named) and os.path.exists(data.omics["rna"].training.folder)
        raise KeyboardInterrupt

    monkeypatch.setattr(reading, "build_experiment", overtaken)
    with pytest.raises(KeyboardInterrupt):
        omistrata.run(small, out)


def test_the_scratch_and_lease_of_a_killed_run_go(small, tmp_path):
    killed = (
        "import os; from omistrata.storage import cache, leases\n"
        f"with cache.Cache('run/cache').scratch(), leases.leased('run/shards', ['{HEX[:20]}']): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed], cwd=tmp_path, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert len(list(tmp_path.rglob("*.lease"))) == 2
    omistrata.run(small, tmp_path / "run")
    assert not list(tmp_path.rglob("*.lease"))


def test_runs_of_the_first_version_are_overwritten_and_resumed(small, tmp_path):
    out = shutil.copytree(STORED / "run", tmp_path / "run")
    manifest = omistrata.run(small, out, overwrite=True).manifest
    assert [path.name for path in (out / "tasks").iterdir()] == ["sex"]
    (out / "manifest.json").write_text(json.dumps(manifest | {"key": "of another version", "finished": False}))
    with pytest.raises(InputError, match="different run"):
        omistrata.run(small | {"seed": 1}, out)
    assert omistrata.run(small, out).manifest["key"] == manifest["key"]


def test_an_s3_address_is_never_a_pattern(small, s3):
    import s3fs

    store, out = s3fs.S3FileSystem(use_listings_cache=False), f"{s3}/run[1]"
    store.pipe_file(neighbour := "bucket/run1/tasks/sex/predictions.parquet", b"mine")
    omistrata.run(small, out)
    omistrata.simulate(f"{s3}/cohort", 50, {"rna": 30})
    omistrata.simulate(f"{s3}/cohort", 50, {"rna": 30}, seed=1)
    changed = {"tasks": {"new": small["tasks"]["sex"]}, "omics": {"rna": f"{s3}/cohort/rna.tsv"}}
    omistrata.run(small | changed, out, overwrite=True)
    left = store.find("bucket/run[1]")
    assert store.cat_file(neighbour) == b"mine" and not any("/sex/" in name for name in left)
    assert sum("/shards/" in name for name in left) == 3 and len(store.find("bucket/cohort")) == 5
    predict(f"{s3}/new.csv")
    predict(f"{s3}/new.csv", reasons=1)
    with pytest.raises(InputError, match="did not write"):
        predict(f"s3://{neighbour}")


def test_whatever_changes_results_makes_a_different_run(small, tmp_path, monkeypatch):
    cohort, rna = tmp_path / "cohort", small["omics"]["rna"]
    features = pd.read_csv(rna, sep="\t")["feature"]
    pd.DataFrame({"feature": features, "gene": features}).to_csv(cohort / "genes.tsv", sep="\t", index=False)
    plain, mapped = {"path": rna}, {"path": rna, "genes": cohort / "genes.tsv"}
    study = small | {"omics": {"a": mapped, "b": plain}, "gene_sets": cohort / "pathways.gmt", "explain": True}
    first = omistrata.run(study, tmp_path / "run")
    moved = shutil.copytree(cohort, tmp_path / "moved")
    same = {"gene_sets": moved / "pathways.gmt", "clinical": moved / "clinical.tsv", "resources": {"workers": 1}}
    assert omistrata.run(study | same, tmp_path / "run").manifest == first.manifest
    for change in (
        {"omics": {"a": plain, "b": mapped}},
        {"omics": {"a": mapped, "b": mapped}},
        {"gene_sets": shutil.copy(cohort / "pathways.gmt", cohort / "renamed.gmt")},
        {"resources": {"mixed_precision": True}},
    ):
        with pytest.raises(InputError, match="different run"):
            omistrata.run(study | change, tmp_path / "run")
    before = omistrata.ingest(small, tmp_path / "run")["rna"].folder
    monkeypatch.setattr("omistrata.pipelines.ingest.READER_VERSION", -1)
    assert omistrata.ingest(small, tmp_path / "run")["rna"].folder != before


def test_equal_values_give_equal_seeds():
    assert derive(np.int64(0), np.str_("a"), [np.float64(0.5), (np.True_,)]) == derive(0, "a", [0.5, (True,)])
    assert derive(0, "a") != derive(1, "a") != derive("1", "a")
