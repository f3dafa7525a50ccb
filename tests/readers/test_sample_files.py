"""Folders and archives with a file for each sample, and one such file for a new patient."""

import gzip
import shutil

import numpy as np
import pytest

import omistrata
from omistrata import InputError, read_omics
from omistrata.cohort import ids

MAF = "#version gdc-1.0.0\nHugo_Symbol Tumor_Sample_Barcode Variant_Classification\n"
# For each program: where it puts the file of a sample, and the file, in which G1 has the sample's value and G2 has 0.
PROGRAMS = {
    "star": ("{}_ReadsPerGene.out.tab", "N_unmapped 9 9 9\nG1 {} 1 2\nG2 0 1 2"),
    "gdc_star": (
        "u{0}/{0}.rna_seq.augmented_star_gene_counts.tsv",
        "# gene-model: v36\ngene_id gene_name unstranded stranded_first\nN_unmapped  9 9\nG1 A {} 1\nG2 B 0 1",
    ),
    "salmon": ("{}/quant.sf", "Name Length EffectiveLength TPM NumReads\nG1 90 80 1.5 {}\nG2 90 80 1.5 0"),
    "kallisto": ("{}/out/abundance.tsv", "target_id length eff_length est_counts tpm\nG1 90 80 {} 1\nG2 90 80 0 1"),
    "rsem": (
        "{}.genes.results",
        "gene_id transcript_id(s) length effective_length expected_count TPM\nG1 T1 90 80 {} 1\nG2 T2 90 80 0 1",
    ),
    "mirna": (
        "{}.mirbase21.mirnas.quantification.txt",
        "miRNA_ID read_count reads_per_million_miRNA_mapped cross-mapped\nG1 {} 1.5 N\nG2 0 1.5 Y",
    ),
    "betas": ("{}.methylation_array.sesame.level3betas.txt", "G1 {}\nG2 0"),
    "copy_number": (
        "{}.gene_level_copy_number.v36.tsv",
        "gene_id gene_name chromosome start end copy_number min_copy_number\nG1 A chr1 1 9 {} 1\nG2 B chr1 10 19 0 1",
    ),
    "feature_counts": ("{}.fc.txt", "Geneid Chr Start End Strand Length x.bam\nG1 1 1 9 + 9 {}\nG2 1 1 9 + 9 0"),
    "any_two_columns": ("{}.tsv.gz", "gene level\nG1 {}\nG2 0"),
    "any_named_measurements": ("{}.txt", "gene TPM count\nG1 1.5 {}\nG2 1.5 0"),
}


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    content = (text.replace(" ", "\t").replace("~", " ") + "\n").encode()
    path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return path


def write_samples(folder, program):
    name, text = PROGRAMS[program]
    for sample, value in (("a", 5), ("b", 7)):
        write(folder, name.format(sample), text.format(value))
    return folder


def table(found):
    return found.samples, found.features, found.to_numpy().tolist()


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_programs_folder(tmp_path, program):
    for stray in ("MANIFEST.txt", "ua/annotations.txt", "ua/logs/x.parcel", "._a.tsv"):
        write(tmp_path, stray, "id note\nx y")
    assert table(read_omics(write_samples(tmp_path, program))) == (["a", "b"], ["G1", "G2"], [[5, 0], [7, 0]])


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_is_a_folder(tmp_path, kind):
    write_samples(tmp_path / "study/rna", "rsem")
    write(tmp_path / "study", "protein.tsv", "gene a b\nG1 1 2")
    archive = shutil.make_archive(tmp_path / "all", kind, tmp_path, "study")
    for rna in (f"{archive}/study/rna", f"{archive}/rna"):
        assert table(read_omics(rna)) == (["a", "b"], ["G1", "G2"], [[5, 0], [7, 0]])
    assert table(read_omics(f"{archive}/protein.tsv")) == (["a", "b"], ["G1"], [[1], [2]])
    with pytest.raises(InputError, match="no such file"):
        read_omics(f"{archive}/absent.tsv")


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_stands_for_its_only_file_and_never_for_its_first(tmp_path, kind):
    write(tmp_path / "study", "cnv.tsv", "gene a b\nG1 1 2")
    assert read_omics(shutil.make_archive(tmp_path / "x", kind, tmp_path / "study")).samples == ["a", "b"]
    write(tmp_path / "study", "rna.tsv", "gene a b\nG1 3 4")
    archive = shutil.make_archive(tmp_path / "x", kind, tmp_path / "study")
    with pytest.raises(InputError, match=r"holds 'cnv.tsv', 'rna.tsv'.* Name one"):
        read_omics(archive)
    with open(archive, "r+b") as file:
        file.truncate(150)
    with pytest.raises(InputError, match="truncated or corrupt"):
        read_omics(archive)


def test_a_download_of_several_omics_needs_a_pattern(tmp_path):
    write_samples(write_samples(tmp_path, "gdc_star"), "mirna")
    with pytest.raises(InputError, match=r"expression and miRNA. Set `pattern`"):
        read_omics(tmp_path)
    found = read_omics(tmp_path, pattern="*mirnas*", value="reads_per_million_miRNA_mapped")
    assert found.to_numpy().tolist() == [[1.5, 1.5]] * 2


def test_a_studys_one_maf_is_not_taken_for_its_folder(tmp_path):
    write(tmp_path, "calls.maf", MAF + "G1 a Missense_Mutation")
    write(tmp_path, "rna.tsv", "gene a b\nG1 1 2")
    with pytest.raises(InputError, match="not a file for each sample"):
        read_omics(tmp_path)


