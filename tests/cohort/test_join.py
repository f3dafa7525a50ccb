"""Each sample meets its own clinical row and its own values."""

import numpy as np
import polars as pl
import pytest

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.join import join
from omistrata.errors import InputError
from omistrata.storage.matrix import InMemoryMatrix


def omics(samples, values=None):
    return InMemoryMatrix(samples, ["TP53"], np.array([values or [1] * len(samples)], np.float32))


def clinical(**columns):
    return ClinicalTable("clinical.tsv", pl.DataFrame(columns))


def test_values_follow_their_ids_whatever_the_order_and_spelling():
    rng = np.random.default_rng(0)
    in_table, in_rna, in_cnv = (rng.permutation(30)[:20].tolist() for _ in range(3))
    table = clinical(sample=[f"P-{n}" for n in in_table], number=list(map(str, in_table)))
    matrices = {"rna": omics([f"p.{n}" for n in in_rna], in_rna), "cnv": omics([f"P_{n}" for n in in_cnv], in_cnv)}

    cohort = join(matrices, table, "primary")

    numbers = cohort.clinical.numbers("number", cohort.samples)
    assert set(numbers) == set(in_table) & {*in_rna, *in_cnv}
    for name, modality in cohort.modalities.items():
        values = matrices[name].values[0]
        np.testing.assert_array_equal(modality.present, np.isin(numbers, values))
        np.testing.assert_array_equal(values[modality.columns[modality.present]], numbers[modality.present])


@pytest.mark.parametrize(("tissue", "columns"), [("primary", [2]), ("tumour", [2, 3]), ("all", [2, 0, 3])])
def test_tissues_are_chosen_and_an_empty_sample_gives_way(tissue, columns):
    samples = ["TCGA-AA-0001-11A", "TCGA-AA-0001-01A", "TCGA-AA-0001-01B", "TCGA-AA-0002-06A"]
    cohort = join({"rna": omics(samples, [1, np.nan, 1, 1])}, None, tissue)
    assert cohort.modalities["rna"].columns.tolist() == columns


def test_rows_of_one_patient_must_agree_unless_their_tissues_differ():
    rna = {"rna": omics(["TCGA-AA-0001-01A"])}
    tissues = clinical(sample=["TCGA-AA-0001-06A", "TCGA-AA-0001-01A"], grade=["3", "2"])
    vials = clinical(sample=["TCGA-AA-0001-01B", "TCGA-AA-0001-01A"], grade=["3", "2"])

    cohort = join(rna, tissues, "tumour", used_columns=["grade"])

    assert cohort.clinical.text("grade").to_list() == ["2"]
    assert "left out 1 rows: a further row of the same patient" in cohort.notes
    with pytest.raises(InputError, match=r"different values of 'grade' \('2' and '3'\)"):
        join(rna, vials, "tumour", used_columns=["grade"])


def test_normal_tissue_is_left_out_and_normal_like_tumours_stay():
    table = clinical(sample=["a", "b", "c"], sample_type=["Solid Tissue Normal", "Normal-like", "abnormal"])
    assert join({"rna": omics(["a", "b", "c"])}, table, "primary").samples == ["b", "c"]


def test_blanks_are_no_conflict_and_neither_is_a_patient_without_omics():
    table = clinical(sample=["a", "a", "b", "b"], grade=[None, "2", "1", "3"], age=["50", "50.0", None, None])
    cohort = join({"rna": omics(["a"])}, table, "primary", used_columns=["grade", "age"])
    assert cohort.clinical.frame.rows() == [("a", "2", "50")]


def test_a_row_of_normal_tissue_does_not_hide_the_tumour():
    table = clinical(patient=["a", "a"], sample_type=["Blood Derived Normal", "Primary Tumor"], grade=["0", "2"])
    cohort = join({"rna": omics(["a"])}, table, "primary", used_columns=["grade"])
    assert cohort.clinical.text("grade").to_list() == ["2"]
