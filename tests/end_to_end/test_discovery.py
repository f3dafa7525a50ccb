"""Clustering by `auto`: clusters where there are some, none where not, and nothing else deciding them unnoticed."""

import html

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import omistrata

N = 120
IDS = [f"p{number}" for number in range(N)]
SUBTYPE = np.arange(N) % 3
OTHER = np.arange(N) // 3 % 2


def omics(seed, *effects, n_features=200):
    random = np.random.default_rng(seed)
    x = random.normal(size=(N, n_features))
    for labels, size in effects:
        x += size * random.normal(size=(labels.max() + 1, n_features))[labels]
    return pd.DataFrame(x, IDS, [f"g{number}" for number in range(n_features)])


def run(folder, frames, clinical=None, task=(), **keys):
    for name, frame in frames.items():
        frame.T.rename_axis("gene").to_csv(folder / f"{name}.tsv", sep="\t")
    study = {
        "omics": {name: str(folder / f"{name}.tsv") for name in frames},
        "tasks": {"t": {"type": "clustering", **dict(task)}},
        "validation": {"folds": 2},
        "explain": False,
    }
    if clinical:
        pd.DataFrame(clinical, IDS).rename_axis("sample").to_csv(folder / "clinical.tsv", sep="\t")
        study["clinical"] = str(folder / "clinical.tsv")
    results = omistrata.run(study | keys, folder / "run", engine="local")
    return results, results.metrics["tasks"]["t"], results.embeddings("t").set_index("sample")["cluster"]


def test_subtypes_are_found_through_batch_and_missing_omics_with_their_evidence(tmp_path):
    frames = {"rna": omics(0, (SUBTYPE, 0.6), (OTHER, 1.5)), "protein": omics(1, (SUBTYPE, 0.6)).iloc[40:]}
    validation = {"folds": 3, "batch_column": "plate"}
    results, task, clusters = run(tmp_path, frames, {"plate": OTHER}, validation=validation)
    scores = task["methods"]["auto"]
    assert adjusted_rand_score(SUBTYPE, clusters[IDS]) == 1 and scores["has_clusters"] and not task["warnings"]
    assert any("rna that mostly follow batch" in note for note in task["notes"])
    assert scores["stability"]["value"] == pytest.approx(np.mean([c["jaccard"] for c in scores["clusters"].values()]))
    labels = results.table("t", "cluster_labels").set_index("sample")
    assert labels["k_3"].equals(clusters.rename("k_3")) and labels["k_7"].nunique() == 7
    assert results.table("t", "cluster_evidence").query("chosen")["k"].tolist() == [3]
    consensus = results.table("t", "consensus")
    same = consensus["cluster"].to_numpy()[:, None] == consensus["cluster"].to_numpy()
    assert np.abs(np.vstack(consensus["consensus"]) - same).mean() < 0.02
    assert results.table("t", "silhouettes")["silhouette"].min() > 0
    protein = frames["protein"]
    between = pd.DataFrame([protein.mean()], ["between"])
    new = results.predict("t", {"protein": pd.concat([protein, between])}).set_index("sample")
    assert new["cluster"][protein.index].tolist() == clusters[protein.index].tolist()
    assert new["confidence"]["between"] < 0.8 < new["confidence"][protein.index].median()


def test_no_clusters_is_an_answer_that_every_stage_takes(tmp_path):
    random = np.random.default_rng(0)
    x = omics(0) + random.normal(size=(N, 2)) @ random.normal(size=(2, 200))
    results, task, clusters = run(tmp_path, {"rna": x}, explain=True)
    assert set(clusters) == {"1"} and task["methods"]["auto"]["stability"]["value"] is None and not task["warnings"]
    page = html.unescape((tmp_path / "run/report.html").read_text())
    assert '"headline">No evidence of clusters' in page and "biomarkers" not in results.tables("t")
    new = results.predict("t", {"rna": x[:3]}, reasons=2)
    assert new["cluster"].tolist() == ["1"] * 3 and not any(map(len, new["reasons"]))


def test_clusters_that_follow_the_cohort_or_one_arm_are_warned_of(tmp_path):
    copies = omics(1) / 5
    copies.iloc[:, :40] += OTHER[:, None]
    _, task, clusters = run(tmp_path, {"rna": omics(0), "cnv": copies}, {"cohort": OTHER}, {"groups": 2})
    assert adjusted_rand_score(OTHER, clusters[IDS]) > 0.8
    assert [("follow cohort" in text, "chromosome arm" in text) for text in task["warnings"]] == [(1, 0), (0, 1)]


def fitted(frames):
    return omistrata.OmicsClusterer().fit(frames).labels_


@pytest.mark.parametrize("name, n_features", [("cnv", 200), ("panel", 8)])
def test_one_arm_or_a_narrow_omics_does_not_outweigh_subtypes(name, n_features):
    frames = {"rna": omics(0, (SUBTYPE, 0.5)), name: omics(1, (OTHER, 3), n_features=n_features)}
    assert adjusted_rand_score(SUBTYPE, fitted(frames)) > 0.9


def test_sex_is_seen_in_the_features_and_does_not_decide():
    x = omics(0, (SUBTYPE, 0.6), (OTHER, 1))
    assert adjusted_rand_score(SUBTYPE, fitted({"rna": x})) < 0.7
    genes = {"RPS4Y1|6192": x["g0"] / 9 + 6 * OTHER, "XIST": x["g1"] / 9 - 6 * OTHER}
    assert adjusted_rand_score(SUBTYPE, fitted({"rna": x.assign(**genes)})) == 1


def test_sequencing_depth_does_not_decide():
    random = np.random.default_rng(0)
    rates = np.exp(omics(0, (SUBTYPE, 0.8)) / 2 + 2.5 * random.normal(size=200))
    counts = pd.DataFrame(random.poisson(rates * np.where(OTHER, 20, 0.5)[:, None]), IDS)
    assert adjusted_rand_score(SUBTYPE, fitted({"rna": counts})) > 0.9


def test_one_arm_is_no_evidence_for_cutting_a_continuum():
    random = np.random.default_rng(0)
    continuum = omics(0) + random.normal(size=(N, 2)) @ random.normal(size=(2, 200))
    assert not fitted({"rna": continuum, "cnv": omics(1, (OTHER, 3))}).any()
