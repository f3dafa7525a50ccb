import copy
import html
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lifelines import CoxPHFitter

import omistrata
from omistrata.report.saved_run import SavedRun
from omistrata.report.tables import lookup
from omistrata.report.task_views import view_of
from omistrata.report.task_views.generic import covariate_share
from tests.report.conftest import LONG


def saved(results):
    folder = Path(results.folder, "tasks")
    tables = {
        task: {file.stem: pl.read_parquet(file) for file in (folder / task).glob("*.parquet")} for task in results.tasks
    }
    return SavedRun(results.manifest, copy.deepcopy(results.metrics), tables)


def text_of(results):
    page = Path(results.folder, "report.html").read_text(encoding="utf-8")
    return html.unescape(re.sub(r"<[^>]*>", "", page.split("<body>")[1].split("<script>")[0]))


def labels_of(results, name):
    root = ElementTree.parse(next(Path(results.folder, "figures").glob(f"{name}.svg"))).getroot()
    return " ".join(text.text for text in root.findall(".//{*}text"))


def test_the_report_is_redrawn_from_the_saved_tables(awkward_run, tmp_path):
    left_out = shutil.ignore_patterns("cache", "shards", "figures", "report.html")
    run = Path(shutil.copytree(awkward_run.folder, tmp_path / "run", ignore=left_out))
    omistrata.load(run).report()
    figures = list(Path(awkward_run.folder, "figures").rglob("*.*"))
    assert len(figures) > 40 and all(path.with_suffix(".csv").exists() for path in figures)
    assert all((run / path.relative_to(awkward_run.folder)).read_bytes() == path.read_bytes() for path in figures)


def test_figures_are_numbered_and_terms_are_explained_once(full_run):
    text = text_of(full_run)
    assert re.search(r"p [=<] [\d.]+e-\d+", text) and "<span" not in text
    numbers = [int(number) for number in re.findall(r"Figure (\d+)\.", text)]
    assert numbers == list(range(1, len(list(Path(full_run.folder, "figures").rglob("*.svg"))) + 1))
    for term in ("Held-out", "C-index", "FDR", "Hazard ratio", "SHAP value", "Prediction set", "t-SNE"):
        assert text.count(f"{term}: ") == 1
        assert text.index(f"{term}: ") - text.lower().index(term.lower()) < 4000


def test_the_methods_name_what_was_done_and_cite_only_that(full_run, awkward_run):
    methods = text_of(full_run).split("\nMethods\n")[1]
    for phrase in (
        "covariates, age and sex,",
        "cut at the median",
        "not bootstrapped",
        "pathways.gmt",
        "Braytee",
        "JAMA",
    ):
        assert phrase in methods
    other = text_of(awkward_run).split("\nMethods\n")[1]
    assert "cut at the tertiles" in other and "Gene sets" not in other and "Genome Biology" not in other


def test_survival_figures_state_their_results_and_whole_names(awkward_run):
    cox = awkward_run.table("risk", "cox").query("model == 'univariate' and level == 'high against low'")
    curves = labels_of(awkward_run, "risk/*kaplan-meier")
    assert f"high against low: {cox['hazard_ratio'].item():.3g} (" in curves
    assert "time (days)" in curves and "Log-rank p" in curves and "number at risk" in curves
    assert all(name.lower() in labels_of(awkward_run, "risk/*cox").lower() for name in LONG)
    assert all(name in labels_of(awkward_run, "many/1-*confusion") for name in LONG)


