"""R's files. Those from the rdata package were written by R itself."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata

from omistrata import InputError, read_omics
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.open_table import open_table

FROM_R = Path(rdata.__file__).parent / "tests/data/generated"
COUNTS = pd.DataFrame({"a": [1.0, np.nan], "b": [3.5, 4.0]}, ["G1", "G2"])


def from_r(name, ending="rds"):
    return str(FROM_R / f"test_{name}__xdr__version_3.{ending}")


@pytest.mark.parametrize("ending", ["rds", "rda"])
def test_a_matrix(ending):
    found = read_omics(from_r("named_matrix", ending), patients_in="columns")
    assert (found.samples, found.features) == (["dim1_0", "dim1_1", "dim1_2"], ["dim0_0", "dim0_1"])
    assert found.values.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_data_frame_of_factors_and_missing_values_reads_as_text():
    assert open_table(from_r("dataframe_rownames"), TableOptions()).head[1] == ["Frankfurt", "b", "2"]
    table = open_table(from_r("dataframe_dtypes_with_na"), TableOptions())
    assert table.head[0][:3] == ["10", "1.1", "x"] and table.head[-1][:4] == [""] * 4


def test_sheet_chooses_among_objects(tmp_path):
    objects = {
        "n": np.arange(3),
        "dge": {"counts": COUNTS},
        "by_column": COUNTS.assign(id=[7157.0, 672])[["id", "a", "b"]].reset_index(drop=True),
    }
    objects["by_column"].index += 1
    rdata.write_rda(path := tmp_path / "x.RData", objects)
    with pytest.raises(InputError, match=r"'dge\$counts', 'by_column'. Set `sheet`"):
        read_omics(path)
    np.testing.assert_array_equal(read_omics(path, sheet="dge$counts").values, COUNTS)
    assert read_omics(path, sheet="by_column", patients_in="columns").features == ["7157", "672"]


@pytest.mark.parametrize("name", ["vector", "matrix", "s4", "function"])
def test_other_objects_are_to_be_exported(name):
    with pytest.raises(InputError, match=r"Export a matrix .* from R"):
        read_omics(from_r(name))


def test_a_file_that_is_cut_short(tmp_path):
    (tmp_path / "x.rds").write_bytes(Path(from_r("named_matrix")).read_bytes()[:60])
    with pytest.raises(InputError, match="cut short"):
        read_omics(tmp_path / "x.rds")
