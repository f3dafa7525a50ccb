"""Covariates, from the text of the clinical table."""

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError

MOST_LEVELS = 200


def read_covariates(names: list[str], cohort: Cohort, numeric: dict[str, bool] | None = None) -> dict[str, np.ndarray]:
    """Numbers with NaN, or categories. A saved model says which each was."""
    found = {}
    for name in names:
        if numeric[name] if numeric else cohort.clinical.is_numeric(name):
            found[name] = cohort.clinical.numbers(name, cohort.samples)
            continue
        found[name] = np.strings.lower(cohort.clinical.categories(name))
        if not numeric and not 0 < (levels := len(set(found[name]) - {""})) <= MOST_LEVELS:
            raise InputError(f"The covariate {name!r} has {levels:,} categories; it needs from 1 to {MOST_LEVELS}.")
    return found