def test_a_first_probe_without_a_value_is_kept(tmp_path):
    write(tmp_path, "a.txt", "cg1 \ncg2 0.5\ncg3 NA")
    write(tmp_path, "b.txt", "cg3 0.25\ncg1 1\ncg2 0")
    np.testing.assert_array_equal(read_omics(tmp_path).to_numpy(), [[np.nan, 0.5, np.nan], [1, 0, 0.25]])


def test_a_faulty_first_line_is_not_taken_for_a_header(tmp_path):
    with pytest.raises(InputError, match=r"line 1.* is text"):
        read_omics(write(tmp_path, "a.txt", "cg00000029 high\ncg00000108 0.5"))


def chosen(found, tissue):
    """Each patient's value of G1."""
    return {key: found.values[0, columns[0]] for key, columns in ids.choose(found.samples, tissue)[0].items()}


def test_the_sample_sheet_gives_cases_and_tissues(tmp_path):
    rows = [
        "C1 C1-06 Normal Not~Applicable",
        "C1 C1-02 Tumor Primary",
        "C1 C1-01 Tumor Primary",
        "C2 C2-01 Tumor Metastatic",
        "TCGA-AA-0001 TCGA-AA-0001-01B Tumor Primary",
        "TCGA-AA-0001 TCGA-AA-0001-01A Tumor Primary",
        "TCGA-AA-0001 TCGA-AA-0001-01A Tumor Primary",
    ]
    for number in range(len(rows)):
        write(tmp_path / "gdc", f"f{number}.htseq.counts", f"G1 {number}\nG2 0")
    lines = [f"f{number}.htseq.counts {row}" for number, row in enumerate(rows)]
    header = "File~Name Case~ID Sample~ID Tissue~Type Tumor~Descriptor"
    write(tmp_path, "gdc_sample_sheet.2026-01-01.tsv", "\n".join([header, *lines]))

    found = read_omics(tmp_path / "gdc")
    assert chosen(found, "primary") == {"c1": 2, "tcga-aa-0001": 5}
    assert chosen(found, "tumour") == {"c1": 2, "c2": 3, "tcga-aa-0001": 5}
    assert chosen(found, "all")["c1-11"] == 0
    assert read_omics(tmp_path / "gdc", samples=["C1-01", "C2-01"]).samples[:4] == ["C1-06", "C1-02", "C1-01", "C2-01"]


def test_a_folder_of_mafs_keeps_the_sample_without_mutations(tmp_path):
    write(tmp_path, "1/x.wxs.aliquot_ensemble_masked.maf.gz", MAF + "G1 aliquot7 Missense_Mutation\nG2 aliquot7 Silent")
    write(tmp_path, "2/y.wxs.aliquot_ensemble_masked.maf.gz", MAF)
    write(tmp_path, "C3.maf", MAF + "G2 TUMOR Nonsense_Mutation")
    write(
        tmp_path,
        "gdc_sample_sheet.tsv",
        "File~Name Case~ID Sample~ID Sample~Type\n"
        "x.wxs.aliquot_ensemble_masked.maf.gz C1,~C1 C1-31,~C1-01 Blood~Derived~Normal,~Primary~Tumor\n"
        "y.wxs.aliquot_ensemble_masked.maf.gz C2,~C2 C2-01,~C2-31 Primary~Tumor,~Blood~Derived~Normal",
    )
    found = read_omics(tmp_path)
    assert table(found) == (["C1", "C2", "C3"], ["G1", "G2"], [[1, 0], [0, 0], [0, 1]]) and found.sparse


def test_a_folder_of_segments(tmp_path):
    for sample, value in (("a", 0.5), ("b", -1)):
        write(tmp_path, f"{sample}.cns", f"chromosome start end gene log2\nchr1 1 50 G1 {value}\nchr2 1 90 - 0")
    assert table(read_omics(tmp_path)) == (["a", "b"], ["chr1:1-50", "chr2:1-90"], [[0.5, 0], [-1, 0]])


def test_one_patients_own_files_give_the_result_of_a_batch(tmp_path):
    random = np.random.default_rng(0)
    probes = [f"cg{probe:08d}" for probe in range(12)]
    betas = (random.uniform(0.1, 0.4, (12, 24)) + 0.5 * (np.arange(24) % 2)).round(2)
    for n in range(24):
        write(tmp_path / "methylation", f"P{n}.txt", "\n".join(map("{} {}".format, probes, betas[:, n])))
        write(tmp_path / "mutation", f"P{n}.maf", MAF + f"G{n % 2} P{n} Missense_Mutation")
    study = {
        "omics": {name: tmp_path / name for name in ("methylation", "mutation")},
        "clinical": write(tmp_path, "kind.tsv", "sample kind\n" + "\n".join(f"P{n} {'AB'[n % 2]}" for n in range(24))),
        "tasks": {"t": {"type": "classification", "target": "kind"}},
        "validation": {"folds": 2},
        "explain": False,
    }
    omistrata.run(study, tmp_path / "run", engine="local")
    batch = omistrata.predict(tmp_path / "run", "t", study["omics"]).set_index("sample")

    replicates = [f"{probes[0]}_TC22 NA", *map("{}_BC11 {}".format, probes, betas[:, 1]), f"{probes[1]} 0"]
    replicates += [f"{probes[1]} {betas[1, 1]}", f"{probes[2]}_TC22 NA"]
    own = {
        "methylation": write(tmp_path, "new/N.level3betas.txt", "\n".join(replicates)),
        "mutation": write(tmp_path, "new/N.maf", "Hugo_Symbol Variant_Classification\nG1 Missense_Mutation"),
    }
    alone = omistrata.predict(tmp_path / "run", "t", own).set_index("sample")
    assert alone["predicted"].to_dict() == {"N": "B"}
    assert alone.loc["N", "p_B"] == pytest.approx(batch.loc["P1", "p_B"])
