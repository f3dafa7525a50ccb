"""Studies from data in memory, and what a notebook gets of their results."""

import copy
import json
import pickle
import shutil
import sys

import anndata
import matplotlib
import mudata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import omistrata
from omistrata import InputError
from omistrata.study.fields import without_data
from tests.conftest import ROOT, table

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

HOSTILE = "<b>$\\a$/1"
TASKS = {"subtype": {"type": "classification", "target": "subtype", "covariates": ["age"]}}
SETTINGS = {"tasks": TASKS, "validation": {"folds": 2}, "explain": False}


@pytest.fixture(scope="module")
def frames(cohort):
    return {name: table(cohort / f"{name}.tsv").T for name in ("rna", "methylation")}, table(cohort / "clinical.tsv")


@pytest.fixture(scope="module")
def from_mudata(frames, tmp_path_factory):
    omics, clinical = frames
    container = mudata.MuData({name: anndata.AnnData(frame) for name, frame in omics.items()})
    container.obs = clinical.reindex(container.obs_names)
    return omistrata.run(SETTINGS | {"omics": container}, tmp_path_factory.mktemp("memory"), engine="local")


FORMS = {
    "patients in rows": lambda frame: frame,
    "patients in columns": lambda frame: frame.T,
    "ids in a column": lambda frame: frame.rename_axis("sample").reset_index(),
    "nullable": lambda frame: frame.convert_dtypes(),
    "text": lambda frame: frame.T.astype(str),
    "polars": lambda frame: pl.from_pandas(frame.rename_axis("sample").reset_index()),
    "polars, patients in columns": lambda frame: pl.from_pandas(frame.T.rename_axis("gene").reset_index()),
    "sparse AnnData": lambda frame: anndata.AnnData(
        sparse.csr_matrix(frame), pd.DataFrame(index=frame.index), pd.DataFrame(index=frame.columns)
    ),
    "layer": lambda frame: {"path": anndata.AnnData(frame * 0, layers={"counts": frame.to_numpy()}), "value": "counts"},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_shards_of_the_file(form, frames, cohort, tmp_path):
    omics, clinical = frames
    study = SETTINGS | {"omics": {"file": cohort / "rna.tsv", "data": FORMS[form](omics["rna"])}, "clinical": clinical}
    shards = omistrata.ingest(study, tmp_path)
    assert shards["data"].key == shards["file"].key


def test_frames_whose_unnamed_index_was_reset(frames):
    rna, clinical = (frame.rename_axis(None).reset_index() for frame in (frames[0]["rna"], frames[1]))
    assert omistrata.check(SETTINGS | {"omics": {"rna": rna}, "clinical": clinical})["patients"] == 120


def test_a_list_of_mutations_and_a_frame_without_hints():
    maf = pd.DataFrame({"Hugo_Symbol": ["TP53", "KRAS"], "Tumor_Sample_Barcode": ["a", "b"]})
    mutations = omistrata.read_omics(maf.assign(Variant_Classification="Missense_Mutation"))
    assert mutations.sparse and mutations.samples == ["a", "b"] and mutations.to_numpy().sum() == 2
    assert omistrata.read_omics(pd.DataFrame([[1, 2], [3, 4], [5, 6]], list("abc"), list("de"))).samples == list("abc")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.to_numpy(), "give a path, a data frame"),
        (lambda frame: frame.iloc[:0], "no rows"),
        (lambda frame: frame.astype(float).mask(frame == frame.max().max(), np.inf), "inf"),
        (lambda frame: omistrata.as_frame({"rna": frame}), "several levels"),
    ],
)
def test_bad_data_are_named(frames, spoil, message):
    with pytest.raises(InputError, match=message):
        omistrata.check(SETTINGS | {"omics": {"rna": spoil(frames[0]["rna"])}, "clinical": frames[1]})


