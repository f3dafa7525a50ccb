"""Keep copies and replicates of a patient, under whatever ids, on one side of every split."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError
from omistrata.evaluation import schemes
from omistrata.evaluation.splits import join_groups
from omistrata.preprocessing.replicates import find_copies
from omistrata.threads import one_core_each

if TYPE_CHECKING:
    from omistrata.study.validation import Validation

MOST_NAMED = 50  # sets of ids in a note


@dataclass
class GroupedCohort:
    """A cohort whose folds can be drawn.

    Attributes
    ----------
    cohort : Cohort
    patients : ndarray of shape (n_samples,)
        Equal for the samples of one patient, by their ids or by their values.
    groups : ndarray of shape (n_samples,)
        Equal for samples that must share a fold: those of one patient, or of one `group_column` value.
    """

    cohort: Cohort
    patients: np.ndarray
    groups: np.ndarray


def group_copies(cohort: Cohort, groups: np.ndarray) -> np.ndarray:
    """Join the groups that hold copies of one patient. Only the omics are read.

    Parameters
    ----------
    cohort : Cohort
    groups : ndarray of shape (n_samples,)
        Equal for samples that are already known to belong together.

    Returns
    -------
    ndarray of shape (n_samples,)
        A number for each group, in the order of the given ones.
    """
    return join_groups(groups, _copies(cohort, None))


def group_cohort(cohort: Cohort, scheme: "Validation", found: dict[str, np.ndarray] | None = None) -> GroupedCohort:
    """Group a study's samples, and say in the cohort's notes which are copies.

    The user's own folds, sites and large groups are never redrawn. Where they separate a patient's
    copies, those of one side are left out: the test side of a split, or else the one with fewer omics.

    Parameters
    ----------
    cohort : Cohort
    scheme : Validation
    found : dict of str to ndarray, optional
        What `find_copies` gives for the samples who have each omics, if that is known already.

    Returns
    -------
    GroupedCohort
    """
    declared = schemes.find_groups(cohort, scheme.group_column)
    copies = _copies(cohort, found)
    unnoticed = [rows for rows in _sets(copies) if len(set(declared[rows])) > 1]
    sides, column = _fixed_sides(cohort, scheme, declared, copies)
    n_omics = np.sum([modality.present for modality in cohort.modalities.values()], axis=0)
    in_training = np.isin(np.strings.lower(sides.astype(str)), list(schemes.TRAIN))
    kept = np.ones(len(declared), bool)
    for rows in unnoticed:
        first = max(rows, key=lambda row: (in_training[row], n_omics[row]))
        kept[rows] = (sides[rows] == sides[first]) | (declared[rows] == declared[first])
    by_id = schemes.find_groups(cohort, None)
    kept = ~np.isin(by_id, by_id[~kept])  # a copy's other samples are of that patient too
    notes = []
    if unnoticed:
        listed = _listed([" = ".join(cohort.samples[row] for row in rows) for rows in unnoticed])
        notes.append(f"by their values, these are copies or replicates of one patient, and share a fold: {listed}")
    if not kept.all():
        listed = _listed([cohort.samples[row] for row in np.flatnonzero(~kept)])
        if len(set(sides[kept])) < 2:
            raise InputError(
                f"The column {column!r} holds out nobody but copies or replicates of other patients: {listed}. "
                "Hold out other patients, or let omistrata draw the folds."
            )
        notes.append(f"left out {int((~kept).sum()):,} copies that {column!r} puts apart from their patient: {listed}")
    rows = np.flatnonzero(kept)
    patients = join_groups(by_id[rows], copies[rows])
    return GroupedCohort(cohort.take(rows).noting(notes), patients, join_groups(declared[rows], copies[rows]))


def _copies(cohort: Cohort, found: dict[str, np.ndarray] | None) -> np.ndarray:
    """A number for each sample, which it shares with its copies in any omics."""
    copies = np.arange(len(cohort.samples))
    with one_core_each():
        for name, modality in cohort.modalities.items():
            rows = np.flatnonzero(modality.present)
            in_this_omics = found[name] if found else find_copies(modality.omics, modality.columns[rows])
            copies = join_groups(copies, _spread(in_this_omics, rows, len(copies)))
    return copies


def _spread(groups_of_rows: np.ndarray, rows: np.ndarray, n_samples: int) -> np.ndarray:
    """Groups of some `rows`, as groups of all. Each other row is alone."""
    groups = np.arange(n_samples) + len(rows)
    groups[rows] = groups_of_rows
    return groups


def _sets(groups: np.ndarray) -> list[np.ndarray]:
    """The rows of each group that has several."""
    order = np.argsort(groups, kind="stable")
    return [rows for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(rows) > 1]


def _fixed_sides(
    cohort: Cohort, scheme: "Validation", declared: np.ndarray, copies: np.ndarray
) -> tuple[np.ndarray, str | None]:
    """For each sample, a side that it may not be moved from; and the column that says so."""
    if column := schemes.scheme_column(scheme):
        return cohort.clinical.categories(column), column
    largest = np.bincount(join_groups(declared, copies)).max()
    if scheme.group_column and largest > max(np.bincount(declared).max(), len(declared) / scheme.folds):
        return declared, scheme.group_column  # joined, its groups would not fit in a fold
    return np.zeros(len(declared), int), None


def _listed(texts: list[str]) -> str:
    more = f"; and {len(texts) - MOST_NAMED:,} more" if len(texts) > MOST_NAMED else ""
    return "; ".join(texts[:MOST_NAMED]) + more
