"""Files as portals ship them, and as people save them."""

import gzip
import io
import tempfile
from pathlib import Path

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import omistrata
from omistrata import InputError, read_omics
from omistrata.actors.local import LocalEngine
from omistrata.cohort.cohort import Modality
from omistrata.evaluation.splits import Split
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.training.views import ViewFactory, with_sample_statistics
from omistrata.readers.annotations import read_feature_lengths
from omistrata.readers.clinical import read_clinical
from omistrata.readers.options import TableOptions
from tests.conftest import SHARED, cli, needs_shared

FORMATS = SHARED / "formats"
EXPECTED = pd.read_csv(FORMATS / "expected.tsv", sep="\t").to_numpy().tolist() if FORMATS.exists() else []


def text(frame, **options):
    return frame.rename_axis("gene").to_csv(**{"sep": "\t", "na_rep": "NA"} | options)


def long(frame):
    return frame.rename_axis("feature").reset_index().melt("feature", var_name="sample")


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def hdf5(frame, container):
    with tempfile.TemporaryDirectory() as folder:
        container(anndata.AnnData(frame.T)).write(path := Path(folder) / "x.h5")
        return path.read_bytes()


FORMS = {
    "plain.tsv": text,
    "plain.csv.gz": lambda x: gzip.compress(text(x, sep=",").encode()),
    "rows.csv": lambda x: x.T.rename_axis("sample").to_csv(),
    "r.txt": lambda x: x.to_csv(sep="\t", index_label=False, quoting=2, na_rep="NA"),
    "numbered.csv": lambda x: x.rename_axis("gene").reset_index().rename(index=lambda row: 2 * row + 2).to_csv(),
    "semicolons.csv": lambda x: text(x, sep=";", decimal=",", na_rep=""),
    "windows.csv": lambda x: text(x, sep=",", lineterminator="\r\n").encode("utf-8-sig"),
    "excel.txt": lambda x: text(x, lineterminator="\r\n").encode("utf-16"),
    "titled.tsv": lambda x: "Expression, June\n\n" + text(x).replace("\n", "\n\n"),
    "cbioportal.txt": lambda x: text(x.assign(Entrez_Gene_Id=7, Cytoband="1p36")[["Entrez_Gene_Id", "Cytoband", *x]]),
    "matrix.gct": lambda x: f"#1.2\n{len(x)}\t{x.shape[1]}\n" + text(x.assign(Description="na")[["Description", *x]]),
    "matrix13.gct": lambda x: (
        f"#1.3\n{len(x)}\t{x.shape[1]}\t0\t1\n" + text(x).replace("\n", "\nsite" + "\tlung" * x.shape[1] + "\n", 1)
    ),
    "series_matrix.txt": lambda x: (
        f'!Series_title\t"x"\n!series_matrix_table_begin\n{text(x)}!series_matrix_table_end\n'
    ),
    "long.tsv": lambda x: long(x).to_csv(sep="\t", index=False),
    "long.parquet": lambda x: long(x).to_parquet(),
    "wide.parquet": lambda x: x.T.rename_axis("sample").to_parquet(),
    "features.parquet": lambda x: x.rename_axis("gene").to_parquet(),
    "book.xlsx": lambda x: saved(lambda buffer: x.rename_axis("gene").to_excel(buffer, engine="xlsxwriter")),
    "anndata.h5ad": lambda x: hdf5(x, lambda one: one),
    "mudata.h5mu": lambda x: hdf5(x, lambda one: mudata.MuData({"rna": one})),
}


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("form", FORMS)
@given(seed=st.integers(0, 10**6), features=st.integers(4, 70), samples=st.sampled_from([4, 9, 80]))
def test_a_matrix_reads_back_from_any_form(form, seed, features, samples):
    random = np.random.default_rng(seed)
    values = random.normal(0, 10, (features, samples)).round(4)
    values[1:][random.random((features - 1, samples)) < 0.1] = np.nan
    frame = pd.DataFrame(
        values,
        ["Gène β", *(f"G{n}" for n in range(1, features))],
        ["007", "Zoë", *(f"id{n}" for n in range(2, samples))],
    )
    with tempfile.TemporaryDirectory() as folder:
        found = read_omics(write(Path(folder) / form, FORMS[form](frame)))
    assert found.samples == list(frame.columns) and found.features == list(frame.index)
    np.testing.assert_allclose(found.to_numpy(), values.T, rtol=1e-6)


@needs_shared
@pytest.mark.parametrize(("file", "samples", "features", "missing", "total"), EXPECTED)
def test_portal_files(file, samples, features, missing, total):
    values = read_omics(FORMATS / file).to_numpy()
    assert values.shape == (samples, features) and np.isnan(values).sum() == missing
    assert np.nansum(values, dtype=float) == pytest.approx(total, rel=1e-5, abs=1e-2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gene\ta\tb\nG1\t1\t2\nG2\t3\nG3\t1\t2\n", "line 3 has 2 cells"),
        ("gene\ta\tb\nG1\t1\t2\nG2\t3\t4\nG3\t5\t6\t7\n", "line 4 has 4 cells"),
        ("gene\ta\tb\nG1\t1\t2\nG2\t3\thigh\nG3\t1\t2\n", "line 3, column 'b': 'high' is text"),
        ("gene\ta\tb\nG1\t1\t-Inf\nG2\t3\t4\n", "infinite"),
        ("gene\ta\ta\nG1\t1\t2\nG2\t3\t4\n", "'a' is there twice"),
        ("gene\ta\tb\nG1\t1,234\t2,500\n", "decimal"),
        ("gène\ta\tb\nG1\t1\t2\n".encode("cp1252"), "encoding: cp1252"),
        ("", "empty"),
        ("G1\t0.1234\t0.5678\nG2\t0.4321\t0.8765\n", "needs a header line"),
        ("gene\ta\tb\tc\nG1\t1\tFiltered\t2\nG2\t1\tFiltered\t2\n", "'Filtered' is text"),
        ("gene\ta\tb\n" + "".join(f"{chr(34) * (n in (70, 80))}G{n}\t1\t2\n" for n in range(99)), "quote"),
        ("gene\ta\tb\nG1\t480\t2.495\n", "thousands"),
        ("gene\t" + "\t".join(f"s{n}" for n in range(500_001)) + "\nG1" + "\t1" * 500_001 + "\n", "limit is 500,000"),
    ],
    ids=range(13),
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_omics(write(tmp_path / "x.tsv", content))


