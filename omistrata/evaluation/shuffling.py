"""Permutations that respect which samples belong together."""

from collections import defaultdict

import numpy as np


def shuffle_blocks(
    patients: np.ndarray, groups: np.ndarray, outcomes: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """For each sample, the sample whose outcome it takes.

    A patient's samples move together. Patients change places within their group, and whole groups of one
    shape change places (Winkler et al., "Multi-level block permutation", NeuroImage 2015). Groups whose
    shape no other has can still exchange their outcomes, if each has only one.

    Parameters
    ----------
    patients, groups : ndarray of shape (samples,)
        Equal for the samples of one patient, or of one group. A patient lies within one group.
    outcomes : ndarray of shape (samples,)
        Equal for equal outcomes.
    random : numpy.random.Generator

    Returns
    -------
    ndarray of shape (samples,)
    """
    members: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for sample, (group, patient) in enumerate(zip(groups.tolist(), patients.tolist())):
        members[group][patient].append(sample)
    source = np.arange(len(groups))
    by_shape: dict[tuple[int, ...], list[list[int]]] = defaultdict(list)
    for group in members.values():
        units = sorted(group.values(), key=len)
        for size in sorted(set(map(len, units))) if len(units) > 1 else ():
            alike = np.array([unit for unit in units if len(unit) == size])
            source[alike] = random.permutation(alike)
        by_shape[tuple(map(len, units))].append([sample for unit in units for sample in unit])
    within, lone = source.copy(), []
    for blocks in map(np.array, by_shape.values()):
        source[blocks] = within[random.permutation(blocks)]
        if len(blocks) == 1 and np.ptp(outcomes[blocks]) == 0:
            lone.append(blocks[0])
    for block, other in zip(lone, random.permutation(len(lone))):
        source[block] = np.resize(lone[other], len(block))
    return source
