"""Covariates and strata, from the text of the clinical table."""

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError

MOST_LEVELS = 200


def read_covariates(names: list[str], cohort: Cohort, numeric: dict[str, bool] | None = None) -> dict[str, np.ndarray]:
    """Read covariates as numbers or as categories.

    Parameters
    ----------
    names : list of str
        Columns of the clinical table.
    cohort : Cohort
    numeric : dict of str to bool, optional
        Whether each was numeric when a saved model was trained. By default its values decide.

    Returns
    -------
    dict of str to ndarray of shape (n_samples,)
        Floats, NaN where missing; or lower-case text, empty where missing.
    """
    covariates = {}
    for name in names:
        is_numeric = numeric[name] if numeric else cohort.clinical.is_numeric(name)
        if is_numeric:
            covariates[name] = cohort.clinical.numbers(name, cohort.samples)
            continue
        covariates[name] = np.strings.lower(cohort.clinical.categories(name))
        levels = len(set(covariates[name]) - {""})
        if not numeric and not 0 < levels <= MOST_LEVELS:
            raise InputError(f"The covariate {name!r} has {levels:,} categories; it needs from 1 to {MOST_LEVELS}.")
    return covariates


def read_strata(names: list[str], cohort: Cohort) -> np.ndarray | None:
    """Each sample's stratum: its values of the columns `names`, joined by " / ".

    Returns
    -------
    ndarray of str, of shape (n_samples,), or None
        Empty where a value, or a whole column, is missing. None without any `names`.
    """
    if not names:
        return None
    absent = np.full(len(cohort.samples), "")
    columns = [cohort.clinical.categories(name) if cohort.clinical.find(name) else absent for name in names]
    return np.array([" / ".join(values) if all(values) else "" for values in zip(*columns)], str)
