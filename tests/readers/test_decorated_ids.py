"""Ids match through what programs write around them, and through nothing else."""

import pytest

from omistrata.cohort import ids
from omistrata.cohort.feature_ids import feature_keys


@pytest.mark.parametrize(
    ("sample", "patient"),
    [
        ("bam/PT01.sorted.dedup.bam", "pt01"),
        ("/data/PT01_Aligned.sortedByCoord.out.bam", "pt01"),
        ("star/PT01/Aligned.out.bam", "pt01"),
        (r"D:\runs\PT01.d", "pt01"),
        ("PT01.mzML", "pt01"),
        ("GSM12_lung.CEL.gz", "gsm12"),
        ("out/TCGA-A1-A0SB-01A.bam", "tcga-a1-a0sb"),
        ("TARGET-15-SJMPAL011911-03A.1-01D", "target-15-sjmpal011911"),
        ("TARGET-20-PAYHMK-Sorted-leukemic-09A-01R", "target-20-payhmk"),
        ("12/345", "12/345"),
        ("P1.d", "p1-d"),
        ("P1_final", "p1-final"),
    ],
)
def test_samples(sample, patient):
    assert ids.patient(sample) == patient


@pytest.mark.parametrize(
    ("feature", "key"),
    [
        *[(gene, "TP53") for gene in ("TP53 (7157)", "TP53..7157.", "TP53|7157", "TP53 (ENSG00000141510)")],
        *[(gene, "100130426") for gene in ("?|100130426", "NA (100130426)")],
        ("cg00000029_TC21", "CG00000029"),
        ("ch.1.1002F_BC11", "CH.1.1002F"),
        *[(name, name) for name in ("PC (34:1)", "AKT_PS473", "CGA_TC", "ENSG00000182378.14_PAR_Y")],
    ],
)
def test_features(feature, key):
    assert feature_keys([feature]).to_list() == [key]
