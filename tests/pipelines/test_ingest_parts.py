"""An omics that is ingested in parts gives the stream's shards, byte for byte, or the stream's error."""

import gzip
import pickle
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omistrata import InputError
from omistrata.pipelines.ingest import OmicsSource
from omistrata.pipelines.ingest_parts import finish, index_parts, plan_parts, stage_part, write_run
from omistrata.readers.parts.splitter import MOST_PARTS
from omistrata.readers.tables.text_lines import TextLines
from omistrata.readers.wide_matrix import KnownIds
from omistrata.storage import files
from omistrata.study.inputs import OmicsEntry
from tests.conftest import SHARED, needs_shared


@pytest.fixture
def small_blocks(monkeypatch):
    """Shards of 6 features of 3 samples or more, and summaries that are sought among 16 rows."""
    monkeypatch.setattr("omistrata.storage.matrix.BLOCK_VALUES", 6 * 256)
    monkeypatch.setattr("omistrata.storage.matrix.FEWEST_ROWS", 6)
    monkeypatch.setattr("omistrata.readers.summaries.WINDOW_VALUES", 1)


def opened(path, **options):
    return OmicsSource.open(OmicsEntry(path=str(path), **options), KnownIds())


def saved(path, text, **options):
    path.write_bytes(text.encode())
    return opened(path, **options)


def sent(value):
    return pickle.loads(pickle.dumps(value))


def as_job(function, *arguments):
    return sent(function(*sent(arguments)))


def in_parts(source, out, part_bytes, job=as_job):
    parts = plan_parts(source, part_bytes)
    assert len(parts) > 1
    folder = source.folder(str(out))
    staged = [job(stage_part, part, f"{out}/scratch") for part in parts]
    index = job(index_parts, source, staged)
    written = [job(write_run, index, run, len(parts), folder) for run in range(len(parts))]
    return job(finish, index, written, folder, source.origin)


def contents(shards):
    return {name: files.read(f"{shards.folder}/{name}") for name in files.names(shards.folder)}


def outcome(ingest, *arguments):
    try:
        return contents(ingest(*arguments))
    except InputError as error:
        return str(error)


def agreed(source, out, part_bytes):
    """The shards' files, or the error, on which the stream and the parts agree."""
    streamed = outcome(source.shards, f"{out}/stream")
    assert outcome(in_parts, source, f"{out}/parts", part_bytes) == streamed
    return streamed


def matrix(n_rows, n_columns=3):
    """The lines of a tidy table."""
    values = np.random.default_rng(0).integers(1000, 9999, (n_rows, n_columns))
    header = "\t".join(["gene", *(f"P{column}" for column in range(n_columns))])
    return [header, *("\t".join([f"G{row}", *map(str, cells)]) for row, cells in enumerate(values))]


ODD_IDS = ["G1", "G2", "", "NA", "Total", "MEAN", "SUM", "__no_feature", "gène", '"a\nb"', '"a\n\n""b"""', ' "c"']
# The first lies just above the midpoint of two float32, and exactly on it as a float64.
ODD_CELLS = ["1.0000000596046448", "0", "", "NA", "NaN", "-nan", "null", " 7", '"8"', "1e-3", "-0"]
FORMS = ["plain", "rows", "depmap", "gct", "geo", "firehose", "maxquant", "described"]


