"""Folds are even, and keep groups whole."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from omistrata.evaluation.splits import assign_folds

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(2, 7))
def test_folds_are_even_and_keep_groups_whole(seed, count):
    random = np.random.default_rng(seed)
    strata, groups = random.choice(4, 100, p=[0.6, 0.3, 0.07, 0.03]), random.integers(40, size=100)
    assert np.ptp(pd.crosstab(assign_folds(strata, np.arange(100), count, seed), strata).to_numpy(), axis=0).max() <= 1
    folds = assign_folds(strata, groups, count, seed)
    assert len(set(folds)) == count and pd.Series(folds).groupby(groups).nunique().max() == 1
