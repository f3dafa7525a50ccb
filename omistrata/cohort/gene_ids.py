"""Which ids name one gene, and the combining of the features that do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.cohort.feature_ids import feature_keys
from omistrata.storage.matrix import Chunk
from omistrata.storage.records import stored


@stored("feature-aliases", fields="ids names")
@dataclass
class Aliases:
    """Other ids of some features, such as former symbols, Ensembl and Entrez ids, or probes.

    Attributes
    ----------
    ids : list of str
        As `feature_keys` spells them.
    names : list of str
        The feature that each stands for.

    Examples
    --------
    >>> aliases = Aliases.of({"ENSG00000141510": "TP53", "7157": "TP53"})
    >>> aliases.rename(["ENSG00000141510.17", "?|7157", "Myc"])
    ['TP53', 'TP53', 'Myc']
    """

    ids: list[str]
    names: list[str]

    @classmethod
    def of(cls, names_by_id: Mapping[str, str]) -> "Aliases":
        """From each id's name."""
        return cls(feature_keys(list(names_by_id)).to_list(), list(names_by_id.values()))

    def __or__(self, other: "Aliases") -> "Aliases":
        """Both. Where they disagree, `other` counts."""
        return Aliases(self.ids + other.ids, self.names + other.names)

    def only(self, names: Iterable[str]) -> "Aliases":
        """Those that stand for one of `names`."""
        wanted = set(names)
        return Aliases.of({one: name for one, name in dict(zip(self.ids, self.names)).items() if name in wanted})

    def rename(self, features: Sequence[str] | pl.Series) -> list[str]:
        """Each feature's name, or its own id if it has none. Of ``SYMBOL|id``, the last part that is known counts."""
        names = dict(zip(self.ids, self.names))
        if not names:
            return list(features)
        return [
            names.get(key) or next(filter(None, map(names.get, key.split("|")[::-1])), feature)
            for feature, key in zip(features, feature_keys(features))
        ]


def rows_among(names: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """The position in `wanted` of each of `names`, by `feature_keys`; -1 where it is not there."""
    positions = dict(zip(feature_keys(wanted), range(len(wanted))))
    return np.array([positions.get(key, -1) for key in feature_keys(names)], int)


def combine_features(chunks: Iterable[Chunk], rows: np.ndarray, out: np.ndarray, sparse: bool) -> None:
    """Put each feature in its row. Several in one row, such as a gene's probes, give their mean in each sample.

    Parameters
    ----------
    chunks : iterable of Chunk
    rows : ndarray of int, of shape (the chunks' features,)
        -1 for a feature that is not wanted.
    out : ndarray of shape (n_rows, n_samples)
        It is overwritten. A row without a feature is NaN, or 0 if the omics is sparse.
    sparse : bool
        Whether the values are events, such as mutations. Several then give their maximum.

    Examples
    --------
    >>> out = np.empty((2, 2))
    >>> combine_features([(None, np.array([[1.0, np.nan], [3.0, 4.0]]))], np.array([0, 0]), out, sparse=False)
    >>> out.tolist()
    [[2.0, 4.0], [nan, nan]]
    """
    n_features = np.bincount(rows[rows >= 0], minlength=len(out))
    several = np.flatnonzero(n_features > 1)
    totals, counts = np.zeros((2, len(several), out.shape[1]), np.float32)
    out[n_features == 0] = 0 if sparse else np.nan
    start = 0
    for _, block in chunks:
        targets = rows[start : start + len(block)]
        start += len(block)
        alone = (targets >= 0) & (n_features[targets] == 1)
        out[targets[alone]] = block[alone]
        for position in np.flatnonzero((targets >= 0) & ~alone):
            number, values = np.searchsorted(several, targets[position]), np.nan_to_num(block[position])
            totals[number] = np.maximum(totals[number], values) if sparse else totals[number] + values
            counts[number] += ~np.isnan(block[position])
    out[several] = np.where(counts > 0, totals / (1 if sparse else np.maximum(counts, 1)), np.nan)
