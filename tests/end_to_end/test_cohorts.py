"""Several cohorts: other platforms, other ids, other words and other case mixes."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import adjusted_rand_score

import omistrata
from omistrata import InputError
from tests.conftest import SHARED, cli, needs_shared

GENES = 400
SYMBOLS = [f"GENE{number}" for number in range(GENES)]
ENSEMBL = [f"ENSG{number:011d}" for number in range(GENES)]
TASK = {"type": "classification", "target": "subtype", "calls": "balanced"}
QUICK = {"validation": {"folds": 2}, "explain": False}
_random = np.random.default_rng(0)
LEVELS, LOADINGS = _random.normal(8, 1.5, (GENES, 1)), _random.normal(0, 0.4, (GENES, 8))


def patients(seed, classes="ABC", count=60):
    """Log expression, and a clinical table. Every cohort numbers its patients alike."""
    random = np.random.default_rng(seed)
    subtypes = np.resize(list(classes), count)
    factors = random.normal(size=(8, count))
    factors[:3] = 0.3 * factors[:3] + 2.5 * (subtypes == np.array([["A"], ["B"], ["C"]]))
    names = [f"P{number}" for number in range(count)]
    days = np.ceil(random.exponential(900 * np.exp(-1.5 * factors[3])))
    clinical = pd.DataFrame({"subtype": subtypes, "os_days": days, "os_event": 1}, names).rename_axis("sample")
    return pd.DataFrame(LEVELS + LOADINGS @ factors + random.normal(0, 0.5, (GENES, count)), SYMBOLS, names), clinical


def on_platform(rna, seed):
    random = np.random.default_rng(100 + seed)
    return (rna - LEVELS) * random.uniform(0.6, 1.4, (GENES, 1)) + random.normal(0, 1, (GENES, 1)) + 0.5 * LEVELS


def written(folder, name, rna, clinical, **keys):
    rna.round(4).to_csv(folder / f"{name}.tsv", sep="\t", index_label="gene")
    clinical.to_csv(folder / f"{name}-clinical.tsv", sep="\t")
    return {"omics": {"rna": str(folder / f"{name}.tsv")}, "clinical": str(folder / f"{name}-clinical.tsv")} | keys


def run(folder, cohorts, tasks=None, out="run", **keys):
    study = {"cohorts": cohorts, "tasks": tasks or {"subtype": TASK}} | QUICK | keys
    return omistrata.run(study, folder / out, engine="local", overwrite=True)


def accuracy(scored):
    return scored["methods"]["auto"]["accuracy"]["value"]


def predicted(results, rna, **options):
    with warnings.catch_warnings(action="ignore"):
        return omistrata.predict(results.folder, "subtype", {"rna": rna.T}, **options).set_index("sample")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohorts")
    former = [f"OLD{number}|OLDER" for number in range(GENES)]
    table = {
        "symbol": SYMBOLS,
        "prev_symbol": former,
        "entrez_id": range(1000, 1000 + GENES),
        "ensembl_gene_id": ENSEMBL,
    }
    pd.DataFrame(table).to_csv(folder / "hgnc.tsv", sep="\t", index=False)
    return folder


@pytest.fixture(scope="module")
def study(folder):
    """One training cohort, and external ones as counts by Ensembl id, as probes, on its own scale, and unlabelled."""
    rna, clinical = patients(1, count=90)
    own = written(folder, "own", rna, clinical)

    new, labels = patients(2)
    new[["P0", "P1"]] = rna[["P3", "P4"]].to_numpy() + np.random.default_rng(0).normal(0, 0.2, (GENES, 2))
    counts = np.rint(2 ** (on_platform(new, 2) + 4)).set_axis([f"{gene}.7" for gene in ENSEMBL]).iloc[20:]
    labels = labels.assign(subtype=labels.subtype.replace({"A": "Type a"}), os_days=labels.os_days / 30.4375)
    labels.iloc[-3:, 0] = "other"
    words = {"columns": {"subtype": "call", "os_days": "os_months"}, "classes": {"type A": "A", "other": None}}
    sequenced = written(folder, "counts", counts, labels.rename(columns=words["columns"]), role="external", **words)

    new, labels = patients(3)
    probes = pd.concat([on_platform(new, seed).rename(index=f"{{}}_{seed}_at".format) for seed in (3, 4)])
    pd.DataFrame({"probe": probes.index, "gene": [f"OLD{number}" for number in range(GENES)] * 2}).to_csv(
        folder / "probes.csv", index=False
    )
    array = written(folder, "array", probes, labels, role="external")
    array["omics"]["rna"] = {"path": array["omics"]["rna"], "genes": str(folder / "probes.csv")}

    new, labels = patients(4, "B")
    alike = written(folder, "alike", new, labels[["subtype"]], role="external")
    cohorts = {"own": own, "counts": sequenced, "array": array, "alike": alike}
    tasks = {"subtype": TASK, "risk": {"type": "survival", "time": "os_days", "event": "os_event"}}
    (path := folder / "study.yaml").write_text(
        yaml.safe_dump({"cohorts": cohorts, "tasks": tasks, "gene_ids": "hgnc.tsv"} | QUICK, sort_keys=False)
    )
    return path


@pytest.fixture(scope="module")
def results(folder, study):
    return omistrata.run(study, folder / "validated", engine="local")


def test_external_cohorts_are_matched_aligned_and_scored(results):
    external = results.metrics["tasks"]["subtype"]["external"]
    assert results.metrics["cohort"]["omics"]["rna"]["features"] == GENES - 20
    assert {name: one["aligned"] for name, one in external.items()} == {
        "counts": {"rna": "cohort"},
        "array": {"rna": "cohort"},
        "alike": {},
    }
    assert min(map(accuracy, external.values())) > 0.9
    table = results.table("subtype", "external")
    assert list(table.columns[:3]) == ["cohort", "sample", "method"]
    assert set(results.predictions("subtype").columns) == set(table.columns)
    scored = table.groupby("cohort")["sample"].agg(set)
    assert scored["array"] - scored["counts"] == {"P0", "P1", "P57", "P58", "P59"}  # in training, and left out
    page = Path(results.report()).read_text()
    assert "In the external cohort array (60 patients)" in page


def test_survival_times_are_converted_and_a_cohort_may_lack_the_outcome(results):
    external = results.metrics["tasks"]["risk"]["external"]
    assert external["counts"]["methods"]["auto"]["c_index"]["value"] > 0.65
    assert "os_days" in external["alike"]["not_scored"]
    times = results.table("risk", "external_outcomes").set_index(["cohort", "sample"]).time
    assert times["counts", "P9"] == pytest.approx(patients(2)[1].os_days["P9"])


def test_check_describes_the_external_cohorts(study):
    found = omistrata.check(study)["external"]["counts"]
    assert (found["training_patients"], found["tasks"]) == (2, {"subtype": 57, "risk": 60})


def test_an_external_cohort_gives_training_only_its_feature_names(tmp_path):
    own, (rna, clinical) = written(tmp_path, "own", *patients(1)), patients(2)
    rna = on_platform(rna, 2)
    shuffled = clinical.assign(subtype=np.random.default_rng(0).permutation(clinical.subtype))
    found = []
    for number, new in enumerate([(rna, clinical), (rna, shuffled), (on_platform(patients(5)[0], 5), clinical)]):
        results = run(tmp_path, {"own": own, "new": written(tmp_path, "new", *new, role="external")}, out=f"{number}")
        model = [path.read_bytes() for path in sorted(Path(results.folder).glob("tasks/*/model/*.safetensors"))]
        found.append((model, results.table("subtype", "external")))
    assert found[0][0] == found[1][0] == found[2][0] != []
    pd.testing.assert_frame_equal(found[0][1], found[1][1])


def test_a_frozen_model_aligns_when_asked_and_else_names_the_way(results):
    rna, clinical = patients(6)
    rna = on_platform(rna, 6).set_axis(map(str, range(1000, 1000 + GENES)))  # Entrez ids, which the model remembers
    with pytest.raises(InputError, match="--align cohort"):
        predicted(results, rna)
    for align, least in (("cohort", 0.95), ("auto", 0.95), ("sample", 0.8)):
        calls = predicted(results, rna, align=align)
        assert (calls.predicted == clinical.subtype[calls.index]).mean() > least
    alone = predicted(results, rna[["P7"]], align="sample")
    assert alone.filter(regex="^p_").to_numpy() == pytest.approx(calls.filter(regex="^p_").loc[["P7"]], abs=1e-5)
    with pytest.raises(InputError, match="--align sample"):
        predicted(results, rna[["P7"]], align="cohort")


def test_another_case_mix_is_not_forced_into_the_training_shares(results):
    rna, _ = patients(7, "C")
    assert set(predicted(results, rna, align="cohort").predicted) == {"C"}
    with pytest.raises(InputError, match=r"another case mix.*align: sample"):
        predicted(results, on_platform(rna, 7), align="auto")
    assert (predicted(results, on_platform(rna, 7), align="sample").predicted == "C").mean() > 0.8
    assert predicted(results, on_platform(rna, 7), align="cohort", same_case_mix=True).predicted.nunique() > 1


def test_features_under_the_wrong_ids_are_not_aligned(results):
    rna = on_platform(patients(8)[0], 8)
    with pytest.raises(InputError, match="do not vary together"):
        predicted(results, rna.set_axis(np.random.default_rng(0).permutation(rna.index)), align="cohort")


def test_evaluate_aligns_and_renames_classes(results, folder, tmp_path):
    files = ["--omics", f"rna={folder}/counts.tsv", "--clinical", folder / "counts-clinical.tsv"]
    words = ["--column", "target=call", "--rename-class", "Type a=A", "--leave-out-class", "other"]
    done = cli("evaluate", results.folder, "--task", "subtype", *files, *words, "--align", "cohort", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    ours = omistrata.load(tmp_path).predictions("subtype").set_index("sample").p_A
    in_the_run = results.table("subtype", "external").query("cohort == 'counts'").set_index("sample").p_A
    assert len(ours) == 57
    assert ours[in_the_run.index].to_numpy() == pytest.approx(in_the_run.to_numpy(), abs=1e-4)


def test_pooled_cohorts_cluster_by_biology_and_each_can_be_held_out(tmp_path):
    cohorts = {}
    for seed, name in enumerate(["array", "ratios", "counts"]):
        rna, clinical = patients(seed, count=45)
        rna = on_platform(rna, seed)
        cohorts[name] = written(tmp_path, name, np.rint(2 ** (rna + 4)) if name == "counts" else rna, clinical)
    tasks = {"subtype": TASK, "groups": {"type": "clustering", "groups": 3}}
    results = run(tmp_path, cohorts, tasks, validation={"site_column": "cohort"})
    placed = results.table("groups", "embeddings")
    assert adjusted_rand_score(placed.cohort, placed.cluster) < 0.05
    held_out = results.predictions("subtype").merge(results.table("subtype", "outcomes"), on=["cohort", "sample"])
    assert len(held_out) == 135 and (held_out.fold == held_out.cohort).all()
    assert accuracy(results.metrics["tasks"]["subtype"]) > 0.9
    new, labels = patients(9, count=3)  # a few more patients of a platform that the model knows
    assert list(predicted(results, on_platform(new, 1)).predicted) == list(labels.subtype)


@needs_shared
def test_three_real_platforms_do_not_cluster_by_cohort(tmp_path):
    folders = {name: SHARED / f"cohorts/brca_{name}" for name in ("duke_158", "unc_124", "stanford_115")}
    cohorts = {name: {"omics": {"rna": one / "rna.tsv.gz"}} for name, one in folders.items()}
    placed = run(tmp_path, cohorts, {"groups": {"type": "clustering"}}).table("groups", "embeddings")
    assert placed.cluster.nunique() > 1 and adjusted_rand_score(placed.cohort, placed.cluster) < 0.05


def test_damping_a_platforms_own_noise_keeps_the_clusters(tmp_path):
    cohorts = {}
    for seed in range(2):
        random, (rna, clinical) = np.random.default_rng(seed), patients(seed, "ABC", 90)
        noise = random.normal(0, 0.6, (GENES, 1)) * random.choice([-1, 1], 90)  # such as two dyes
        cohorts[f"site {seed}"] = written(tmp_path, f"{seed}", on_platform(rna, seed) + noise, clinical)
    placed = run(tmp_path, cohorts, {"groups": {"type": "clustering"}}).table("groups", "embeddings")
    assert adjusted_rand_score(placed.cohort, placed.cluster) < 0.05
    assert adjusted_rand_score(placed["sample"].str[1:].astype(int) % 3, placed.cluster) > 0.8


def test_pooling_another_case_mix_or_unit_is_refused_with_the_key(tmp_path):
    rna, clinical = patients(2, "A")
    cohorts = {"all": written(tmp_path, "all", *patients(1))}
    cohorts["one"] = written(tmp_path, "one", on_platform(rna, 2), clinical.assign(os_days=clinical.os_days / 365))
    with pytest.raises(InputError, match=r"'one' has next to no patients of 'B', 'C'.*align: none"):
        run(tmp_path, cohorts)
    with pytest.raises(InputError, match="time_unit"):
        run(tmp_path, cohorts, {"risk": {"type": "survival", "time": "os_days", "event": "os_event"}}, out="risk")


@pytest.mark.parametrize(("kind", "effect"), [("logarithms", 0.7), ("counts", 0.7), ("faint counts", 0)])
def test_a_batch_that_is_confounded_with_the_outcome_scores_nothing_once_corrected(tmp_path, kind, effect):
    random = np.random.default_rng(0)
    rna, clinical = patients(1, "A", 120)
    clinical["plate"] = np.resize(["x", "y"], 120)
    clinical["subtype"] = np.where((clinical.plate == "x") == (random.random(120) < 0.95), "A", "B")
    rna += random.normal(0, effect, (GENES, 1)) * (clinical.plate == "x").to_numpy()
    if kind != "logarithms":
        rna[:] = random.poisson(2 ** (rna - (2 if kind == "counts" else 7)))
    study = written(tmp_path, "one", rna, clinical) | {"tasks": {"subtype": TASK}, "explain": False}
    study["validation"] = {"folds": 3, "batch_column": "plate"}
    scores = [
        omistrata.run(study | {"align": way}, tmp_path / way).metrics["tasks"]["subtype"] for way in ("none", "cohort")
    ]
    assert accuracy(scores[0]) > 0.85 or not effect
    assert accuracy(scores[1]) < 0.65


def test_an_omics_is_limited_to_a_list_of_features(folder, tmp_path):
    (tmp_path / "list.txt").write_text("gene\nOLD5\nENSG00000000007.3\ngene9\n")
    study = written(tmp_path, "own", *patients(1)) | {"tasks": {"subtype": TASK}, "gene_ids": folder / "hgnc.tsv"}
    for features, count in ((tmp_path / "list.txt", 3), (["GENE1", "GENE2"], 2)):
        study["omics"] = {"rna": {"path": tmp_path / "own.tsv", "features": features}}
        assert omistrata.check(study)["omics"]["rna"]["features"] == count


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"omics": {"mirna": "a.tsv"}}, "no training cohort has the omics 'mirna'"),
        ({"columns": {"pam50": "subtype"}}, "uses no such column"),
        ({"classes": {"Z": "A"}}, "no class 'Z'"),
        ({"omics": {"rna": "counts.tsv"}}, "share only 0 features(?s:.*)gene_ids"),
    ],
)
def test_a_faulty_cohort_is_named(folder, study, monkeypatch, change, message):
    monkeypatch.chdir(folder)
    cohorts = yaml.safe_load(study.read_text())["cohorts"]
    with pytest.raises(InputError, match=message):
        omistrata.check({"cohorts": {"own": cohorts["own"], "new": cohorts["alike"] | change}, "tasks": {"t": TASK}})
