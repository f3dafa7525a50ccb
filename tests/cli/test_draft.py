"""`init` sorts a user's files, and drafts a study that reads."""

import shutil

import numpy as np
import pandas as pd
import pytest

from omistrata import InputError, Study, check
from omistrata.cli.draft import draft_study

N = 40
PATIENTS = [f"TCGA-AA-{number:04d}" for number in range(N)]
TIMES = np.arange(1, N + 1) * 7


def halves(first, second):
    return [first, second] * (N // 2)


def write_table(path, **columns):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False)
    return path


def write_matrix(path, samples=PATIENTS):
    values = np.random.default_rng(0).normal(size=(len(samples), 25)).round(2)
    return write_table(path, Hugo_Symbol=[f"G{number}" for number in range(25)], **dict(zip(samples, values)))


def drafted(folder, *given):
    """The study and its text, which `check` accepts."""
    text = draft_study(given or [folder], folder / "study.yaml")
    check(folder / "study.yaml")
    return Study.read(folder / "study.yaml"), text


def drafted_for(folder, **columns):
    write_matrix(folder / "rna.tsv")
    write_table(folder / "patients.tsv", sample=PATIENTS, **columns)
    return drafted(folder)


def file_names(study):
    return {name: entry.path.rsplit("/", 1)[1] for name, entry in study.omics.items()}


def test_a_draft_sorts_the_files_and_switches_on_the_likeliest_tasks(cohort, tmp_path):
    given = [cohort / name for name in ("pathways.gmt", "clinical.tsv", "rna.tsv", "mutation.tsv")]
    text = draft_study(given, tmp_path / "study.yaml")
    study = Study.read(tmp_path / "study.yaml")
    assert {name: entry.path for name, entry in study.omics.items()} == {path.stem: str(path) for path in given[2:]}
    assert (study.gene_sets, study.clinical.path) == ([str(given[0])], [str(given[1])])
    assert list(study.tasks) == ["survival", "subtype"] and study.validation.fold_column == "fold"
    assert "target: sex" not in text and "target: fold" not in text
    with pytest.raises(InputError, match="exists already"):
        draft_study(given, tmp_path / "study.yaml")


def test_rare_classes_are_left_out_and_odd_names_survive(cohort, tmp_path):
    response = np.repeat(["yes: full", "no, #2", "rare"], [30, 20, 3])
    clinical = pd.DataFrame({"sample": [f"P{number:05d}" for number in range(1, 54)], "best response": response})
    clinical.to_csv(tmp_path / "clinical.tsv", sep="\t", index=False)
    draft_study([cohort / "rna.tsv", tmp_path / "clinical.tsv"], tmp_path / "study.yaml")
    (task,) = Study.read(tmp_path / "study.yaml").tasks.values()
    assert (task.target, task.classes) == ("best response", ["yes: full", "no, #2"])


def test_omics_alone_get_a_clustering(cohort, tmp_path):
    draft_study([cohort / "rna.tsv"], tmp_path / "study.yaml")
    assert [task.type for task in Study.read(tmp_path / "study.yaml").tasks.values()] == ["clustering"]


@pytest.mark.parametrize(
    ("times", "events", "pair"),
    [
        (["DFS_MONTHS"], ["OS_STATUS", "DFS_STATUS"], (["DFS_MONTHS"], "DFS_STATUS")),
        (["DFS_MONTHS"], ["OS_STATUS"], None),
        (["time"], ["OS_STATUS", "RFS_STATUS"], None),
        (["OS_MONTHS", "PFS_MONTHS"], ["status"], None),
        (["time"], ["status"], (["time"], "status")),
        (["os.delay (months)"], ["os event (1: dead)"], (["os.delay (months)"], "os event (1: dead)")),
        (["overall survival (days):ch1"], ["vital status:ch1"], (["overall survival (days):ch1"], "vital status:ch1")),
    ],
)
def test_a_time_is_paired_only_with_its_own_event(tmp_path, times, events, pair):
    study, text = drafted_for(tmp_path, **dict.fromkeys(times, TIMES), **dict.fromkeys(events, halves(0, 1)))
    survival = [(task.time, task.event) for task in study.tasks.values() if task.type == "survival"]
    assert survival == ([pair] if pair else [])
    assert text.count("type: survival") == len(survival) and "type: classification" not in text


