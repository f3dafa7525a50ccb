"""Which samples of a study were measured together, and whether those batches hold the same kinds of patient."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.errors import examples
from omistrata.preprocessing.cohort_effects.aligner import FEWEST_IN_COHORT, Align
from omistrata.study.cohorts import COHORT_COLUMN
from omistrata.study.schema import Study
from omistrata.tasks.classification import ClassLabels

ABSENT, COMMON = 0.03, 0.25  # shares of a cohort's patients


@dataclass(frozen=True)
class Batches:
    """The cohorts and batches that a study corrects for.

    Attributes
    ----------
    labels : ndarray of str, of shape (n_samples,)
    align : {"auto", "cohort", "sample"}
    other_case_mix : str
        In words, a cohort that lacks classes which are common in the others; empty if there is none.
    """

    labels: np.ndarray
    align: Align
    other_case_mix: str = ""

    @classmethod
    def of(cls, study: Study, cohort: Cohort, labels: Mapping[str, Labels]) -> "Batches | None":
        """None if there is nothing to correct. A `batch_column` is corrected only where the study sets `align`."""
        columns = [COHORT_COLUMN] if study.cohorts else []
        if study.align and study.validation.batch_column:
            columns.append(study.validation.batch_column)
        if study.align == "none" or not columns:
            return None
        values = np.array([cohort.clinical.categories(column) for column in columns]).T
        names = np.array(["/".join(row) for row in values])
        other_case_mix = _other_case_mix(study, values[:, 0], labels) if study.cohorts else ""
        return cls(names, study.align or "auto", other_case_mix) if len(set(names)) > 1 else None


def absent_classes(names: list[str], found: np.ndarray, expected: np.ndarray) -> list[str]:
    """The classes that hardly any of some patients are `found` to have, if together they are common in `expected`.

    Both hold positions in `names`, for any number of patients.
    """
    if len(found) < FEWEST_IN_COHORT or not len(expected):
        return []
    found_shares, expected_shares = (np.bincount(one, minlength=len(names)) / len(one) for one in (found, expected))
    absent = (found_shares < ABSENT) & (expected_shares > 2 * ABSENT)
    return [name for name, lacked in zip(names, absent) if lacked] if expected_shares[absent].sum() >= COMMON else []


def _other_case_mix(study: Study, cohorts: np.ndarray, labels: Mapping[str, Labels]) -> str:
    for task, of_task in labels.items():
        if not isinstance(outcome := of_task.outcome, ClassLabels):
            continue
        for name in (name for name, entry in study.training_cohorts.items() if not entry.case_mix):
            own, others = (outcome.labels[of_task.known & rows] for rows in (cohorts == name, cohorts != name))
            if absent := absent_classes(outcome.names, own, others):
                return f"{name!r} has next to no patients of {examples(absent)} in the task {task!r}"
    return ""
