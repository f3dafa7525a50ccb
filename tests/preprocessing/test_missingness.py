"""Counts of missing values and constant features."""

import numpy as np

from omistrata.preprocessing.completeness import Missingness, measure_missingness
from omistrata.storage.matrix import InMemoryMatrix


def test_only_the_given_samples_count():
    values = np.array([[1, 1, 9], [1, 2, np.nan], [np.nan, np.nan, 3], [np.nan, 4, 5]], np.float32)
    omics = InMemoryMatrix(["a", "b", "c"], ["w", "x", "y", "z"], values)
    assert measure_missingness(omics, np.array([0, 1])) == Missingness(missing=3 / 8, constant=3)
