"""Alignment of features, and the shifts that can be undone."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omistrata.preprocessing.new_samples import alignment, shifts
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.steps.scaling import Scaler


def aligned(chunks, wanted, sparse=False):
    parts = [(pl.Series(list(chunk)), np.array(list(chunk.values()), np.float32)[:, None]) for chunk in chunks]
    return alignment.align_features(parts, ["sample"], pl.Series(wanted), sparse)


@given(st.permutations(range(8)), st.integers(1, 7))
def test_the_order_and_chunks_of_a_file_change_nothing(order, cut):
    chunks = [{f"g{number}": number for number in part} for part in (order[:cut], order[cut:])]
    assert aligned(chunks, [f"g{number}" for number in range(6)]).values.ravel().tolist() == list(range(6))


@pytest.mark.parametrize("chunks", [[{"tp53": 1}, {"TP53": 2}], [{"TP53": 2}, {"tp53": 1}]])
def test_an_exact_id_beats_another_spelling(chunks):
    assert aligned(chunks, ["MYC", "TP53"]).values[1, 0] == 2


def test_a_spelling_that_fits_two_features_matches_neither():
    assert not aligned([{"abc": 1}], ["Abc", "ABC"]).matched.any()


@pytest.mark.parametrize(("sparse", "value", "coverage"), [(False, np.nan, 0.5), (True, 0, 1)])
def test_an_unlisted_feature_is_missing_unless_the_file_is_sparse(monkeypatch, sparse, value, coverage):
    monkeypatch.setattr(alignment, "IN_MEMORY", 1)
    matrix = aligned([{"TP53": 1}], ["MYC", "TP53"], sparse)
    assert np.array_equal(matrix.values.ravel(), [value, 1], equal_nan=True) and matrix.coverage == coverage


@pytest.mark.parametrize(
    ("kind", "shift"),
    [
        (shifts.OFFSET, lambda x: x + 0.5),
        (shifts.FACTOR, lambda x: x * np.exp(0.5)),
        (shifts.BEFORE_LOG, lambda x: np.log2(1 + 2**0.5 * (2**x - 1))),
    ],
)
def test_a_correction_undoes_its_shift_for_its_patient_only(kind, shift):
    values = np.random.default_rng(0).uniform(0, 9, (20, 2)).astype(np.float32)
    scaler = Scaler.fit_scale(values.copy(), 2, Normalisation("continuous", "none", "feature"))
    corrected = shifts.Corrections(np.array([kind, ""], object), np.full(2, 0.5)).apply(shift(values), scaler)
    assert np.allclose(corrected, np.c_[values[:, 0], shift(values)[:, 1]], atol=1e-4)
