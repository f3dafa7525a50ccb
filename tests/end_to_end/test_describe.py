"""What clusters, classes and risk groups are, from the study file to the page."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lifelines.statistics import multivariate_logrank_test

import omistrata
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError
from omistrata.explain.markers.groups import Grouping
from omistrata.pipelines.describing.clinical import describe_clinically
from omistrata.study.task import Task
from tests.conftest import OMICS, SHARED, needs_shared, table
from tests.explain.test_markers import scipy_p

SURVIVAL = {"time": "os_days", "event": "os_event"}


def clustering(cohort, clinical, **keys):
    omics = {name: cohort / f"{name}.tsv" for name in ("rna", "methylation")}
    tasks = {"groups": {"type": "clustering", "groups": 4} | keys}
    return {"omics": omics, "clinical": clinical, "tasks": tasks, "validation": {"folds": 2}}


def page(results):
    return Path(results.folder, "report.html").read_text().replace("&#39;", "'")


@pytest.fixture(scope="module")
def gapped(cohort, tmp_path_factory):
    clinical = table(cohort / "clinical.tsv")
    clinical.loc[clinical.index[:15], ["subtype", "age", "os_days", "os_event"]] = None
    clinical.to_csv(path := tmp_path_factory.mktemp("gapped") / "clinical.tsv", sep="\t")
    return path


@pytest.fixture(scope="module")
def described(cohort, gapped, tmp_path_factory):
    study = clustering(cohort, gapped, annotate=["age", "sex", "subtype"], **SURVIVAL)
    return omistrata.run(study, tmp_path_factory.mktemp("described"), engine="local")


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    omistrata.simulate(folder := tmp_path_factory.mktemp("other"), 120, OMICS, seed=1)
    return folder


def test_the_clinical_table_never_enters_the_clustering(described, cohort, tmp_path):
    blind = omistrata.run(clustering(cohort, None), tmp_path, engine="local")
    assert len(described.embeddings("groups")) == 120
    for name in ("embeddings", "predictions", "markers"):
        pd.testing.assert_frame_equal(blind.table("groups", name), described.table("groups", name))
    assert not {"associations", "kaplan_meier"} & set(blind.tables("groups"))


def test_clusters_get_associations_and_survival(described, gapped):
    leading = described.table("groups", "associations").iloc[0]
    assert (leading["column"], leading["patients"]) == ("subtype", 105)
    patients = described.embeddings("groups").join(table(gapped), on="sample").dropna(subset="os_days")
    expected = multivariate_logrank_test(patients["os_days"], patients["cluster"], patients["os_event"])
    log_rank = described.metrics["tasks"]["groups"]["methods"]["auto"]["log_rank"]
    assert log_rank["statistic"] == pytest.approx(expected.test_statistic)
    for phrase in ("leading clinical association is subtype", "curves of the clusters", "only rank", "Heatmap"):
        assert phrase in page(described)


def test_markers_of_counts_are_scipys_on_log_cpm(study, cohort, tmp_path):
    counts = (2 ** table(cohort / "rna.tsv")).round()
    counts.to_csv(tmp_path / "rna.tsv", sep="\t")
    study |= {"omics": {"rna": tmp_path / "rna.tsv"}, "explain": True, "gene_sets": [cohort / "pathways.gmt"]}
    results = omistrata.run(study | {"validation": {"folds": 2}}, tmp_path / "run", engine="local")
    values = np.log2(1 + counts / counts.sum() * results.metrics["cohort"]["omics"]["rna"]["library_size"])
    classes = table(cohort / "clinical.tsv")["subtype"][values.columns]
    markers = results.table("subtype", "markers")
    assert len(markers) == classes.nunique() * len(counts)
    for row in markers.iloc[::60].itertuples():
        inside, outside = (values.loc[row.feature, side] for side in (classes == row.group, classes != row.group))
        assert row.p == pytest.approx(scipy_p(inside, outside), rel=1e-3, abs=0)
        assert row.log2_fold_change == pytest.approx(inside.mean() - outside.mean(), abs=1e-4)
    assert (results.table("subtype", "marker_enrichment")["fdr"] < 0.05).any()


def test_every_kind_of_group_has_a_heatmap_of_its_own_patients(full_run, cohort):
    methylation = table(cohort / "methylation.tsv")
    for task in ("subtype", "risk", "clusters"):
        markers, patients = (full_run.table(task, name) for name in ("heatmap", "heatmap_patients"))
        if task != "subtype":
            markers, patients = markers.query("method == 'auto'"), patients.query("method == 'auto'")
        assert set(markers["omics"]) == set(OMICS) and "clinical_age" in patients
        row = markers.query("omics == 'methylation'").iloc[0]
        expected = methylation.loc[row["feature"]].reindex(patients["sample"])
        np.testing.assert_allclose(row["values"], expected, rtol=1e-5)
        assert Path(full_run.folder, f"figures/{task}/1-auto-heatmap.svg").exists()


def test_a_single_cluster_has_nothing_to_describe(cohort):
    clinical = ClinicalTable("clinical", pl.read_csv(cohort / "clinical.tsv", separator="\t", infer_schema=False))
    patients, everyone = Cohort(clinical.frame["sample"].to_list(), clinical, {}), np.arange(120)
    task = Task(type="clustering")
    for names, n_tables in ((["1"], 0), (["1", "2"], 3)):
        clusters = Grouping.of(everyone, np.resize(names, 120), everyone)
        assert len(describe_clinically(task, patients, clusters, []).tables) == n_tables


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"annotate": ["agee"]}, "no column 'agee'"), ({"time": "os_days"}, "both `time` and `event`")],
)
def test_wrong_keys_are_refused_before_training(cohort, keys, message):
    with pytest.raises(InputError, match=message):
        omistrata.check(clustering(cohort, cohort / "clinical.tsv", **keys))


def test_an_external_cohort_reproduces_the_clusters_by_evaluate_and_in_a_study(described, cohort, other, tmp_path):
    clinical = table(other / "clinical.tsv").drop(columns="sex")
    clinical.to_csv(tmp_path / "clinical.tsv", sep="\t")
    omics, warned = clustering(other, None)["omics"], []
    evaluation = omistrata.evaluate(
        described.folder, "groups", omics, tmp_path / "clinical.tsv", tmp_path / "out", warn=warned.append
    )
    tested = evaluation.table("groups", "reproducibility")
    assert tested["reproduced"].all() and tested["patients"].sum() == 120
    assert any("no 'sex'" in warning for warning in warned)
    for phrase in ("All 4 clusters are reproduced", "association is subtype", "curves of the clusters"):
        assert phrase in page(evaluation)

    study = clustering(cohort, cohort / "clinical.tsv", **SURVIVAL)
    cohorts = {"ours": {"omics": study.pop("omics"), "clinical": study.pop("clinical")}}
    cohorts["theirs"] = {"role": "external", "omics": omics, "clinical": tmp_path / "clinical.tsv"}
    results = omistrata.run(study | {"cohorts": cohorts, "align": "none"}, tmp_path / "run", engine="local")
    assert (
        results.table("groups", "external")["cluster"].tolist() == evaluation.predictions("groups")["cluster"].tolist()
    )
    assert results.table("groups", "external_associations")["column"][0] == "subtype"
    assert "All 4 clusters are reproduced" in page(results) and "curves of the clusters in theirs" in page(results)


def test_noise_reproduces_no_cluster(described, other, tmp_path):
    rng, omics = np.random.default_rng(0), {}
    for name in ("rna", "methylation"):
        values = table(other / f"{name}.tsv")
        values[:] = rng.permuted(values.to_numpy(), axis=1)
        values.to_csv(omics.setdefault(name, tmp_path / f"{name}.tsv"), sep="\t")
    evaluation = omistrata.evaluate(described.folder, "groups", omics, None, tmp_path / "out", warn=lambda _: None)
    assert len(evaluation.predictions("groups")) == 120
    assert "None of the 4 clusters is reproduced" in page(evaluation)


@needs_shared
def test_gliomas_cluster_by_idh_and_differ_in_survival(tmp_path):
    folder = SHARED / "cohorts/glioma_508"
    omics = {path.name.split(".")[0]: path for path in sorted(folder.glob("*.tsv.gz"))}
    study = {"omics": omics, "clinical": folder / "clinical.tsv", "tasks": {"groups": {"type": "clustering"}}}
    results = omistrata.run(study | {"validation": {"folds": 2}, "explain": False}, tmp_path, engine="local")
    assert set(results.table("groups", "associations")["column"]) == {"idh_codel", "age", "grade", "sex"}
    assert "leading clinical association is idh_codel" in page(results)
    assert "The clusters differ in survival" in page(results)
