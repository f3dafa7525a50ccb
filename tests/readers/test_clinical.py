"""The portals' clinical tables come out with a row for each patient or sample."""

import gzip
import shutil

import numpy as np
import pytest

import omistrata
from omistrata import InputError
from omistrata.cli.draft import draft_study
from omistrata.cohort.join import join
from omistrata.readers.clinical import read_clinical
from omistrata.readers.clinical.geo import key_value_pairs
from omistrata.readers.options import TableOptions
from omistrata.storage.matrix import InMemoryMatrix
from tests.conftest import SHARED, needs_shared

REPORTED = SHARED / "formats" / "reported"
GDC_HEADER = (
    "cases.case_id cases.submitter_id demographic.vital_status diagnoses.diagnosis_is_primary_disease "
    "diagnoses.days_to_last_follow_up diagnoses.tumor_grade treatments.treatment_type"
)
GDC_ROWS = """
u1 P1 Alive false '-- G1 Surgery
u1 P1 Alive true 90.0 '-- Radiation
u1 P1 Alive true 100.0 G3 Drug
u2 P2 Dead true '-- '-- '--
u2 P2 Dead false '-- G4 Drug
u3 P3 Alive '-- 7 G2 '--
u4 P4 Alive false 30 G1 Drug
"""
SERIES = """!Series_title\t"A summary
on two lines, 5 \xb5g"
!Sample_title\t"one"\t"two"\t"three"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_type\t"RNA"\t"RNA"\t"RNA"
!Sample_characteristics_ch1\t"tissue: reference"\t"tissue: reference"\t"tissue: reference"
!Sample_characteristics_ch2\t"tissue: ovary"\t"tissue: ovary"\t"tissue: omentum"
!Sample_characteristics_ch2\t"stage: II"\t"Grade: 3"\t"stage: NA"
!Sample_characteristics_ch2\t"grade: 2; age: 61"\t""\t"serous"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
!series_matrix_table_end
"""


def write(path, text):
    path.write_text(text.replace(" ", "\t"))
    return str(path)


def read(*paths):
    return read_clinical(list(map(str, paths)), TableOptions())


def values(table, name):
    return table.text(name).to_list()


def joined(table, samples, columns):
    rna = InMemoryMatrix(samples, ["TP53"], np.ones((1, len(samples)), np.float32))
    return join({"rna": rna}, table, "primary", used_columns=columns)


@pytest.mark.parametrize("seed", range(3))
def test_a_gdc_table_has_each_patient_once_with_the_primary_diagnosis(tmp_path, seed):
    rows = np.random.default_rng(seed).permutation(GDC_ROWS.strip().split("\n"))
    header = [GDC_HEADER, GDC_HEADER.upper(), GDC_HEADER.title()][seed]
    table = read(write(tmp_path / "clinical.tsv", "\n".join([header, *rows])))
    cohort = joined(table, ["P1", "P2", "P3", "P4"], ["tumor_grade"])
    assert table.frame.height == 4 and "7 rows of a GDC table are 4 patients" in cohort.notes[1]
    assert values(cohort.clinical, "tumor_grade") == ["G3", None, "G2", None]
    assert values(cohort.clinical, "days_to_last_follow_up") == ["100.0", None, "7", "30"]
    assert values(cohort.clinical, "treatments.treatment_type") == ["Drug; Radiation", None, None, None]


@pytest.mark.parametrize("ids", ["case_id case_submitter_id", "case_id submitter_id"])
def test_the_older_gdc_tables(tmp_path, ids):
    text = f"{ids} vital_status treatment_type\nu1 P1 Dead Drug\nu1 P1 Dead Radiation\nu2 P2 -- Drug\n"
    table = read(write(tmp_path / "clinical.tsv", text))
    assert values(table, "demographic.vital_status") == ["Dead", None]
    assert values(table, "treatment_type") == ["Drug; Radiation", "Drug"]


def test_two_primary_diagnoses_are_refused_only_where_they_differ(tmp_path):
    path = write(tmp_path / "clinical.tsv", f"{GDC_HEADER}{GDC_ROWS}u3 P3 Alive '-- 7 G4 '--\n")
    visits = write(tmp_path / "follow_up.tsv", "cases.submitter_id follow_ups.days_to_follow_up\nP3 9\nP1 5\n")
    assert joined(read(path, visits), ["P1", "P3"], ["vital_status"]).samples == ["P1", "P3"]
    with pytest.raises(InputError, match="'P3' is there twice, with different values of 'tumor_grade'"):
        joined(read(path, visits), ["P1", "P3"], ["tumor_grade"])


def test_samples_of_one_case_stay_apart(tmp_path):
    text = "cases.submitter_id samples.submitter_id treatments.treatment_type\nP1 S1 Drug\nP1 S2 Drug\nP1 S2 Rays\n"
    cohort = joined(read(write(tmp_path / "merged.tsv", text)), ["S1", "S2"], [])
    assert (cohort.samples, cohort.patients()) == (["S1", "S2"], ["p1", "p1"])