@st.composite
def untidy_files(draw):
    """The text of a matrix, and where its patients are. Its rows hold one fault at most."""
    form = draw(st.sampled_from(FORMS))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, n_columns = draw(st.integers(20, 70)), draw(st.sampled_from([4, 9, 66]))
    separator = "\t" if form in ("gct", "geo") else draw(st.sampled_from("\t,;"))
    oddness = draw(st.sampled_from([0.03, 0.3]))

    def odd(usual, unusual, share=oddness):
        return str(rng.choice(unusual)) if rng.random() < share else usual

    by_patient = form in ("rows", "depmap")
    names = [f"G{row}" for row in range(n_columns if by_patient else n_rows)]
    names[3:] = [odd(name, ODD_IDS[:9] if by_patient else ODD_IDS) for name in names[3:]]
    samples = [f"P{column}" for column in range(n_rows if by_patient else n_columns)]
    values = [[odd(f"{rng.random() * 900:.2f}", ODD_CELLS, oddness / n_columns) for _ in samples] for _ in names]
    samples[-1] = draw(st.sampled_from([samples[-1], "Total", "P0"]))
    values = [[cell.replace(".", "," if separator == ";" else ".") for cell in [*row[:-1], row[0]]] for row in values]
    header, rows = ["gene", *samples], [[name, *row] for name, row in zip(names, values)]
    above, below = draw(st.sampled_from([[], ["# made by hand"]])), []
    if by_patient:
        header, rows = ["ModelID", *names], [[sample, *row] for sample, row in zip(samples, zip(*values))]
    if form == "depmap":
        header.insert(1, "IsDefaultEntryForModel")
        rows = [[row[0], odd("Yes", ["No"]), *row[1:]] for row in rows]
    if form in ("gct", "described"):
        header.insert(1, "Description")
        rows = [[row[0], odd("kinase", ['"two\nlines"', f'"a{separator}b\n\nc"']), *row[1:]] for row in rows]
    if form == "gct":
        above = ["#1.2", f"{n_rows}\t{n_columns}"]
    if form == "geo":
        above, below = ["!series_matrix_table_begin"], ["!series_matrix_table_end"]
    if form == "firehose":
        header[0] = "Hybridization REF"
        rows.insert(0, ["Composite Element REF", *["Beta_value"] * n_columns])
    if form == "maxquant":
        header = ["Protein IDs", *(f"LFQ intensity {sample}" for sample in samples), "Reverse"]
        rows = [[*row, odd("", ["+"])] for row in rows]
    faulty = rows[draw(st.integers(15, n_rows - 1))]
    fault = draw(st.sampled_from([None, None, None, None, "text", "short"]))
    if fault == "text":
        faulty[2] = "high"
    if fault == "short":
        del faulty[2:]
    lines = [*above, separator.join(header)]
    for position, row in enumerate(rows):
        lines.append(separator.join(row))
        if position and rng.random() < oddness / 3:
            lines.append(str(rng.choice(["", "# a comment", separator * (len(header) - 1)])))
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    text = draw(st.sampled_from(["", "\ufeff"])) + newline.join(lines + below) + draw(st.sampled_from(["", newline]))
    return text, "rows" if by_patient else "columns"


