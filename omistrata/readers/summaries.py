"""Rows and columns that summarise a table, and are neither features nor samples."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

# The reads that HTSeq, STAR and featureCounts gave to no gene. R puts an X before an underscore.
UNASSIGNED = (
    r"__\w+|(X__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_\w+"
)
# Max, Min and Sd are left out: they are genes of mice and flies.
TOTALS = r"(grand[ ._]?|col(umn)?[ ._]?|row[ ._]?)?(totals?|sums?)|total[ ._]?(counts?|reads)|lib(rary)?[ ._]?size"
STATISTICS = rf"{TOTALS}|mean|average|median|st(d|andard)?[ ._]?dev(iation)?"
WINDOW_VALUES = 2**22
FEWEST_WINDOW_ROWS = 16


def is_summary_sample(name: str) -> bool:
    """Whether a sample's name is that of a statistic over the samples, such as `Total`."""
    return bool(re.fullmatch(STATISTICS, name, re.IGNORECASE))


def window_rows(n_samples: int) -> int:
    """How many rows of a text file are searched for summaries together, wherever the file is cut to be read."""
    return max(FEWEST_WINDOW_ROWS, WINDOW_VALUES // n_samples)


def summary_features(features: pl.Series, read_values: Callable[[], np.ndarray]) -> np.ndarray:
    """Find the rows of a chunk that summarise the others.

    One word in capitals, such as `MEAN`, could be a gene's symbol. It is a summary only if its values say so.

    Parameters
    ----------
    features : Series of shape (n_features,)
    read_values : callable
        Gives an array of shape (n_features, n_samples). It is called only if there is such a word.

    Returns
    -------
    ndarray of bool, shape (n_features,)
    """
    named = features.str.contains(rf"^({UNASSIGNED}|(?i:{STATISTICS}))$").to_numpy()
    is_summary = named.copy()
    if doubtful := [row for row in np.flatnonzero(named).tolist() if re.fullmatch("[A-Z]+", features[row])]:
        values = np.ascontiguousarray(read_values())
        is_summary[doubtful] = [_summarises(features[row], values[row], values[~named]) for row in doubtful]
    return is_summary


def _summarises(name: str, row: np.ndarray, others: np.ndarray) -> bool:
    measured = ~np.isnan(row) & ~np.isnan(others).all(axis=0)
    if len(others) < 2 or not measured.any():
        return False
    row, others = row[measured], others[:, measured].astype(np.float64)
    if re.fullmatch(TOTALS, name, re.IGNORECASE):
        total = np.nansum(others, axis=0)
        exceeds = np.nanmin(others) >= 0 and total.any() and (row >= total).all()  # a chunk is a part of the table
        return bool(exceeds or np.allclose(row, total, rtol=1e-3))
    if name in ("MEAN", "AVERAGE"):
        expected = np.nanmean(others, axis=0)
    else:
        expected = np.nanmedian(others, axis=0) if name == "MEDIAN" else np.nanstd(others, axis=0)
    return bool(np.allclose(row, expected, atol=0.02 * np.nanstd(others)))
