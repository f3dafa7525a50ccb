"""The patterns of missing omics that late fusion prepares for, by hiding omics of its inner held-out patients."""

from dataclasses import dataclass, replace
from itertools import combinations, compress

import numpy as np

from omistrata.preprocessing.projection import ModelInputs

EVERY_PATTERN_UP_TO = 4  # omics; beyond, rare patterns share a pool with the others of as many omics
COMMONEST_PATTERNS = 12
FEWEST_FOR_POOL = 30  # patients
FEWEST_WITH_MANY_OMICS = 150  # as many omics have many weights to fit


@dataclass
class Masking:
    """The training patients, made to look like those whom one pool will serve.

    Attributes
    ----------
    omics : list of str
        The pattern; or, with `n_omics`, all omics.
    n_omics : int or None
        How many of them each patient keeps, at random.
    kept : dict of str to ndarray of shape (n_patients,)
        Who keeps each omics.
    """

    omics: list[str]
    n_omics: int | None
    kept: dict[str, np.ndarray]

    @property
    def complete(self) -> np.ndarray:
        """Who has as many omics as the pool is for."""
        return np.sum(list(self.kept.values()), axis=0) == (self.n_omics or len(self.omics))

    @property
    def common(self) -> bool:
        """Whether enough patients are complete to fit the pool on them."""
        few = len(self.kept) <= EVERY_PATTERN_UP_TO
        return self.complete.sum() >= (FEWEST_FOR_POOL if few else FEWEST_WITH_MANY_OMICS)

    @property
    def rows(self) -> np.ndarray:
        """The patients to fit the pool on: everyone, if too few are complete."""
        return np.flatnonzero(self.complete | (not self.common))

    def apply(self, inputs: ModelInputs, rows: np.ndarray) -> ModelInputs:
        """`inputs`, which are those of the training patients at `rows`, without the hidden omics."""
        present = {name: kept[rows] for name, kept in self.kept.items()}
        values = {projection: part * present[projection.omics][:, None] for projection, part in inputs.values.items()}
        return replace(inputs, values=values, present=present)


def maskings_for(present: dict[str, np.ndarray], seed: int) -> list[Masking]:
    """One masking for each pool, so that every possible patient has a pool. That of all omics is first.

    Parameters
    ----------
    present : dict of str to ndarray of shape (n_patients,)
        Which training patients have each omics.
    seed : int
    """
    names = list(present)
    has = np.array(list(present.values())).T  # (n_patients, n_omics)
    few = len(names) <= EVERY_PATTERN_UP_TO
    sizes = range(len(names) + 1) if few else (0, 1, len(names) - 1, len(names))
    patterns = {pattern for size in sizes for pattern in combinations(names, size)}
    seen, counts = np.unique(has, axis=0, return_counts=True)
    patterns |= {tuple(compress(names, row)) for row in seen[np.argsort(-counts, kind="stable")[:COMMONEST_PATTERNS]]}
    maskings = [
        Masking(list(pattern), None, {name: present[name] & (name in pattern) for name in names})
        for pattern in sorted(patterns, key=lambda pattern: (-len(pattern), [names.index(name) for name in pattern]))
    ]
    if few:
        return maskings
    maskings = [masking for masking in maskings if len(masking.omics) in (0, 1, len(names)) or masking.common]
    # Each patient's omics in a random order, with those that they lack at the end.
    place = (np.random.default_rng(seed).random(has.shape) + ~has).argsort(axis=1).argsort(axis=1)
    return maskings + [
        Masking(names, count, dict(zip(names, (has & (place < count)).T))) for count in range(2, len(names))
    ]
