"""The default of primary tumours never drops most of a cohort unasked."""

import numpy as np
import polars as pl
import pytest

from omistrata import InputError, Study
from omistrata.cohort.clinical import ClinicalTable
from omistrata.pipelines.cohorts.study_data import StudyData
from omistrata.pipelines.experiment import eligible_patients
from omistrata.storage.matrix import InMemoryMatrix


def barcodes(n_patients, code, start=0):
    return [f"TCGA-AA-{number:04d}{code}" for number in range(start, start + n_patients)]


def n_patients(measured, listed=None, **keys):
    study = Study.read({"omics": {"rna": "rna.tsv"}, "tasks": {"clusters": {"type": "clustering"}}} | keys)
    omics = {"rna": InMemoryMatrix(measured, ["TP53"], np.ones((1, len(measured)), np.float32))}
    clinical = listed and ClinicalTable("clinical.tsv", pl.DataFrame({"sample": listed}))
    return len(eligible_patients(study, StudyData.of(study, omics, {"": clinical})).samples)


MELANOMA = barcodes(10, "-01") + barcodes(30, "-06", start=10)


@pytest.mark.parametrize(
    ("samples", "listed"), [(MELANOMA, None), (MELANOMA, barcodes(40, "")), (barcodes(40, ""), MELANOMA)]
)
def test_a_cohort_of_metastases_needs_a_choice(samples, listed):
    with pytest.raises(InputError, match=r"30 of the 40 patients with rna .* `samples: tumour` .* `samples: primary`"):
        n_patients(samples, listed)
    assert n_patients(samples, listed, samples="tumour") == 40
    assert n_patients(samples, listed, samples="primary") == 10


@pytest.mark.parametrize(
    ("samples", "listed"),
    [
        (barcodes(10, "-01") + barcodes(6, "-06", start=10), None),
        (barcodes(10, "-01") + barcodes(10, "-06") + barcodes(10, "-02"), None),
        (barcodes(10, "-01") + barcodes(40, "-11"), None),
        (barcodes(10, "-03"), None),
        (MELANOMA, barcodes(10, "")),
    ],
)
def test_other_cohorts_pass(samples, listed):
    assert n_patients(samples, listed) == 10
