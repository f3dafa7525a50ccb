"""Files modelled on what users of other tools reported, each against the result that comes with it."""

import numpy as np
import pytest

import omistrata
from omistrata import InputError, read_omics
from tests.conftest import SHARED, needs_shared

REPORTED = SHARED / "formats/reported"
pytestmark = needs_shared

# The file or folder, its samples and features, and the sum of its values.
OMICS = [
    ("cbioportal_fusions/data_fusions.txt", (30, 4), 60),
    ("cbioportal_fusions/data_fusions_filled.txt", (30, 4), 60),
    ("cptac_pdc_tmt/Proteome.tmt11.tsv", (30, 50), 283.472),
    ("depmap_25q3/expression.csv", (30, 100), 15400.161),
    ("diann_pg_matrix_18/report.pg_matrix.tsv", (40, 60), 120458874.973),
    ("featurecounts_bam_names/counts.txt", (30, 220), 1501805),
    ("gdc_beta_folder/gdc", (30, 60), 922.189),
    ("geo_detection_pval/beta.txt", (30, 60), 922.189),
    ("htseq_merged_summary_rows/counts.tsv", (30, 220), 2018787),
    ("maf_annovar_snpeff_terms/calls.maf", (30, 8), 80),
    ("maxquant_lfq_zeros/lfq.tsv", (11, 40), 2120752160),
    ("maxquant_proteingroups/proteinGroups.txt", (11, 40), 2120752160),
    ("olink_npx_long/npx.csv", (30, 20), 1794.7),
    ("r_csv_entrez_length/counts.csv", (30, 220), 1501805),
    ("seg_copy_number/data_cna_hg19.seg", (30, 10), None),
    ("xena_mutation_list/mc3.txt", (30, 10), 65),
]


@pytest.mark.parametrize(("file", "shape", "total"), OMICS)
def test_values_and_patients(file, shape, total):
    values = read_omics(REPORTED / file).to_numpy()
    assert values.shape == shape
    assert total is None or np.nansum(values, dtype=float) == pytest.approx(total, rel=1e-5)
    if shape[0] >= 30:  # the others are too few to learn from
        assert omistrata.check((REPORTED / file).with_name("study.yaml"))["patients"] == shape[0]


def test_zeros_ids_and_a_vector():
    assert np.isnan(read_omics(REPORTED / "maxquant_lfq_zeros/lfq.tsv").values).sum() == 370
    assert read_omics(REPORTED / "r_csv_entrez_length/counts.csv").features[:3] == ["1000", "1013", "1026"]
    with pytest.raises(InputError, match=r"Export .* from R"):
        omistrata.check(REPORTED / "r_rds/study.yaml")


def test_depmaps_genes_match_symbols(tmp_path):
    results = omistrata.run(REPORTED / "depmap_enrichment/study.yaml", tmp_path, engine="local")
    enrichment = results.table("t", "enrichment").sort_values("p")
    assert enrichment["gene_set"].iloc[0] == "PLANTED"


@pytest.mark.parametrize(
    ("case", "omics", "calls"),
    [
        ("predict_epicv2", "meth", {"new_epicv2.tsv": "AB" * 5}),
        ("predict_gdc_beta_file", "meth", {"one.methylation_array.sesame.level3betas.txt": "B"}),
        ("predict_single_quant", "rna", {"quant.genes.sf": "B", "NEW1.genes.results": "B"}),
    ],
)
def test_new_patients(tmp_path, case, omics, calls):
    omistrata.run(REPORTED / case / "study.yaml", tmp_path, engine="local")
    for file, expected in calls.items():
        assert "".join(omistrata.predict(tmp_path, "t", {omics: REPORTED / case / file})["predicted"]) == expected
