"""Untidy cohorts give the tidy one's result, and bad ones a message before any training."""

import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import s3fs

import omistrata
from omistrata import InputError
from tests.conftest import SMALL, cli, quick, table

RISK = {"type": "survival", "time": "os_days", "event": "os_event"}


def with_clinical(study, cohort, folder, change):
    change(table(cohort / "clinical.tsv")).to_csv(folder / "clinical.tsv", sep="\t")
    return study | {"clinical": folder / "clinical.tsv"}


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ({"type": "classification", "target": "subtyp"}, None, "Did you mean 'subtype'"),
        ({"type": "classification", "target": "purity"}, None, "threshold"),
        ({"type": "classification", "target": "subtype", "covariates": ["Subtype"]}, None, "own covariate"),
        ({"type": "classification", "target": "subtype", "method": "auto"}, None, "unknown key 'tasks.t.method'"),
        ({"type": "classification", "target": "subtype", "methods": ["caem"]}, None, "not a method"),
        (
            {"type": "classification", "target": "subtype"},
            lambda x: x.assign(subtype=["rare"] * 2 + ["a", "b"] * 59),
            r"'rare' \(2\)",
        ),
        (
            {"type": "classification", "target": "subtype"},
            lambda x: x.rename(index=lambda name: f"other{name}"),
            "(?s)shares no ids.*P00001.*otherP",
        ),
        (
            {"type": "classification", "target": "subtype"},
            lambda x: pd.concat([x, x.head(1).assign(subtype="Z")]),
            "twice",
        ),
        (RISK | {"methods": ["stacking"]}, None, "does not do survival"),
        (RISK, lambda x: x.assign(os_days=-x["os_days"]), "negative"),
        (RISK, lambda x: x.assign(os_event=0), "no events"),
        (RISK, lambda x: x.assign(os_event=x["os_event"] + 1), "event_value"),
        (RISK | {"event": "censored"}, lambda x: x.assign(censored=1 - x["os_event"]), "event_value"),
        (RISK | {"covariates": ["age"]}, lambda x: x.assign(age=[">89", *x["age"][1:]]), "'>89' is text"),
    ],
)
def test_a_bad_task_is_refused(study, cohort, tmp_path, task, change, message):
    study = with_clinical(study, cohort, tmp_path, change or (lambda x: x)) | {"tasks": {"t": task}}
    with pytest.raises(InputError, match=message):
        omistrata.run(study, tmp_path / "run")
    assert not (tmp_path / "run/manifest.json").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("omics: {rna: absent.tsv}\ntasks: {t: {type: clustering}}", "absent.tsv: no such file"),
        ("omics: {rna: {path: x.tsv, transform: tpm}}\ntasks: {t: {type: clustering}}", "TPM needs gene lengths"),
        ("omics: {rna: x.tsv, rna: y.tsv}", "twice"),
        ("omics: {rna: x.tsv}\ntasks: {../t: {type: clustering}}", "names a folder"),
        ("omics: {rna: 's3://key:secret@bucket/x.tsv'}\ntasks: {t: {type: clustering}}", "password"),
        ("omics: [", "not valid YAML"),
    ],
)
def test_a_bad_study_file_exits_with_status_2(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    done = cli("run", tmp_path / "study.yaml", "--out", tmp_path / "run")
    assert done.returncode == 2 and message in done.stderr
    assert "Traceback" not in done.stderr and "secret@" not in done.stderr


def test_other_files_and_unmatched_gene_sets_are_refused(study, tmp_path):
    (tmp_path / "sets.gmt").write_text("set\tabout\tTP53\tKRAS\n")
    with pytest.raises(InputError, match="No feature is a gene"):
        omistrata.run(study | {"explain": True, "gene_sets": tmp_path / "sets.gmt"}, tmp_path)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="no run of omistrata wrote"):
        omistrata.run(study, tmp_path, overwrite=True)


def test_probes_reach_gene_sets_through_a_mapping(study, cohort, tmp_path):
    (tmp_path / "sets.gmt").write_text("set\tabout\t" + "\t".join(f"G{n}" for n in range(75)))
    probes = table(cohort / "methylation.tsv").index
    pd.DataFrame({"gene": [f"g{n // 2};other" for n in range(300)]}, probes).to_csv(tmp_path / "genes.csv")
    study["omics"]["methylation"]["genes"] = tmp_path / "genes.csv"
    assert (
        omistrata.check(study | {"explain": True, "gene_sets": tmp_path / "sets.gmt"})["genes_matched"]["methylation"]
        == 0.5
    )


@pytest.mark.parametrize("words", [("0:LIVING", "1:DECEASED"), ("Alive", "DEAD"), ("0.0", "1.0"), ("FALSE", "TRUE")])
def test_events_in_words(study, cohort, tmp_path, words):
    study = with_clinical(study, cohort, tmp_path, lambda x: x.assign(os_event=np.array(words)[x["os_event"]]))
    found = omistrata.check(study | {"tasks": {"risk": RISK}})["tasks"]["risk"]
    assert found["events"] == table(cohort / "clinical.tsv")["os_event"].sum() and "an event is" in found["notes"][0]


