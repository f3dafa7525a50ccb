"""The clinical columns that groups of patients are described by."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.column_names import words
from omistrata.cohort.covariates import MOST_LEVELS
from omistrata.cohort.survival import endpoints
from omistrata.cohort.survival.dates import DATE
from omistrata.errors import InputError

FEWEST_KNOWN = 10  # patients
MOST_CATEGORIES = 60  # in a column that nobody named
MOST_CODES = 10  # a column of so few whole numbers holds categories
LONGEST_CATEGORY = 80  # characters, on average
# These patterns are for a column's `words`.
ID = r"\b(ids?|uuid|barcode|accession|identifier|mrn)$|^(sample|patient|case|subject|record|row) ?(number|no|nr)$"
NOT_CLINICAL = (
    r"\b(dates?|datetime|year of|dob)\b",
    r"\b(fold|split|partition|holdout|train(ing)?( set)?$|test set)s?\d*\b",
    r"\b(comments?|notes?|remarks?|description|text|url|file\w*|again)\b",
    r"\b(vital|alive|dead|death|deceased|surviv\w+|censor\w*|follow ?up|last contact|futime|fustat)\b",
)
SPLIT = r"(?i)(train(ing)?|test(ing)?|val(id(ation)?)?|dev|hold.?out|held.?out|fold.?\d+)"


def read_annotation(column: str, cohort: Cohort) -> np.ndarray:
    """Read a column as numbers or as categories. A few whole numbers, such as grades or batches, are categories.

    Returns
    -------
    ndarray of shape (n_samples,)
        Floats, NaN where missing; or text, empty where missing.

    Raises
    ------
    InputError
        If a column of numbers holds text, or there are too many categories to test.
    """
    if cohort.clinical.is_numeric(column):
        numbers = cohort.clinical.numbers(column, cohort.samples)
        distinct = np.unique(numbers[~np.isnan(numbers)])
        if len(distinct) > min(MOST_CODES, max(2, is_known(numbers).sum() // 3)) or (distinct % 1).any():
            return numbers
        return np.array(["" if np.isnan(code) else f"{code:.0f}" for code in numbers])
    categories = cohort.clinical.categories(column)
    if (count := len(set(categories.tolist()) - {""})) > MOST_LEVELS:
        raise InputError(f"The column {column!r} has {count:,} categories; `annotate` takes {MOST_LEVELS} at most.")
    return categories


def usable_annotations(cohort: Cohort, besides: Collection[str] = ()) -> dict[str, np.ndarray]:
    """Every column but ids, dates, folds, free text, survival, and those that hardly anyone has or that do not vary.

    Parameters
    ----------
    cohort : Cohort
    besides : collection of str
        More columns to leave out, in any spelling.

    Returns
    -------
    dict of str to ndarray of shape (n_samples,)
        As `read_annotation` gives them.
    """
    clinical = cohort.clinical
    survival = [column for pair in endpoints.survival_columns(clinical).values() for column in pair]
    left_out = {*clinical.named_ids(), *survival, *map(clinical.find, besides)}
    usable = {}
    for column in clinical.frame.columns:
        if column not in left_out and _may_be_clinical(column, clinical):
            with suppress(InputError):  # numbers among text, or a name that two columns have
                values = read_annotation(column, cohort)
                if _tells_patients_apart(column, values, cohort):
                    usable[column] = values
    return usable


def is_known(values: np.ndarray) -> np.ndarray:
    """Which patients have a value of an annotation."""
    return ~np.isnan(values) if values.dtype.kind == "f" else values != ""


def _may_be_clinical(column: str, clinical: ClinicalTable) -> bool:
    cells = clinical.frame[column].drop_nulls()
    if len(cells) < FEWEST_KNOWN or endpoints.endpoint_of(column) or endpoints.is_time(column):
        return False
    if clinical.counts_rows(column) or any(re.search(pattern, words(column)) for pattern in NOT_CLINICAL):
        return False
    dates_or_folds = cells.str.contains(rf"^(\d{{4}}-\d\d|(19|20)\d\d[01]\d[0-3]\d|{DATE}|{SPLIT})$")
    return 2 * dates_or_folds.sum() <= len(cells) and cells.str.len_chars().sum() <= LONGEST_CATEGORY * len(cells)


def _tells_patients_apart(column: str, values: np.ndarray, cohort: Cohort) -> bool:
    """Whether it varies, and yet is no id."""
    known = values[is_known(values)]
    n_distinct = len(np.unique(known))
    if values.dtype.kind != "f":
        return 1 < n_distinct <= min(MOST_CATEGORIES, len(known) // 2)
    is_id = re.search(ID, words(column)) or cohort.clinical.text(column).to_list() == cohort.samples
    return n_distinct > 1 and not is_id
