"""The null distribution of a cross-validated score: outcomes shuffled within folds, and the p-value that they give."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from omistrata.cohort.labels import Labels
from omistrata.evaluation.shuffling import shuffle_blocks
from omistrata.evaluation.splits import Split
from omistrata.models.outcome import rows_of_each


def shuffle_within_folds(
    labels: Labels, splits: list[Split], patients: np.ndarray, groups: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw, for each sample, the sample whose outcome it gets. The samples of a patient or group move together.

    Parameters
    ----------
    labels : Labels
        Samples without an outcome keep their place, and the others stay within any stratum.
    splits : list of Split
        Of one repeat. The training patients of a single split count as a fold.
    patients, groups : ndarray of int, of shape (n_samples,)
    random : numpy.random.Generator

    Returns
    -------
    ndarray of int, of shape (n_samples,)
    """
    values = [getattr(labels.outcome, field.name) for field in fields(labels.outcome)]
    columns = np.array([value for value in values if isinstance(value, np.ndarray)])
    outcome_codes = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
    folds = [split.test for split in splits]
    if len(splits) == 1:
        folds.append(splits[0].train)
    source = np.arange(len(labels.known))
    for fold in folds:
        known = fold[labels.known[fold]]
        for within in rows_of_each(labels.outcome.take(known).within_strata(np.zeros(len(known)))):
            rows = known[within]
            source[rows] = rows[shuffle_blocks(patients[rows], groups[rows], outcome_codes[rows], random)]
    return source


def permutation_p_value(observed: float, permuted: Sequence[float]) -> float:
    """The p-value of a statistic for which higher is better, which is never 0 (Phipson and Smyth, 2010).

    Ties and NaN count against the observed value.

    Examples
    --------
    >>> permutation_p_value(0.8, [0.5, 0.8, 0.6])
    0.5
    """
    return (1 + sum(not value < observed for value in permuted)) / (1 + len(permuted))
