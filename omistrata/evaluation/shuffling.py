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
    patients, groups : ndarray of shape (n_samples,)
        Equal for the samples of one patient, or of one group. A patient lies within one group.
    outcomes : ndarray of shape (n_samples,)
        Equal for equal outcomes.
    random : numpy.random.Generator

    Returns
    -------
    ndarray of shape (n_samples,)
    """
    members: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for sample, (group, patient) in enumerate(zip(groups.tolist(), patients.tolist())):
        members[group][patient].append(sample)
    source = np.arange(len(groups))
    by_shape: dict[tuple[int, ...], list[list[int]]] = defaultdict(list)
    for group in members.values():
        by_patient = sorted(group.values(), key=len)
        for size in sorted(set(map(len, by_patient))) if len(by_patient) > 1 else ():
            alike = np.array([samples for samples in by_patient if len(samples) == size])
            source[alike] = random.permutation(alike)
        by_shape[tuple(map(len, by_patient))].append([sample for samples in by_patient for sample in samples])
    within = source.copy()
    lone = []  # groups of a shape of their own, with one outcome
    for blocks in map(np.array, by_shape.values()):
        source[blocks] = within[random.permutation(blocks)]
        if len(blocks) == 1 and np.ptp(outcomes[blocks]) == 0:
            lone.append(blocks[0])
    for block, other in zip(lone, random.permutation(len(lone))):
        source[block] = np.resize(lone[other], len(block))
    return source
