"""Biomarkers and gene sets are findings only on evidence, and real ones still are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import omistrata

CLASSIFY = {"type": "classification", "target": "y"}


def run(folder, omics, clinical, tasks, gene_sets=None, **settings):
    """`omics` holds patients × features. A feature is named by its omics and column, as in `rna7`."""
    clinical = pd.DataFrame(clinical).rename(lambda row: f"P{row:04d}").rename_axis("sample")
    clinical.to_csv(folder / "clinical.tsv", sep="\t")
    for name, x in omics.items():
        table = pd.DataFrame(x.T, [f"{name}{at}" for at in range(x.shape[1])], clinical.index)
        table.dropna(axis=1, how="all").to_csv(folder / f"{name}.tsv", sep="\t", float_format="%.4g", index_label="id")
    study = {"omics": {name: folder / f"{name}.tsv" for name in omics}, "clinical": folder / "clinical.tsv"}
    if gene_sets:
        lines = ["\t".join([name, name, *genes]) + "\n" for name, genes in gene_sets.items()]
        (folder / "sets.gmt").write_text("".join(lines))
        study["gene_sets"] = [folder / "sets.gmt"]
    study |= {"tasks": tasks, "validation": {"folds": 3} | settings}
    return omistrata.run(study, folder / "run", engine="local")


def names(omics, columns):
    return [f"{omics}{at}" for at in columns]


def page(results):
    return Path(results.folder, "report.html").read_text()


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """rna0 to rna29 follow the class, and rna30 to rna59 follow age."""
    random, size = np.random.default_rng(0), 150
    y, age = np.arange(size) % 2, random.normal(size=size)
    rna = random.normal(size=(size, 600))
    rna[:, :30] += 1.2 * y[:, None]
    rna[:, 30:60] += 2 * age[:, None]
    mutation = 1.0 * (random.random((size, 1500)) < np.geomspace(0.2, 0.005, 1500))
    mutation[:20] = np.nan
    clinical = {
        "y": np.array(["a", "b"])[y],
        "rare": np.where(random.permutation(size) < 9, "rare", "common"),
        "age": age,
        "days": random.exponential(np.exp(-1.5 * age)) * 100 + 1,
        "dead": 1 * (random.random(size) < 0.7),
    }
    tasks = {
        "signal": CLASSIFY,
        "coin": CLASSIFY | {"target": "rare"},
        "aged": {"type": "survival", "time": "days", "event": "dead", "covariates": ["age"]},
        "clusters": {"type": "clustering", "groups": 2, "methods": [{"method": "auto", "omics": ["rna"]}]},
    }
    sets = {"planted": names("rna", range(10, 40)), "long": names("mutation", range(100))}
    sets |= {
        f"other {at}": names("rna", range(at, 600, 20)) + names("mutation", range(at, 1500, 20)) for at in range(20)
    }
    omics = {"rna": rna, "noise": random.normal(size=(size, 20)), "mutation": mutation}
    return run(tmp_path_factory.mktemp("planted"), omics, clinical, tasks, sets)


def test_planted_markers_lead_and_a_narrow_omics_of_noise_does_not(planted):
    table, markers = planted.biomarkers("signal"), names("rna", range(30))
    assert len(table) == 600 + 20 + 1500
    assert set(table["feature"][:30]) == set(markers)
    assert table["finding"][:30].all() and table["finding"].sum() <= 34
    assert (table["direction"][:30] == 1).all() and (table["output"] == "b").all()
    assert table["stability"][:30].mean() > 0.9 and table["stability"][30:].max() < 1
    by_class = planted.table("signal", "biomarkers_by_class").query("feature in @markers")
    assert by_class["finding"].all() and (by_class["direction"] == by_class["output"].map({"a": -1, "b": 1})).all()
    assert planted.table("signal", "enrichment").query("fdr < 0.05")["gene_set"].tolist() == ["planted"]
    assert f"<td>{table['feature'][0]}<td>" in page(planted)


@pytest.mark.parametrize("task", ["coin", "aged"])
def test_nothing_is_found_for_a_rare_random_class_or_beyond_the_covariates(planted, task):
    table = planted.biomarkers(task)
    assert table["fdr"].min() > 0.05 and not table["finding"].any() and not table["stability"].any()
    assert 0.02 < (table.query("omics == 'rna'")["p"] < 0.1).mean() < 0.15
    assert "enrichment" not in planted.tables(task)
    assert page(planted).count("No biomarker is reported") == 2


def test_the_markers_of_clusters_are_ranked_and_not_claimed(planted):
    table = planted.biomarkers("clusters")
    assert table["feature"][:20].isin(names("rna", range(60))).all()
    for rows in (table, planted.table("clusters", "biomarkers_by_class")):
        assert rows["fdr"].isna().all() and not rows["finding"].any()
    assert "their p-values only rank them" in page(planted)


def test_samples_of_one_group_are_not_independent_and_pairs_are_compared(tmp_path):
    random, patient = np.random.default_rng(1), np.arange(120) // 4
    tumour = np.arange(120) % 2
    rna = random.normal(size=(30, 400))[patient] + 0.3 * random.normal(size=(120, 400))
    rna[:, :10] += 0.5 * tumour[:, None]
    clinical = {"patient": patient, "y": random.permutation(30)[patient] % 2, "tumour": tumour}
    tasks = {"coin": CLASSIFY, "paired": CLASSIFY | {"target": "tumour"}}
    results = run(tmp_path, {"rna": rna}, clinical, tasks, group_column="patient")
    assert 0.02 < (results.biomarkers("coin")["p"] < 0.05).mean() < 0.08
    paired = results.biomarkers("paired")[:10]
    assert set(paired["feature"]) == set(names("rna", range(10))) and (paired["fdr"] < 0.001).all()


def test_mutation_burden_does_not_make_long_genes_a_pathway(tmp_path):
    random, y = np.random.default_rng(2), np.arange(200) % 2
    rates = np.geomspace(0.12, 0.003, 1500) * np.where(y, 4, 1)[:, None]
    drivers = np.arange(600, 1200, 30)
    rates[:, drivers] = np.where(y, 0.25, 0)[:, None]
    sets = {f"long {at}": names("mutation", range(at, 200, 4)) for at in range(4)}
    sets |= {f"any {at}": names("mutation", range(at, 1500, 7)) for at in range(7)}
    sets["drivers"] = names("mutation", drivers)
    results = run(tmp_path, {"mutation": 1.0 * (random.random(rates.shape) < rates)}, {"y": y}, {"t": CLASSIFY}, sets)
    found = results.table("t", "enrichment").set_index("gene_set")
    assert found.loc["long 0", "overlap"] > 25
    assert found.query("fdr < 0.05").index.tolist() == ["drivers"]


def test_a_marker_that_matters_only_beside_another_follows_the_findings(tmp_path):
    """rna1 has no association of its own. It measures the noise that hides the outcome in rna0."""
    random = np.random.default_rng(3)
    rna, y = random.normal(size=(200, 60)), random.normal(size=200)
    rna[:, 1] -= y * (rna[:, 1] @ y) / (y @ y)
    rna[:, 0] = y + 1.5 * rna[:, 1]
    table = run(tmp_path, {"rna": rna}, {"y": y}, {"t": {"type": "regression", "target": "y"}}).biomarkers("t")
    assert table["feature"][0] == "rna0"
    assert table["p"][table["feature"] == "rna1"].item() > 0.5 and "rna1" in table["feature"][:5].tolist()