def test_administrative_columns_are_no_tasks(tmp_path):
    random = np.random.default_rng(0)
    names = ["cases.consent_type", "sample_type_id", "form_completion_date", "GENE_PANEL", "treatment_type", "race"]
    columns = {name: random.choice(["a", "b"], N) for name in names}
    study, text = drafted_for(tmp_path, **columns, seen=halves("2019-01-02", "2019-02-03"), subtype=["A"] * N)
    assert list(study.tasks) == ["clusters"] and "classification" not in text


def test_classes_are_counted_among_the_patients_who_have_omics(tmp_path):
    write_matrix(tmp_path / "rna.tsv", PATIENTS[:23])
    write_table(tmp_path / "clinical.tsv", sample=PATIENTS, subtype=[*halves("A", "B")[:20], *["C"] * 20])
    assert drafted(tmp_path)[0].tasks["subtype"].classes == ["A", "B"]


@pytest.mark.parametrize(
    ("columns", "fault"),
    [
        ({"os_days": TIMES, "os_event": halves(1, 2)}, "event_value: FILL_IN"),
        ({"os_days": 20150101 + TIMES % 27, "os_event": halves(0, 1)}, "dates"),
        ({"days_to_death": halves(100, None), "vital_status": halves("Dead", "Alive")}, "censored patients lack"),
    ],
)
def test_a_survival_task_that_would_be_refused_is_a_comment_with_its_cause(tmp_path, columns, fault):
    study, text = drafted_for(tmp_path, **columns)
    assert list(study.tasks) == ["clusters"] and fault in text


@pytest.mark.parametrize(("types", "strata"), [(["LUAD"] * 20 + ["BRCA"] * 20, ["CANCER_TYPE"]), (["LUAD"] * N, [])])
def test_several_cancer_types_are_strata(tmp_path, types, strata):
    study, _ = drafted_for(tmp_path, OS_MONTHS=TIMES, OS_STATUS=halves(0, 1), CANCER_TYPE=types)
    assert study.tasks["survival"].strata == strata


@pytest.mark.parametrize("as_files", [False, True])
def test_a_cbioportal_folder_gives_one_form_of_each_assay(tmp_path, as_files):
    samples = [f"{patient}-01" for patient in PATIENTS]
    write_table(tmp_path / "data_clinical_patient.txt", PATIENT_ID=PATIENTS, OS_MONTHS=TIMES, OS_STATUS=halves(0, 1))
    write_table(tmp_path / "data_clinical_sample.txt", PATIENT_ID=PATIENTS, SAMPLE_ID=samples, SUBTYPE=halves("A", "B"))
    write_table(tmp_path / "data_timeline_status.txt", PATIENT_ID=PATIENTS, START_DATE=TIMES, EVENT_TYPE=["Status"] * N)
    write_table(tmp_path / "data_gene_panel_matrix.txt", SAMPLE_ID=samples, mutations=["WXS"] * N)
    for name in ("mrna_agilent", "mrna_seq_rsem", "mrna_seq_a", "rppa_zscores", "armlevel_cna", "log2_cna"):
        write_matrix(tmp_path / f"data_{name}.txt", samples)
    write_matrix(tmp_path / "data_cna.txt", samples[:30])
    write_matrix(tmp_path / "data_methylation_hm27.txt", samples[:2])
    write_matrix(tmp_path / "normals" / "data_mrna_seq_rsem_normal_samples.txt", samples)
    meta = "genetic_alteration_type: MRNA_EXPRESSION\ndatatype: Z-SCORE\ndata_filename: data_mrna_seq_a.txt\n"
    (tmp_path / "meta_mrna_seq_a.txt").write_text(meta)
    (tmp_path / "LICENSE").write_text("Free to use.")
    (tmp_path / "case_lists").mkdir()
    (tmp_path / "case_lists" / "cases_all.txt").write_text("case_list_ids: " + "\t".join(samples))

    study, text = drafted(tmp_path, *(sorted(tmp_path.iterdir()) if as_files else []))

    taken = {"rna": "data_mrna_seq_rsem.txt", "cnv": "data_log2_cna.txt", "protein": "data_rppa_zscores.txt"}
    assert file_names(study) == taken
    assert len(study.clinical.path) == 2 and list(study.tasks) == ["survival", "subtype"]
    assert "data_cna.txt  # another form of cnv" in text and "timeline" not in text