@pytest.mark.parametrize("given", [["clinical.tsv", "follow_up.tsv"], ["follow_up.tsv", "clinical.tsv"], [""]])
def test_the_last_follow_up_is_the_latest_in_either_table(tmp_path, given):
    write(tmp_path / "clinical.tsv", GDC_HEADER + GDC_ROWS)
    visits = "u1 P1 20\nu2 P2 900\nu2 P2 '--\nu2 P2 1000\nu3 P3 8\n"
    write(tmp_path / "follow_up.tsv", f"cases.case_id cases.submitter_id follow_ups.days_to_follow_up\n{visits}")
    table = read(*(tmp_path / name for name in given))
    assert values(table, "diagnoses.days_to_last_follow_up") == ["100.0", "1000", "8", "30"]


@pytest.mark.parametrize("names", [["patients.tsv"], ["clinical.tsv", "follow_up.tsv", "exposure.tsv"]])
def test_an_archive_is_its_clinical_tables(tmp_path, names):
    (tmp_path / "cart").mkdir()
    for name in names:
        write(tmp_path / "cart" / name, GDC_HEADER + (GDC_ROWS if name == names[0] else "\n"))
    assert read(shutil.make_archive(tmp_path / "cart", "zip", tmp_path / "cart")).frame.height == 4


@pytest.mark.parametrize("name", ["GSE1_series_matrix.txt.gz", "renamed.txt"])
def test_geo_characteristics_go_by_their_keys(tmp_path, name):
    content = SERIES.encode("latin-1")
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    table = read(tmp_path / name)
    assert table.frame.to_dict(as_series=False) == {
        "geo_accession": ["GSM1", "GSM2", "GSM3"],
        "title": ["one", "two", "three"],
        "tissue:ch1": ["reference"] * 3,
        "tissue:ch2": ["ovary", "ovary", "omentum"],
        "stage": ["II", None, None],
        "Grade": ["2", "3", None],
        "age": ["61", None, None],
        "characteristics_ch2.2": [None, None, "serous"],
    }
    assert joined(table, ["one", "two"], []).samples == ["one", "two"]


def test_a_series_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "series.txt").write_text(SERIES[: SERIES.index('\t"stage: NA"')], "utf-8")
    with pytest.raises(InputError, match="a cell for each of the 3 samples"):
        read(tmp_path / "series.txt")


@pytest.mark.parametrize(
    ("cell", "pairs"),
    [
        ("age:45;sex:M;grade:2", {"age": "45", "sex": "M", "grade": "2"}),
        ("Age=45, ER=positive", {"Age": "45", "ER": "positive"}),
        ("dfs (disease free; months): 4.5", {"dfs (disease free; months)": "4.5"}),
        ("status 0=alive 1=dead: 1", {"status 0=alive 1=dead": "1"}),
        ("drug: cisplatin, diluted 1:20", {"drug": "cisplatin, diluted 1:20"}),
        ("karyotype: 46,XX,t(9:22)", {"karyotype": "46,XX,t(9:22)"}),
        ("er: ; pr: +", {"er": "", "pr": "+"}),
        ("breast tumour (ER: +)", {}),
    ],
)
def test_several_keys_in_one_cell(cell, pairs):
    assert dict(key_value_pairs(cell)) == pairs


@needs_shared
@pytest.mark.parametrize(
    ("case", "task", "expected"),
    [
        ("gdc_clinical_2025", "survival", {"patients": 30, "events": 3}),
        ("geo_series_as_clinical", "subtype", {"patients": 30, "classes": {"A": 15, "B": 15}}),
        ("init_mixes_endpoints", "survival", {"patients": 30, "events": 12}),
        ("survival_dates_yyyymmdd", "survival", {"patients": 30, "events": 20}),
        ("gdc_beta_folder", "subtype", {"patients": 30}),
        ("gdc_followup_column_empty", "clusters", {"patients": 90}),
    ],
)
def test_drafts_of_reported_tables(tmp_path, case, task, expected):
    text = draft_study([REPORTED / case], tmp_path / "study.yaml")
    assert expected.items() <= omistrata.check(tmp_path / "study.yaml")["tasks"][task].items()
    assert "consent" not in text


@needs_shared
def test_values_of_reported_tables():
    gdc = read(REPORTED / "gdc_clinical_2025" / "clinical.tsv")
    death, contact = (gdc.numbers(name, []) for name in ("days_to_death", "days_to_last_follow_up"))
    assert np.where(np.isnan(death), contact, death).sum() == 20973
    assert omistrata.check(REPORTED / "gdc_clinical_2025" / "study.yaml")["tasks"]["t"]["events"] == 3
    grades = values(read(REPORTED / "geo_series_as_clinical" / "GSE0_series_matrix.txt"), "grade")
    assert (grades.count("3"), grades.count("2")) == (6, 24)
    for case, fault in (("gdc_followup_column_empty", "60 of the 60 censored"), ("init_mixes_endpoints", "belongs to")):
        with pytest.raises(InputError, match=fault):
            omistrata.check(REPORTED / case / "study.yaml")