def test_the_clusters_hazard_ratios_are_those_of_their_patients(awkward_run):
    run = awkward_run
    patients = run.embeddings("clusters")[["sample", "cluster"]].merge(run.table("risk", "outcomes"), on="sample")
    terms = pd.get_dummies(patients.drop(columns="sample"), drop_first=True)
    expected = CoxPHFitter().fit(terms, "time", "event").hazard_ratios_
    assert f"3 against 1: {expected['cluster_3']:.3g} (" in labels_of(run, "clusters/*kaplan-meier")


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_covariates_share_of_the_risk_score_is_recovered(full_run, share):
    run = saved(full_run)
    method, tables = run.method("risk", "auto"), run.tables["risk"]
    held_out = tables["predictions"].filter(method="auto")
    parts = np.random.default_rng(0).normal(size=(held_out.height, 2))
    folds = held_out["fold"].to_numpy()[:, None] == held_out["fold"].unique().to_numpy()
    alone, omics = np.linalg.qr(np.c_[folds, parts])[0][:, -2:].T  # uncorrelated, and centred in each fold
    tables["predictions"] = held_out.with_columns(
        risk=share**0.5 * alone + (1 - share) ** 0.5 * omics + held_out["fold"]
    )
    tables["references"] = held_out.with_columns(method=pl.lit("no omics"), risk=alone)
    assert covariate_share(method, "risk") == pytest.approx(share, abs=1e-6)
    assert f"age and sex. Without any omics, they account for {share:.0%}" in view_of("survival").details(method)[1]


def test_captions_say_when_folds_differ_or_some_patients_are_not_shown(full_run):
    run = saved(full_run)
    tables = run.tables["risk"]
    predictions = tables["predictions"]

    def caption():
        return next(view_of("survival").performance_plots(run.method("risk", "auto"))).caption

    assert not re.search("subset|repeat|different numbers", caption())
    tables["predictions"] = pl.concat(predictions.with_columns(repeat=number) for number in (1, 2))
    assert "the first of 2 repeats" in caption()
    tables["predictions"] = predictions.filter(fold=1)
    assert "subset of 40 held-out patients, of 120" in caption()
    medium = pl.when(fold=1, risk_group="high").then(pl.lit("medium")).otherwise("risk_group")
    tables["predictions"] = predictions.with_columns(risk_group=medium)
    assert "different numbers of groups (1 with three, and 2 with two)" in caption()


def test_a_large_look_up_keeps_the_leading_ranks_and_the_percentile_of_others(full_run, monkeypatch):
    monkeypatch.setattr(lookup, "MOST_EXACT", 0)
    monkeypatch.setattr(lookup, "EXACT_RANKS", 10)
    found = lookup.Lookup.of(saved(full_run))
    codes = np.frombuffer(found.ranks[0], np.uint8).reshape(4, -1).T.copy().view("<u4")[:, 0]
    ranks = dict(zip(found.index["names"], codes // 2))
    features = full_run.biomarkers("subtype").query("method == 'auto'")["feature"].tolist()
    assert [ranks[features[place]] for place in (0, 9, 464, 465, 929)] == [1, 10, 10 + 50, 10 + 51, 10 + 100]


def test_in_a_large_fold_the_closest_calls_get_reasons(study, tmp_path, monkeypatch):
    for name, count in {"EXACT_PATIENTS": 5, "FEWEST_WITH_REASONS": 15, "MOST_WITH_REASONS": 15}.items():
        monkeypatch.setattr(f"omistrata.pipelines.training.explain.{name}", count)
    study |= {"explain": True, "validation": {"test_fraction": 0.5}}
    results = omistrata.run(study, tmp_path, engine="local")
    proba = results.predictions("subtype").set_index("sample").filter(like="p_")
    leads = proba.apply(lambda row: row.max() / row.nlargest(2).iloc[1], axis=1)
    explained = set(results.table("subtype", "reasons")["sample"])
    assert len(explained) == 15 and set(leads.nsmallest(10).index) <= explained


def test_reasons_are_those_of_each_held_out_patients_own_call(full_run):
    reasons = full_run.table("subtype", "reasons").query("method == 'auto'")
    assert reasons.groupby("sample").size().eq(3).all() and reasons["sample"].nunique() == 120
    calls = full_run.predictions("subtype").query("method == 'auto'")
    leading = reasons.drop_duplicates("sample").merge(calls, on="sample")
    markers = full_run.table("subtype", "biomarkers_by_class").query("method == 'auto' and finding")
    of_call = leading.merge(markers, left_on=["predicted", "feature"], right_on=["output", "feature"])
    assert len(of_call) > 90 and (leading["shap"] > 0).mean() > 0.9
