"""How much of an omics is missing or constant."""

from dataclasses import dataclass

import numpy as np

from omistrata.storage.matrix import OmicsMatrix
from omistrata.threads import cores, in_order


@dataclass(frozen=True)
class Missingness:
    """The share of values that are `missing`, and the number of features that are `constant` or never measured."""

    missing: float
    constant: int


def measure_missingness(omics: OmicsMatrix, columns: np.ndarray) -> Missingness:
    """Count an omics' missing values and constant features among the samples at `columns`, block by block."""

    def count(index: int) -> tuple[int, int]:
        block = omics.block(index).take(columns, axis=1)
        varies = np.fmax.reduce(block, 1) > np.fmin.reduce(block, 1)
        return int(np.isnan(block).sum()), int((~varies).sum())

    missing, constant = np.sum(list(in_order(count, omics.blocks, cores())), axis=0).tolist()
    return Missingness(missing / omics.n_features / len(columns), constant)
