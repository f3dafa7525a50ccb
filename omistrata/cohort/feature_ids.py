"""Feature ids: which spellings are one feature."""

from collections.abc import Sequence

import polars as pl


def feature_keys(features: Sequence[str] | pl.Series) -> pl.Series:
    """The keys by which features match across files: upper case, and without an Ensembl version.

    Parameters
    ----------
    features : sequence of str

    Returns
    -------
    polars.Series of str

    Examples
    --------
    >>> feature_keys(["ENSG00000141510.17", "Tp53", "NM_000546.6"]).to_list()
    ['ENSG00000141510', 'TP53', 'NM_000546.6']
    """
    return pl.Series(features, dtype=pl.String).str.to_uppercase().str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", "${1}")
