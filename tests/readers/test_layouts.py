"""Which rows and columns of a file are measurements, and what lists of events and segments read as."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

import omistrata
from omistrata import InputError, read_omics
from omistrata.readers.omics_file import READER_VERSION

NAN = np.nan
SEG = "ID,chrom,loc.start,loc.end,num.mark,seg.mean"
MAF = "Hugo_Symbol,Tumor_Sample_Barcode,Variant_Classification"

# For each file: its lines, its features, and the values of the samples a and b.
FILES = {
    "htseq": ("gene,a,b G1,1,0 __no_feature,90,80 X__ambiguous,5,6", ["G1"], [[1], [0]]),
    "star": ("gene,a,b N_unmapped,90,80 G1,1,2 Total,91,82", ["G1"], [[1], [2]]),
    "total_in_capitals": ("gene,a,b G1,1,2 G2,3,4 TOTAL,4,6", ["G1", "G2"], [[1, 3], [2, 4]]),
    "total_column": ("gene,a,b,Total G1,1,2,3 G2,3,4,7", ["G1", "G2"], [[1, 3], [2, 4]]),
    "summary_with_patients_in_rows": ("sample,G1,N_noFeature a,1,9 b,2,9 Mean,1.5,9", ["G1"], [[1], [2]]),
    "genes_named_like_summaries": (
        "gene,a,b MEAN,9,0 Max,1,2 MAX,3,4",
        ["MEAN", "Max", "MAX"],
        [[9, 1, 3], [0, 2, 4]],
    ),
    "entrez_and_length": (",Length,a,b 1,900,1,2 2,900,3,4", ["1", "2"], [[1, 3], [2, 4]]),
    "entrez_and_chromosome": (",Chr,a,b 7157,chr17,1,2 672,chr13,3,4", ["7157", "672"], [[1, 3], [2, 4]]),
    "entrez_for_no_symbol": (",SYMBOL,a,b 7157,TP53,1,2 999,NA,3,4", ["TP53", "999"], [[1, 3], [2, 4]]),
    "row_numbers": (",Chr,gene,a,b 1,chr1,G1,1,2 2,chr1,G2,3,4", ["G1", "G2"], [[1, 3], [2, 4]]),
    "ids_last": ("Chr,a,b,gene chr1,1,2,G1 chr1,3,4,G2", ["G1", "G2"], [[1, 3], [2, 4]]),
    "ids_first_and_symbols_last": ("id,a,b,symbol 7,1,2,G1 9,3,4,G2", ["7", "9"], [[1, 3], [2, 4]]),
    "blank_annotation": ("sample,remark,site,G1 a,,lung,1 b,,lung,2", ["G1"], [[1], [2]]),
    "places": ("chr,start,end,a,b chr1,1,9,1,2 chr1,10,19,3,4", ["chr1:1-9", "chr1:10-19"], [[1, 3], [2, 4]]),
    "tmt": (
        "Gene,a~Log~Ratio,a~Unshared~Log~Ratio,b~Log~Ratio,b~Unshared~Log~Ratio,NCBIGeneID "
        "Median,1,1,1,1, G1,0,5,2,6,7",
        ["G1"],
        [[0], [2]],
    ),
    "detection": ("ID_REF,a,Detection~Pval,b,Detection.Pval.1 p1,0,0.01,2,0.02", ["p1"], [[0], [2]]),
    "illumina": ("ID,a.AVG_Beta,a.Detection~Pval,b.AVG_Beta,b.Detection~Pval p1,1,0,0,0", ["p1"], [[1], [0]]),
    "counts_and_tpm": ("gene,a_TPM,b_TPM,a_count,b_count G1,1.5,0,7,0", ["G1"], [[7], [0]]),
    "maxquant": (
        "Protein~IDs,Score,Intensity,Intensity~a,Intensity~b,LFQ.intensity.a,LFQ.intensity.b,Reverse,id "
        "P1,3,9,4,5,0,700,,0 REV__P2,3,9,4,5,600,700,+,1",
        ["P1"],
        [[NAN], [700]],
    ),
    "intensities": ("Protein.Group,a,b P1,0,7000 P2,500,600", ["P1", "P2"], [[NAN, 500], [7000, 600]]),
    "spectral_counts": ("Protein.Group,a,b P1,0,7 P2,500,600", ["P1", "P2"], [[0, 500], [7, 600]]),
    "depmap": (
        ",SequencingID,ModelID,IsDefaultEntryForModel,TP53~(7157) 0,s1,a,No,9 1,s2,a,Yes,1 2,s3,b,Yes,2",
        ["TP53 (7157)"],
        [[1], [2]],
    ),
    "probes_in_columns": (
        ",age,cg00000029,cg00000108 a,61,1,0 b,70,0,1",
        ["cg00000029", "cg00000108"],
        [[1, 0], [0, 1]],
    ),
    "symbols_in_columns": (",TP53,EGFR,MYC a,1,2,3 b,4,5,6", ["TP53", "EGFR", "MYC"], [[1, 2, 3], [4, 5, 6]]),
    "age_as_a_feature": ("sample,age,bmi a,61,20 b,70,30", ["age", "bmi"], [[61, 20], [70, 30]]),
    "units": ("gene,a,b ,ng/ml,ng/ml G1,1,2 G2,3,4", ["G1", "G2"], [[1, 3], [2, 4]]),
    "units_after_a_blank_line": ("sample,G1,G2  unit,%,mg a,1, b,2,4", ["G1", "G2"], [[1, NAN], [2, 4]]),
    "labels": ("gene,a,b Label,0,1 Site,lung,skin G1,1,2 G2,3,4", ["G1", "G2"], [[1, 3], [2, 4]]),
    "remarks_last": ("sample,G1,remarks a,1,checked b,2,redo", ["G1"], [[1], [2]]),
    "unknown_companions": ("gene,a,a_foo,b,b_foo G1,1,9,2,9", ["G1"], [[1], [2]]),
    "entrez_by_another_name": (
        "SYMBOL,ENTREZID,a,b #N/A,999,1,2 ,998,3,4 NA,NA,5,6",
        ["999", "998"],
        [[1, 3], [2, 4]],
    ),
    "gene_families_in_columns": (",ZNF3,SLC2A1,IL6 a,1,2,3 b,4,5,6", ["ZNF3", "SLC2A1", "IL6"], [[1, 2, 3], [4, 5, 6]]),
    "olink": (
        "SampleID,SampleType,OlinkID,Assay,AssayType,LOD,NPX,SampleQC a,SAMPLE,OID1,IL6,assay,0.5,0,PASS "
        "a,SAMPLE,OID2,IL6,assay,0.5,-1,WARN a,SAMPLE,OID9,Extension~control~1,ext_ctrl,0.5,7,PASS "
        "b,SAMPLE,OID1,IL6,assay,0.5,2,PASS b,SAMPLE,OID2,IL6,assay,0.5,9,FAIL "
        "PC,PLATE_CONTROL,OID1,IL6,assay,0.5,3,PASS PC,PLATE_CONTROL,OID1,IL6,assay,0.5,4,PASS",
        ["OID1", "OID2"],
        [[0, -1], [2, NAN]],
    ),
    "dia_nn_report": (
        "Run,Protein.Group,PG.MaxLFQ,Precursor.Id,Q.Value a,P1,700,AK2,0.01 a,P1,700,CR2,0.02 b,P1,0,AK2,0.01",
        ["P1"],
        [[700], [NAN]],
    ),
    "mutations_without_a_symbol": (
        f"Entrez_Gene_Id,{MAF} 999,Unknown,a,Missense_Mutation 0,Unknown,b,Missense_Mutation",
        ["999"],
        [[1], [0]],
    ),
    "mutations_by_tumour": ("Tumor_ID,gene,effect a,G1,stop_gained b,G1,Silent", ["G1"], [[1], [0]]),
    "terms": (
        f"{MAF} G1,a,nonframeshift~deletion G2,a,splice_region_variant&disruptive_inframe_deletion {MAF} "
        "G3,b,splice_donor_5th_base_variant G3,b,stop_retained_variant G3,b,synonymous~SNV",
        ["G1", "G2"],
        [[1, 1], [0, 0]],
    ),
    "status": (
        f"{MAF},Mutation_Status G1,a,Missense_Mutation,Somatic G1,b,Missense_Mutation,Wildtype "
        "G2,a,Missense_Mutation,GERMLINE G3,a,Missense_Mutation,LOH G4,b,Missense_Mutation,None",
        ["G1"],
        [[1], [0]],
    ),
    "xena": ("sample,gene,effect,DNA_VAF a,G1,Missense_Mutation,0.3 b,G2,Silent,0.2", ["G1"], [[1], [0]]),
    "effects_by_any_name": ("sample,gene,kind,VAF a,G1,stop_gained,0.3 b,G2,intron_variant,0.2", ["G1"], [[1], [0]]),
    "annovar": (
        "Sample,Alt,Func.refGene,Gene.refGene,ExonicFunc.refGene a,T,splicing,G1,. b,T,exonic,G2,synonymous~SNV",
        ["G1"],
        [[1], [0]],
    ),
    "fusions": (
        "Hugo_Symbol,Entrez_Gene_Id,Tumor_Sample_Barcode,Fusion,Frame "
        "ALK,238,a,EML4-ALK,in~frame RET,5979,b,RET,unknown",
        ["ALK", "RET"],
        [[1, 0], [0, 1]],
    ),
    "structural_variants": (
        "Sample_Id,Site1_Hugo_Symbol,Site2_Hugo_Symbol,Tumor_Read_Count a,EML4,ALK,30 b,ALK,,20",
        ["ALK", "EML4"],
        [[1, 1], [1, 0]],
    ),
    "long_with_annotation": ("sample,gene,Entrez_Gene_Id,effect a,G1,7,0.5 b,G1,7,0", ["G1"], [[0.5], [0]]),
    "shared_segments": (
        f"{SEG} a,1,1,50,9,0.5 a,23,1,90,9,0 b,1,1,50,9,1 b,23,1,90,9,2",
        ["chr1:1-50", "chrX:1-90"],
        [[0.5, 0], [1, 2]],
    ),
    "own_segments": (
        f"{SEG} a,chr2,1,250000,9,4 a,chr2,250001,2000000,9,0 b,chr2,1,900000,9,-1",
        ["chr2:1-1000000", "chr2:1000001-2000000"],
        [[1, 0], [-1, NAN]],
    ),
}
PINNED = ("htseq", "entrez_and_length", "tmt", "maxquant", "depmap", "terms", "xena", "fusions", "own_segments")
# What the pinned files read as under each version of the readers. Add an entry; never change one.
DIGESTS = {2: "17daf48e5609b38c", 3: "17daf48e5609b38c", 4: "17daf48e5609b38c"}


def written(folder, lines, name="x.csv"):
    """A file from lines that are separated by spaces. A tilde stands for a space."""
    (folder / name).write_text(lines.replace(" ", "\n").replace("~", " ") + "\n")
    return folder / name


@pytest.mark.parametrize("name", FILES)
def test_a_layout_gives_its_measurements_alone(tmp_path, name):
    lines, features, values = FILES[name]
    found = read_omics(written(tmp_path, lines))
    assert (found.samples, found.features) == (["a", "b"], features)
    np.testing.assert_array_equal(found.to_numpy(), values)


def test_a_change_in_what_files_read_as_raises_the_reader_version(tmp_path):
    found = [read_omics(written(tmp_path, lines)) for lines, _, _ in map(FILES.get, PINNED)]
    content = json.dumps([(one.samples, one.features, one.to_numpy().tolist(), one.sparse) for one in found])
    digest = hashlib.sha256(content.encode()).hexdigest()[:16]
    assert DIGESTS.get(READER_VERSION) == digest, "Raise READER_VERSION, so that old shards are not used again."


def test_value_chooses_among_measurements(tmp_path):
    path = written(tmp_path, FILES["tmt"][0])
    assert read_omics(path, value="Unshared Log Ratio").to_numpy().tolist() == [[5], [6]]
    with pytest.raises(InputError, match="no measurement 'Area'"):
        read_omics(path, value="Area")


@pytest.mark.parametrize(
    "samples",
    [
        ["Alpha_1", "Beta_1", "Alpha_2", "Beta_2"],
        ["a_TPM", "b_TPM"],
        ["a", "b_call", "c", "d_call"],
        ["P1_T", "P1_N", "P2_T", "P2_N"],
        ["P1_pre", "P1_post", "P2_pre", "P2_post"],
        ["WT_rep1", "WT_rep2", "KO_rep1", "KO_rep2"],
    ],
)
def test_samples_named_like_measurements_are_kept(tmp_path, samples):
    assert read_omics(written(tmp_path, f"gene,{','.join(samples)} G1{',0' * len(samples)}")).samples == samples


def test_unknown_marks_are_settled_by_a_key_or_by_known_ids(tmp_path):
    path = written(tmp_path, "gene,a_foo,a_bar,b_foo,b_bar G1,1,2,3,4")
    chosen = read_omics(path, value="bar")
    assert (chosen.samples, chosen.to_numpy().tolist()) == (["a", "b"], [[2], [4]])
    assert len(read_omics(path, patients_in="columns").samples) == len(read_omics(path, samples=["a_foo"]).samples) == 4


@pytest.mark.parametrize(
    ("columns", "samples"),
    [
        ("X.data.P1.bam,X.data.P2.bam", ["P1.bam", "P2.bam"]),
        ("P1_S7_L001,P2_S8_L001", ["P1", "P2"]),
        ("P1_normal,P2_normal", ["P1_normal", "P2_normal"]),
        ("run_1,run_2", ["run_1", "run_2"]),
    ],
)
def test_words_that_all_samples_share_give_way_to_known_ids(tmp_path, columns, samples):
    assert read_omics(written(tmp_path, f"gene,{columns} G1,1,2"), samples=["P1", "P2", "1", "2"]).samples == samples


def test_a_matrix_of_variants_is_no_list(tmp_path):
    found = read_omics(written(tmp_path, "probe,gene,alt,effect,P1,P2 rs1,G1,T,stop_gained,0,2"))
    assert (found.samples, found.to_numpy().tolist()) == (["P1", "P2"], [[0], [2]])


@pytest.mark.parametrize("has_gene_lists", [True, False])
def test_a_gene_outside_a_samples_panel_is_missing(tmp_path, has_gene_lists):
    calls = "G1,a,Missense_Mutation G2,b,Missense_Mutation G1,b,Silent G3,w,Missense_Mutation"
    (tmp_path / "data_gene_panel_matrix.txt").write_text("SAMPLE_ID\tmutations\na\tsmall\nb\tlarge\nw\tWXS\n")
    for name, genes in {"small": "G1", "large": "G1\tG2\tG3"}.items() if has_gene_lists else ():
        (tmp_path / f"data_gene_panel_{name}.txt").write_text(f"stable_id: {name}\ngene_list:\t{genes}\n")
    found = read_omics(written(tmp_path, f"{MAF} {calls}"))
    np.testing.assert_array_equal(found.to_numpy(), [[1, NAN, NAN], [0, 1, 0 if has_gene_lists else NAN], [0, 0, 1]])


def test_a_first_sample_is_not_taken_for_the_ids(tmp_path):
    found = read_omics(written(tmp_path, "P1,P2,gene 5,6,G1 7,8,G2"))
    assert (found.samples, found.features) == (["P1", "P2"], ["G1", "G2"])


def test_known_ids_keep_their_prefix(tmp_path):
    names = ["LFQ intensity a", "LFQ intensity b"]
    assert read_omics(written(tmp_path, "id,LFQ~intensity~a,LFQ~intensity~b P1,1,2"), samples=names).samples == names


def test_true_and_false_in_parquet_are_features(tmp_path):
    pd.DataFrame({"sample": ["a", "b"], "G1": [True, False], "G2": [1, 2]}).to_parquet(tmp_path / "x.parquet")
    assert read_omics(tmp_path / "x.parquet").to_numpy().tolist() == [[1, 1], [0, 2]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (f"{MAF} G1,a,Missense_Mutation G2,b,class~4", "'class 4'"),
        (f"{SEG} a,1,50,1,9,0.5 a,2,1,50,9,0.5", "from 50 to 1"),
        ("sample,chrom,start,end,cn,depth a,1,1,9,2,30 a,2,1,9,3,40", "lists segments"),
        ("ID,a~Signal_A,a~Signal_B,b~Signal_A,b~Signal_B p1,1,2,3,4", "Set `value`"),
        ("gene,a_foo,a_bar,b_foo,b_bar G1,1,2,3,4", "marked 'foo', 'bar'"),
        ("gene,Peak~Area~a,Peak~Area~b,RT~a,RT~b G1,1,2,3,4", "marked 'Peak Area', 'RT'"),
        ("P1,P2,P3 5,6,7 8,9,1", "no column of ids"),
        ("Ann,Bob,Eve 50,61,72 8,9,1", "no column of ids"),
        ("TP53,EGFR,MYC 0.5,6.1,7.2 8.5,9.1,1.2", "no column of ids"),
        ("ENSG00000000003,5,6,7 ENSG00000000005,8,9,1", "needs a header line"),
        ("Hugo_Symbol,Start,Variant_Classification G1,100,Missense_Mutation", "lists mutations, but no samples"),
        ("gene,chr,pos,ref,alt,VAF G1,1,100,A,T,0.3", "lists mutations, but no samples"),
        (f"{MAF},Mutation_Status G1,a,Missense_Mutation,Germline", "no somatic mutation"),
        (",oak,elm ash,1,2 fir,3,4", "Set `patients_in`"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read_omics(written(tmp_path, lines))


def test_one_patients_segments_are_read_into_the_models_regions(tmp_path):
    random = np.random.default_rng(0)
    rows = [
        f"P{n},{c},1,5000000,9,{n % 2 * (c < 4) + random.normal(0, 0.1):.4f}" for n in range(30) for c in range(1, 9)
    ]
    study = {
        "omics": {"cnv": written(tmp_path, " ".join([SEG, *rows]), "all.seg")},
        "clinical": written(tmp_path, "sample,kind " + " ".join(f"P{n},{'AB'[n % 2]}" for n in range(30))),
        "tasks": {"t": {"type": "classification", "target": "kind"}},
        "validation": {"folds": 2},
        "explain": False,
    }
    omistrata.run(study, tmp_path / "run", engine="local")
    new = written(tmp_path, " ".join([SEG, *(f"N,chr{c},700,4200000,9,{int(c < 4)}" for c in range(1, 9))]), "new.seg")
    assert omistrata.predict(tmp_path / "run", "t", {"cnv": new})["predicted"].tolist() == ["B"]