@settings(max_examples=80)
@given(untidy_files(), st.integers(3, 30))
def test_parts_of_any_size_give_the_streams_shards(small_blocks, file, n_parts):
    text, patients_in = file
    with tempfile.TemporaryDirectory() as folder:
        source = saved(Path(folder) / "rna.txt", text, patients_in=patients_in)
        agreed(source, folder, len(text) // n_parts)


@needs_shared
@pytest.mark.parametrize(
    "file",
    [
        "linkedomics/BRCA_miRNA.cct",
        "xena/KIRC_miRNA_HiSeq_gene",
        "cbioportal/lung_msk_2017/data_CNA.txt",
        "cbioportal/study_es_0/data_expression_median.txt",
        "firehose/GBM.medianexp.txt",
        "firehose/GBM.all_thresholded.by_genes.txt",
        "firehose/methylation__humanmethylation27.fixture.data.txt",
        "gct/Leukemia_hgu95av2.gct",
        "geo/GSE20333_series_matrix.txt",
        "reported/depmap_enrichment/expression.csv",
    ],
)
def test_portal_files(tmp_path, small_blocks, file):
    path = SHARED / "formats" / file
    assert "shards.json" in agreed(opened(path), tmp_path, path.stat().st_size // 20)


def test_a_cut_at_any_byte_keeps_quoted_lines_together(tmp_path):
    text = 'gene\tnote\tP1\tP2\nG1\tx\t1\t2\nG2\tx\t3\t4\n"G\n3"\t"a\tb\n\nc"\t5\t6\nG4\t"\n"\t7\t8\nG5\tx\t9\t0\n'
    assert agreed(saved(tmp_path / "rna.tsv", text), tmp_path, 1)["features.json"] == (
        b'["G1", "G2", "G\\n3", "G4", "G5"]'
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({70: "G\t1\thigh\t3", 90: "G\t1"}, "line 71, column 'P1': 'high' is text"),
        ({70: "G\t1", 90: "G\t1\thigh\t3"}, "line 71 has 2 cells"),
        ({70: "G\t1\t1e99\t3", 90: "G\t1\thigh\t3"}, "line 71, column 'P1': '1e99' is infinite"),
        ({70: '"G\t1\t2\t3'}, "line 71: a quote is never closed"),
        ({70: '"G\t1\t2\t3', 90: 'G"\t1\t2\t3'}, "line 71: a quote is never closed"),
        ({0: "gene\tP0\tP1\tP0"}, "for 'G0'"),
        ({0: "#1.2\n100\t2\nName\tDescription\tP0\tP1"}, "announces 100 rows, but there are 99"),
        ({0: "!series_matrix_table_begin\nID_REF\tP0\tP1\tP2"}, "closing line is missing"),
    ],
)
def test_the_first_fault_is_named(tmp_path, small_blocks, changes, message):
    lines = [changes.get(position, line) for position, line in enumerate(matrix(99))]
    assert message in agreed(saved(tmp_path / "rna.tsv", "\n".join(lines)), tmp_path, 150)


def test_copies_of_a_sample_must_agree_on_features_that_are_left_out(tmp_path):
    source = saved(tmp_path / "rna.tsv", "gene\tP1\tP1\nG1\t1\t1\nG2\t2\t2\nG1\t3\t4\n")
    assert "(3 and 4 for 'G1')" in agreed(source, tmp_path, 7)


@pytest.mark.parametrize(("shift", "is_gene"), [(0, False), (500, True)])
def test_a_summary_is_judged_by_rows_of_other_parts_and_chunks(tmp_path, monkeypatch, shift, is_gene):
    lines = matrix(40)
    mean = np.loadtxt(lines[1:], usecols=[1, 2, 3]).mean(axis=0) + shift
    source = saved(tmp_path / "rna.tsv", "\n".join([*lines, "\t".join(["MEAN", *(f"{x:.1f}" for x in mean)])]))
    chunks = TextLines.chunks
    monkeypatch.setattr(TextLines, "chunks", lambda *given, **named: chunks(*given, **named | {"size": 50}))
    assert (b"MEAN" in agreed(source, tmp_path, 50)["features.json"]) == is_gene


def test_a_folder_of_count_files(tmp_path, small_blocks):
    rng = np.random.default_rng(0)
    folder = tmp_path / "gdc"
    folder.mkdir()
    for sample in range(7):
        lines = [f"ENSG{gene}\t{rng.integers(99)}\n" for gene in rng.permutation(20)]
        (folder / f"f{sample}.htseq.counts").write_text("".join(lines) + "__no_feature\t9\n")
    (folder / "gdc_sample_sheet.tsv").write_text("File Name\tSample ID\nf5.htseq.counts\tS5\n")
    assert b'"S5"' in agreed(opened(folder), tmp_path / "whole", 500)["shards.json"]

    for sample in (3, 6):
        (folder / f"f{sample}.htseq.counts").write_text("ENSG1\t1\nENSG2\t2\n")
    assert "f3.htseq.counts lists other genes" in agreed(opened(folder), tmp_path / "cut", 500)


@pytest.mark.parametrize(
    ("ending", "header", "row"),
    [
        ("maf", "Hugo_Symbol,sample,Variant_Classification", "G{n},P{m},Nonsense"),
        ("seg", "ID,chrom,start,end,seg.mean", "P{m},1,{n}00,{n}99,0.{m}"),
    ],
)
def test_a_folder_of_lists(tmp_path, small_blocks, ending, header, row):
    (folder := tmp_path / "gdc").mkdir()
    for m in range(5):
        (folder / f"{m}.{ending}").write_text("\n".join([header, *(row.format(n=n + m, m=m) for n in range(20))]))
    assert b'"P4"' in agreed(opened(folder), tmp_path / "whole", 500)["shards.json"]

    (folder / f"3.{ending}").write_text("gene,P3\nG1,1\n")
    assert f"3.{ending} lists no" in agreed(opened(folder), tmp_path / "mixed", 500)


def test_every_job_may_run_twice(tmp_path, small_blocks):
    def twice(function, *arguments):
        function(*arguments)
        return function(*arguments)

    source = saved(tmp_path / "rna.tsv", "\n".join([*matrix(40), "G3\t1\t2\t3"]))
    assert contents(in_parts(source, tmp_path / "parts", 100, twice)) == contents(source.shards(str(tmp_path)))


def test_a_scratch_file_that_is_cut_short_is_refused(tmp_path):
    source = saved(tmp_path / "rna.tsv", "\n".join(matrix(40)))
    staged = [stage_part(part, str(tmp_path)) for part in plan_parts(source, 300)]
    Path(staged[1].tile.uri).write_bytes(bytes(12))
    with pytest.raises(InputError, match="scratch file is cut short"):
        write_run(index_parts(source, staged), 0, 1, str(tmp_path))


def test_parts_are_few_and_small_whatever_the_features(tmp_path):
    source = saved(tmp_path / "rna.tsv", "\n".join(matrix(4, 3000)), patients_in="rows")
    parts = plan_parts(source, 1)
    assert len(parts) == MOST_PARTS
    assert len(pickle.dumps(parts[0])) < 2000 and len(pickle.dumps(source)) < 2000
    assert plan_parts(source) == []


def rows(header, row):
    return "\n".join([header, *(row.format(n=n, m=n % 7) for n in range(500))])


FRAME = pd.DataFrame(np.arange(1500.0).reshape(500, 3), [f"G{n}" for n in range(500)], ["P1", "P2", "P3"])
TEXT = "\n".join(matrix(500))
WHOLE = {
    "rna.tsv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "utf16.tsv": lambda path: path.write_bytes(TEXT.encode("utf-16")),
    "mac.tsv": lambda path: path.write_bytes(TEXT.replace("\n", "\r").encode()),
    "rna.xlsx": FRAME.to_excel,
    "rna.parquet": FRAME.to_parquet,
    "rna.h5ad": lambda path: anndata.AnnData(FRAME.T).write(path),
    "long.csv": lambda path: path.write_text(rows("sample,gene,value", "P{m},G{n},{n}")),
    "calls.maf": lambda path: path.write_text(rows("Hugo_Symbol,sample,Variant_Classification", "G{n},P{m},Nonsense")),
    "copies.seg": lambda path: path.write_text(rows("ID,chrom,start,end,seg.mean", "P{m},1,{n}00,{n}99,0.5")),
    "one.htseq.counts": lambda path: path.write_text(rows("ENSG\t1", "ENSG{n}\t{m}")),
}


@pytest.mark.parametrize("name", WHOLE)
def test_other_files_go_to_a_worker_whole(tmp_path, name):
    WHOLE[name](tmp_path / name)
    source = opened(tmp_path / name)
    assert plan_parts(source, 100) == []
    assert len(pickle.dumps(source)) < 2000
    shards = source.shards(f"{tmp_path}/here")
    assert contents(sent(source).shards(f"{tmp_path}/there")) == contents(shards)
    assert plan_parts(sent(opened(shards.folder)), 100) == []


def test_on_s3_a_part_fetches_little_but_its_own_bytes(tmp_path, s3, monkeypatch):
    import s3fs

    text = "\n".join(matrix(10_000, 20)).encode()
    files.write(f"{s3}/rna.tsv", text)
    source = opened(f"{s3}/rna.tsv")
    assert contents(in_parts(source, s3, len(text) // 5)) == contents(source.shards(str(tmp_path)))

    part = plan_parts(source, len(text) // 5)[2]
    fetched = []
    call = s3fs.S3FileSystem._call_s3

    async def counted(self, method, *arguments, **options):
        answer = await call(self, method, *arguments, **options)
        if method == "get_object":
            fetched.append(answer["ContentLength"])
        return answer

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", counted)
    stage_part(part, f"{s3}/scratch")
    assert 0.19 < sum(fetched) / len(text) < 0.22
    assert len(fetched) < 10
