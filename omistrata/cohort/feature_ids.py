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


def matching_rows(features: Sequence[str], listed: Sequence[str] | pl.Series) -> list[list[int]]:
    """Find each feature in a table's ids: by its exact id, or failing that by its `feature_keys` key.

    Parameters
    ----------
    features : sequence of str, of length n_features
    listed : sequence of str
        The id of each row of the table. Ids may repeat.

    Returns
    -------
    list of list of int, of length n_features
        The rows of each feature, in order; empty where it has none.

    Examples
    --------
    >>> matching_rows(["Tp53", "tp53", "MYC"], ["TP53", "Tp53"])
    [[1], [0, 1], []]
    """
    by_id = _rows_by_id(listed)
    if all(feature in by_id for feature in features):
        return [by_id[feature] for feature in features]
    by_key = _rows_by_id(feature_keys(listed))
    return [by_id.get(feature) or by_key.get(key, []) for feature, key in zip(features, feature_keys(features))]


def _rows_by_id(ids: Sequence[str] | pl.Series) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(ids):
        rows.setdefault(name, []).append(row)
    return rows
