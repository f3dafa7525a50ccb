"""Feature ids: which spellings are one feature."""

from collections.abc import Sequence

import polars as pl

# What is written around an id, in upper case. The first group is the id.
DECORATIONS = (
    r"^(?:|\?|NA|NAN) ?[(|](\d+)\)?$",  # a gene without a symbol: "?|100130426", "NA (100130426)"
    r"^(\S+) \((?:\d+|ENS[A-Z]*G\d+)\)$",  # DepMap: "TP53 (7157)"
    r"^([A-Z][\w.-]*)\.\.\d+\.$",  # the same, once R has read it
    r"^([A-Z][\w.-]*)\|\d+$",  # Firehose: "TP53|7157"
    r"^(ENS[A-Z]*\d+)\.\d+$",  # an Ensembl version
    r"^((?:CG|CH\.|RS|NV-)\S+)_[TB][CO][12]\d+$",  # EPIC v2's strand, design and replicate: "cg00000029_TC21"
)


def feature_keys(features: Sequence[str] | pl.Series) -> pl.Series:
    """The keys by which features match across files: upper case, and without their `DECORATIONS`.

    Parameters
    ----------
    features : sequence of str

    Returns
    -------
    polars.Series of str

    Examples
    --------
    >>> feature_keys(["ENSG00000141510.17", "Tp53", "NM_000546.6", "EGFR (1956)", "cg00000029_TC21"]).to_list()
    ['ENSG00000141510', 'TP53', 'NM_000546.6', 'EGFR', 'CG00000029']
    """
    keys = pl.Series(features, dtype=pl.String).str.normalize("NFC").str.to_uppercase()
    for pattern in DECORATIONS:
        keys = keys.str.replace(pattern, "${1}")
    return keys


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
