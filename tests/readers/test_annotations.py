"""Lengths and gene symbols are looked up by the one rule for feature ids."""

import numpy as np
import pytest

from omistrata.errors import InputError
from omistrata.readers.annotations import read_feature_lengths, read_gene_symbols


def table(tmp_path, *rows):
    path = tmp_path / "table.tsv"
    path.write_text("".join(row.replace(" ", "\t") + "\n" for row in rows))
    return str(path)


@pytest.mark.parametrize("header", [["id length"], []])
def test_lengths_match_exactly_first_and_then_without_case_or_version(tmp_path, header):
    uri = table(tmp_path, *header, "ENSG01.1 10", "ENSG01.2 20", "ENSG02.5 30", "Tp53 40", "TP53 50", "Myc 60", "Z 0")

    lengths = read_feature_lengths(uri, ["ENSG01.1", "ENSG01.2", "ENSG02.9", "Tp53", "TP53", "MYC", "Z", "absent"])

    np.testing.assert_array_equal(lengths.values, [10, 20, 30, 40, 50, 60, np.nan, np.nan])
    assert lengths.notes == ["left out 2 features without a length"]


def test_lengths_of_other_features_are_refused(tmp_path):
    uri = table(tmp_path, "id length", "A 10", "B 20")
    assert read_feature_lengths(uri, ["B", "A"]).notes == []
    with pytest.raises(InputError, match="no length for 2 of 3 features"):
        read_feature_lengths(uri, ["A", "X", "Y"])


@pytest.mark.parametrize("header", [["probe gene"], []])
def test_symbols_come_from_every_row_of_a_feature_or_else_from_its_id(tmp_path, header):
    uri = table(tmp_path, *header, "cg1 a;B", "cg1 C///D", "CG1 E", "ENSG01.1 F", "ENSG01.2 G", "cg2 NA")

    symbols = read_gene_symbols(uri, ["cg1", "CG1", "ENSG01.2", "ENSG01", "cg2", "Egfr|1956"])

    assert symbols == [["A", "B", "C", "D"], ["E"], ["G"], ["F", "G"], ["CG2"], ["EGFR", "1956"]]