def test_a_cohort_of_metastases_is_kept(tmp_path):
    write_matrix(tmp_path / "rna.tsv", [f"{patient}-0{1 if n < 8 else 6}" for n, patient in enumerate(PATIENTS)])
    assert drafted(tmp_path)[0].samples == "tumour"


def test_a_file_is_known_by_its_content_before_its_name(tmp_path):
    write_matrix(tmp_path / "clinical_proteomics.tsv")
    write_matrix(tmp_path / "full_length_rna.tsv")
    write_table(tmp_path / "table1.tsv", sample=PATIENTS, age=TIMES, subtype=halves(1, 2))
    write_table(tmp_path / "annotation.tsv", probe=[f"G{n}" for n in range(N)], pathway=halves("WNT", "MYC"))
    (tmp_path / "notes.txt").write_text("Sent in May.")
    study, text = drafted(tmp_path)
    assert file_names(study) == {"protein": "clinical_proteomics.tsv", "rna": "full_length_rna.tsv"}
    assert list(study.tasks) == ["subtype"] and text.count("# Left out:") == 2


def test_a_tiny_cohort_gets_folds_that_leave_enough_to_train_on(tmp_path):
    write_matrix(tmp_path / "rna.tsv", PATIENTS[:12])
    assert drafted(tmp_path)[0].validation.folds == 6


def test_the_gdc_follow_up_is_found_beside_its_clinical_table(tmp_path):
    case = {"cases.submitter_id": PATIENTS}
    columns = {
        "demographic.vital_status": halves("Dead", "Alive"),
        "demographic.days_to_death": halves("100", "'--"),
        "demographic.age_at_index": TIMES // 4,
        "diagnoses.age_at_diagnosis": TIMES * 91,
        "diagnoses.days_to_last_follow_up": ["'--"] * N,
    }
    clinical = write_table(tmp_path / "gdc" / "clinical.tsv", **case, **columns)
    write_table(tmp_path / "gdc" / "follow_up.tsv", **case, **{"follow_ups.days_to_follow_up": TIMES})
    task = drafted(tmp_path, write_matrix(tmp_path / "rna.tsv"), clinical)[0].tasks["survival"]
    assert task.time == ["demographic.days_to_death", "diagnoses.days_to_last_follow_up"]
    assert task.covariates == ["demographic.age_at_index"]


def test_survival_is_drafted_from_dates(tmp_path):
    ends = (pd.Timestamp("2015-03-01") + pd.to_timedelta(TIMES, "D")).strftime("%Y-%m-%d")
    dates = {"date_of_diagnosis": ["2015-03-01"] * N, "last_contact_date": ends}
    task = drafted_for(tmp_path, **dates, vital_status=halves("Dead", "Alive"))[0].tasks["survival"]
    assert (task.start, task.time) == ("date_of_diagnosis", ["last_contact_date"])


@pytest.mark.parametrize("packing", [None, "gztar", "zip"])
def test_a_folder_of_samples_within_a_study_is_one_omics(tmp_path, packing):
    study = tmp_path / "download"
    study.mkdir()
    write_table(study / "clinical.tsv", sample=PATIENTS, subtype=halves("A", "B"))
    write_matrix(study / "protein.tsv")
    (study / "files").mkdir()
    for number, patient in enumerate(PATIENTS[:20]):
        (study / "files" / f"{patient}.htseq.counts").write_text(f"ENSG1\t{number}\nENSG2\t{number % 7}\n")
    given = shutil.make_archive(study, packing, tmp_path, "download") if packing else study
    assert file_names(drafted(tmp_path, given)[0]) == {"rna": "files", "protein": "protein.tsv"}