def test_spellings_order_and_normal_tissue_change_nothing(study, cohort, tmp_path):
    study |= {"omics": {"rna": cohort / "rna.tsv"}}
    clean = omistrata.run(study, tmp_path / "clean").predictions("subtype")
    rna = table(cohort / "rna.tsv").rename(columns=lambda name: f"TCGA.A1.{name[2:]}.01A.11R")
    normals = (100 - rna.iloc[:, :30]).rename(columns=lambda name: name.replace(".01A", ".11A"))
    pd.concat([normals, rna.iloc[:, ::-1]], axis=1).to_csv(tmp_path / "rna.tsv", sep="\t")
    study = with_clinical(
        study,
        cohort,
        tmp_path,
        lambda x: x.rename(index=lambda name: f"tcga-a1-{name[2:]}").assign(remark="a, b").sample(frac=1),
    )
    untidy = omistrata.run(study | {"omics": {"rna": tmp_path / "rna.tsv"}}, tmp_path / "untidy")
    pd.testing.assert_frame_equal(untidy.predictions("subtype").drop(columns="sample"), clean.drop(columns="sample"))
    assert "left out 30 samples: normal tissue" in untidy.metrics["cohort"]["omics"]["rna"]["notes"]


def test_samples_of_one_patient_stay_together(study, cohort, tmp_path):
    study = with_clinical(study, cohort, tmp_path, lambda x: x.assign(PATIENT_ID=np.arange(120) // 2))
    found = omistrata.run(study, tmp_path / "run").predictions("subtype")
    assert (found["fold"][::2].to_numpy() == found["fold"][1::2].to_numpy()).all()
    with pytest.raises(InputError, match="one patient"):
        omistrata.check(study | {"validation": {"fold_column": "fold"}})


def test_degenerate_features_and_missing_labels(study, cohort, tmp_path):
    rna, clinical = table(cohort / "rna.tsv"), table(cohort / "clinical.tsv")
    rna.iloc[0], rna.iloc[1], rna.iloc[2], rna.iloc[2, 0] = 5, np.nan, 0, 1
    rna.iloc[3, (clinical["fold"] != 1).to_numpy()] = np.nan
    rna.iloc[:, 7] = np.nan
    rna.to_csv(tmp_path / "rna.tsv", sep="\t")
    (0 * rna.head(5)).to_csv(tmp_path / "flat.tsv", sep="\t")
    numbered = lambda x: x.assign(subtype=x["subtype"].map({"A": 1, "B": 2, "C": 10}))  # noqa: E731
    study = with_clinical(study, cohort, tmp_path, numbered) | {
        "omics": {name: tmp_path / f"{name}.tsv" for name in ("rna", "flat")}
    }
    ae_tensor = quick("ae-tensor", search={part: SMALL[part] for part in ("factors", "forest")})
    study["tasks"]["subtype"]["methods"] = ["auto", ae_tensor, quick("caem-gbdt"), quick("stacking")]
    results = omistrata.run(study | {"validation": {"fold_column": "fold"}, "explain": True}, tmp_path / "run")
    assert list(results.metrics["tasks"]["subtype"]["classes"]) == ["1", "2", "10"]
    assert "left out 18 patients: no outcome in any task" in results.metrics["cohort"]["notes"][-1]
    assert np.isfinite(results.predictions("subtype").filter(regex="^p_")).all().all()
    assert np.isfinite(results.biomarkers("subtype")["importance"]).all()


def test_help_imports_nothing_heavy():
    code = "import sys, omistrata.cli.commands; assert not {'numpy', 'torch', 'ray', 'pydantic'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert "predict" in cli("--help").stdout


def test_row_numbers_are_never_taken_for_ids(study, cohort, tmp_path):
    clinical, numbers = table(cohort / "clinical.tsv").reset_index(), lambda name: name.lstrip("P0")
    clinical[:118][["sample", "age"]].to_csv(tmp_path / "a.csv")
    clinical[:1:-1][["sample", "subtype"]].reset_index(drop=True).to_csv(tmp_path / "b.csv")
    results = omistrata.run(study | {"clinical": [tmp_path / "a.csv", tmp_path / "b.csv"]}, tmp_path / "run")
    assert results.table("subtype", "outcomes")["truth"].tolist() == clinical["subtype"][2:118].tolist()
    table(cohort / "rna.tsv").rename(columns=numbers).to_csv(tmp_path / "rna.csv")
    clinical.assign(sample=clinical["sample"].map(numbers)).rename(columns={"sample": "PID"}).to_csv(tmp_path / "c.csv")
    with pytest.raises(InputError, match="could each hold the ids"):
        omistrata.check(study | {"omics": {"rna": tmp_path / "rna.csv"}, "clinical": tmp_path / "c.csv"})


def test_an_outcome_among_the_features_is_refused(study, cohort, tmp_path):
    table(cohort / "rna.tsv").T.join(table(cohort / "clinical.tsv")["os_days"]).to_csv(tmp_path / "rna.csv")
    with pytest.raises(InputError, match="would leak"):
        omistrata.check(study | {"omics": {"rna": tmp_path / "rna.csv"}, "tasks": {"risk": RISK}})


def test_a_study_and_its_files_can_lie_on_s3(s3, cohort):
    study = omistrata.simulate(f"{s3}/cohort", 120, {"rna": 600})
    s3fs.S3FileSystem().pipe("bucket/rna.tsv.gz", gzip.compress((cohort / "rna.tsv").read_bytes()))
    assert omistrata.check(study)["patients"] == 120
    for uri in (f"{s3}/cohort/rna.tsv", f"{s3}/rna.tsv.gz"):
        assert np.array_equal(omistrata.read_omics(uri).values, omistrata.read_omics(cohort / "rna.tsv").values)
    with pytest.raises(InputError, match="no such file, folder or bucket"):
        omistrata.run(study, "s3://absent/run")
