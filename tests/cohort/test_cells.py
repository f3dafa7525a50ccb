"""Numbers in cells, against Python's own formatting."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omistrata.cohort.cells import decimal_mark, numbers
from omistrata.errors import InputError


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(-1e9, 1e9), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_formatted_number_is_read_back(value, marks):
    cell = f"{value:,.2f}".translate(str.maketrans(",.", marks))
    values, bad = numbers(pl.Series([cell]), marks[1])
    assert (values[0], bad) == (float(f"{value:.2f}"), None)


@pytest.mark.parametrize("cell", ["1,5", "12,34.5", "inf", "1e999", "high"])
def test_the_first_cell_that_is_no_number_is_found(cell):
    assert numbers(pl.Series(["1", "[Not Available]", None, cell, "low"]), ".")[1] == 3


def test_a_doubtful_mark_is_settled_by_another_cell_or_refused():
    assert decimal_mark(["1,234", "2.5"], "\t", "x") == "."
    assert decimal_mark(["1,234", "2,5"], "\t", "x") == ","
    assert decimal_mark(["1.234", "2"], "\t", "x") == "."
    for cells in (["1,234"], ["1.234", "987"]):
        with pytest.raises(InputError, match="decimal mark or a thousands mark"):
            decimal_mark(cells, "\t", "x")