def test_a_truncated_download_is_named(tmp_path):
    whole = gzip.compress(text(pd.DataFrame(np.random.default_rng(0).random((500, 20))).add_prefix("s")).encode())
    with pytest.raises(InputError, match="truncated"):
        read_omics(write(tmp_path / "x.tsv.gz", whole[:-100]))


def test_a_maf_is_non_silent_calls_with_zeros_for_the_sequenced(tmp_path):
    calls = "TP53\ta\tMissense_Mutation\nTP53\ta\tSplice_Site\nKRAS\tb\tSilent\nEGFR\tc\tIn_Frame_Del\n"
    found = read_omics(
        write(
            tmp_path / "x.maf",
            f"#sequenced_samples: a d\nHugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification\n{calls}",
        )
    )
    assert (found.samples, found.features) == (list("abcd"), ["EGFR", "TP53"])
    assert found.to_numpy().tolist() == [[0, 1], [0, 0], [1, 0], [0, 0]]


def test_a_folder_of_gdc_counts_loses_its_summary_rows(tmp_path):
    for name, count in (("one", 5), ("two", 7)):
        write(tmp_path / f"{name}.htseq.counts", f"ENSG1.1\t{count}\nENSG2.4\t0\n__no_feature\t99\n")
    write(tmp_path / "gdc_sample_sheet.tsv", "File Name\tSample ID\none.htseq.counts.gz\tS1\ntwo.htseq.counts.gz\tS2\n")
    found = read_omics(tmp_path)
    assert found.samples == ["S1", "S2"] and found.to_numpy().tolist() == [[5, 0], [7, 0]]


@pytest.mark.parametrize(
    "content",
    [
        "sample\tage\tgrade\n007\t61\tII\n008\t[Not Available]\t I \n",
        "attrib_name\t007\t008\nage\t61\tNA\ngrade\tII\tI\n",
        "#Id\tAge\tGrade\n#STRING\tNUMBER\tSTRING\nSAMPLE_ID\tAGE\tGRADE\n007\t61\tII\n008\t\tI\n",
        "\ufeffSample;Age;Grade\r\n007;61,0;II\r\n;;\r\n008;n/a;I\r\n",
    ],
)
def test_clinical_tables(tmp_path, content):
    found = read_clinical([str(write(tmp_path / "x.txt", content))], TableOptions())
    assert found.text(found.id_columns()[0]).to_list() == ["007", "008"] and found.text("grade").to_list() == [
        "II",
        "I",
    ]
    np.testing.assert_equal(found.numbers("age", ["007", "008"]), [61, np.nan])


@needs_shared
@pytest.mark.parametrize("pattern", ["linkedomics/BRCA_*", "cbioportal/lung_msk_2017/*.txt"])
def test_from_portal_files_to_a_report(pattern, tmp_path):
    for command in (
        ["init", *sorted(FORMATS.glob(pattern))],
        ["check", "study.yaml"],
        ["run", "study.yaml", "--out", "run"],
    ):
        done = cli(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert omistrata.load(tmp_path / "run").metrics["cohort"]["patients"] > 500


@needs_shared
def test_normal_tissue_is_never_taken_for_the_tumour():
    study = {"omics": {"mirna": FORMATS / "xena/KIRC_miRNA_HiSeq_gene"}, "tasks": {"clusters": {"type": "clustering"}}}
    assert "left out 70 samples: normal tissue" in omistrata.check(study)["omics"]["mirna"]["notes"]


@needs_shared
def test_counts_with_lengths_become_tpm():
    entry = {"path": SHARED / "counts/rna_counts.tsv.gz", "lengths": SHARED / "counts/gene_lengths.tsv.gz"}

    counts = read_omics(entry["path"])
    lengths = read_feature_lengths(str(entry["lengths"]), counts.features).values
    viewer = ViewFactory("rna", Modality(counts, np.arange(10)), "tpm", lengths=lengths)
    view = with_sample_statistics(
        {0: viewer.view(Split(1, 1, np.arange(10), np.empty(0, int)))}, Runner(LocalEngine())
    )[0]
    rates = pd.read_csv(entry["path"], sep="\t", index_col=0).div(lengths, axis=0)
    np.testing.assert_allclose(
        view.normalisation.apply(counts.values, lengths, view.totals), np.log2(1 + 1e6 * rates / rates.sum()), atol=1e-4
    )


def test_two_ragged_rows_cannot_cancel_out(tmp_path):
    rows = [
        ["gene", *(f"s{n}" for n in range(80))],
        *([f"G{n}", *"1" * width] for n, width in enumerate([80, 79, 81, 80, 80])),
    ]
    with pytest.raises(InputError, match="line 3 has 80 cells"):
        read_omics(write(tmp_path / "x.tsv", "\n".join(map("\t".join, rows))))