def test_a_mudata_gives_the_results_of_the_files(from_mudata, cohort, tmp_path):
    paths = {"omics": {name: cohort / f"{name}.tsv" for name in ("rna", "methylation")}}
    from_files = omistrata.run(SETTINGS | paths | {"clinical": cohort / "clinical.tsv"}, tmp_path, engine="local")
    pd.testing.assert_frame_equal(from_mudata.predictions("subtype"), from_files.predictions("subtype"))
    assert from_mudata.metrics["tasks"] == from_files.metrics["tasks"]


def test_a_run_is_known_by_the_content_of_its_frames(frames, tmp_path):
    rna, clinical = frames[0]["rna"].iloc[:, :40], frames[1]
    first = omistrata.run(SETTINGS | {"omics": {"rna": rna}, "clinical": clinical}, tmp_path, engine="local")
    assert first.manifest["study"]["omics"]["rna"]["path"] == "<in memory>" and len(first.manifest["inputs"]) == 2
    same = {"omics": {"rna": FORMS["polars"](rna)}, "clinical": clinical.copy()}
    assert omistrata.run(SETTINGS | same, tmp_path).manifest == first.manifest

    changed = rna.copy()
    changed.iloc[-1, -1] += 1
    for other in ({"omics": {"rna": changed}}, {"clinical": clinical.assign(age=clinical["age"] + 1)}):
        with pytest.raises(InputError, match="different run"):
            omistrata.run(SETTINGS | same | other, tmp_path)
    with pytest.raises(InputError, match="given in Python"):
        omistrata.check(first.manifest["study"])

    (tmp_path / "manifest.json").write_text(json.dumps(first.manifest | {"finished": False, "key": "older"}))
    assert omistrata.run(SETTINGS | same, tmp_path, engine="local").manifest["results"]["reused"]


def test_workers_get_no_data_and_a_dumped_study_keeps_them(frames):
    omics, clinical = frames
    study = omistrata.Study.read(SETTINGS | {"cohorts": {"a": {"omics": omics, "clinical": [clinical]}}})
    assert len(pickle.dumps(without_data(study))) < 5000 < len(pickle.dumps(study))
    assert without_data(study).model_dump_json() == study.model_dump_json()
    assert omistrata.check(study.model_dump())["patients"] == 120


def test_cohorts_in_memory_and_names_that_look_like_markup(frames, tmp_path):
    rna, clinical = frames[0]["rna"].iloc[:, :200], frames[1].replace({"subtype": {"A": HOSTILE}})
    polars_clinical = pl.from_pandas(clinical.reset_index())
    cohorts = {
        "a": {"omics": {"rna": rna[:45]}, "clinical": clinical},
        "b": {"omics": {"rna": anndata.AnnData(rna[45:90])}, "clinical": polars_clinical},
        "c": {"omics": {"rna": rna[90:]}, "clinical": clinical, "role": "external"},
    }
    tasks = {"subtype": TASKS["subtype"] | {"methods": [{"method": "auto", "name": HOSTILE}]}}
    results = omistrata.run(SETTINGS | {"cohorts": cohorts, "tasks": tasks, "explain": True}, tmp_path / "<i>")
    page = results._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page and "<i>" not in page and HOSTILE in repr(results)
    assert set(results.scores()["cohort"]) == {"held out", "c"}
    assert results.figure("subtype/1--b-a-1-confusion")._repr_png_().startswith(b"\x89PNG")

    results.to_mudata().write_h5mu(tmp_path / "results.h5mu")
    back = mudata.read_h5mu(tmp_path / "results.h5mu")
    assert back.obs["cohort"].value_counts().to_dict() == {"a": 45, "b": 45}
    assert np.array_equal(back["rna"][f"b/{rna.index[50]}"].X[0], rna.iloc[50].astype(np.float32))
    assert HOSTILE in back["rna"].uns["rank_genes_groups_subtype"]["names"].dtype.names


def test_the_summary_has_every_method(full_run):
    accuracy = full_run.metrics["tasks"]["subtype"]["methods"]["stacking"]["balanced_accuracy"]
    line = next(line for line in repr(full_run).splitlines() if "stacking" in line)
    assert f"{accuracy['value']:.3f} ({accuracy['low']:.3f} to" in line and "C-index" in full_run._repr_html_()


def test_figures_are_the_reports_and_leave_matplotlib_alone(full_run):
    before = copy.deepcopy(dict(matplotlib.rcParams))
    names = full_run.figures("risk")
    files = {f"figures/{name}.{ending}" for name in names for ending in ("svg", "csv")}
    assert files == {name for name in full_run.manifest["drawn"] if "/risk/" in name}
    figure = full_run.figure("purity/methods")
    assert "R²" in figure.axes[0].get_xlabel() and figure.canvas.manager is None
    assert dict(matplotlib.rcParams) == before
    assert "matplotlib.pyplot" not in sys.modules or not sys.modules["matplotlib.pyplot"].get_fignums()
    with pytest.raises(InputError, match="purity/methods"):
        full_run.figure("purity/method")


def test_the_mudata_has_each_table_in_its_slot(full_run, frames, tmp_path):
    full_run.to_mudata("ae-tensor").write_h5mu(tmp_path / "results.h5mu")
    back = mudata.read_h5mu(tmp_path / "results.h5mu")
    rna, patients = back["rna"], back.obs_names

    def of(task, name):
        return full_run.table(task, name).query("method == 'ae-tensor'").set_index("sample")

    assert np.array_equal(rna.to_df(), frames[0]["rna"].loc[rna.obs_names].astype(np.float32))
    assert np.allclose(back.obs["risk_risk"], of("risk", "predictions").loc[patients, "risk"])
    assert back.obs["subtype_truth"].tolist() == frames[1].loc[patients, "subtype"].tolist()
    embeddings = of("clusters", "embeddings")
    assert back.obs["clusters_cluster"].tolist() == embeddings.loc[patients, "cluster"].tolist()
    assert np.array_equal(back.obsm["X_clusters_tsne"], embeddings.loc[patients, ["tsne_1", "tsne_2"]])
    assert np.array_equal(rna.obsm["X_clusters_code"][:, 1], embeddings.loc[rna.obs_names, "code_rna_2"])
    best = full_run.biomarkers("purity").query("omics == 'rna'").iloc[0]  # by `auto`, its only method
    assert rna.var.loc[best["feature"], "purity_importance"] == best["importance"]
    marker = full_run.table("subtype", "markers").query("omics == 'rna' and group == 'B'").nlargest(1, "effect_size")
    ranked = rna.uns["rank_genes_groups_subtype"]
    assert (ranked["names"]["B"][0], ranked["pvals_adj"]["B"][0]) == tuple(marker[["feature", "fdr"]].iloc[0])
    assert ranked["params"]["groupby"] in rna.obs and "rank_genes_groups_clusters" in rna.uns
    assert rna.varm["subtype_effect_size"]["B"].idxmax() == ranked["names"]["B"][0]


def test_a_moved_run_keeps_its_x_and_one_without_shards_says_so(from_mudata, tmp_path):
    shutil.move(from_mudata.folder, tmp_path / "moved")
    try:
        assert omistrata.load(tmp_path / "moved").to_mudata()["rna"].X.shape == (120, 600)
        shutil.copytree(tmp_path / "moved", tmp_path / "bare", ignore=shutil.ignore_patterns("shards"))
        with pytest.warns(UserWarning, match="no shards"):
            bare = omistrata.load(tmp_path / "bare").to_mudata()
    finally:
        shutil.move(tmp_path / "moved", from_mudata.folder)
    bare.write_h5mu(tmp_path / "bare.h5mu")
    assert bare["rna"].X is None and bare["rna"].shape == (120, 600)


@pytest.mark.parametrize("manifest", sorted((ROOT / "tests/stored").rglob("manifest.json")), ids=str)
def test_earlier_runs_are_summed_up_drawn_and_exported(manifest, tmp_path):
    results = omistrata.load(manifest.parent)
    results.to_mudata(values=False).write_h5mu(tmp_path / "results.h5mu")
    task = results.tasks[0]
    assert task in repr(results) and f"{task}/methods" in results.figures(task)
