"""Who is held out when. All tasks of a study share these splits, and so share their passes and encoders."""

from typing import TYPE_CHECKING

import numpy as np

from omistrata.cohort.cohort import FEWEST_PATIENTS, Cohort
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples
from omistrata.evaluation.splits import Split, assign_folds, balance, join_groups
from omistrata.seeds import derive

if TYPE_CHECKING:
    from omistrata.study.validation import Validation
    from omistrata.tasks.task_type import TaskType

TRAIN, TEST = {"train", "training"}, {"test", "testing"}
MOST_SITES = 200
PARTS = 20  # a `test_fraction` is a whole number of these stratified parts


def scheme_column(validation: "Validation") -> str | None:
    """The clinical column that decides who is held out, if any does."""
    return validation.fold_column or validation.site_column or validation.split_column


def find_groups(cohort: Cohort, column: str | None) -> np.ndarray:
    """A number for each sample. Samples of one patient, or with one value of `column`, share theirs."""
    patients = np.unique(cohort.patients(), return_inverse=True)[1]
    if column is None:
        return patients
    values = cohort.clinical.categories(column)
    alone = -1 - np.arange(len(values))
    return join_groups(patients, np.where(values != "", np.unique(values, return_inverse=True)[1], alone))


def make_splits(
    cohort: Cohort, tasks: dict[str, Labels], groups: np.ndarray, validation: "Validation", seed: int
) -> list[Split]:
    """The held-out splits of a study, from a clinical column or drawn at random.

    Parameters
    ----------
    cohort : Cohort
    tasks : dict of str to Labels
        Drawn folds are stratified by all their outcomes.
    groups : ndarray of shape (n_samples,)
        Samples with one value stay on one side of every split.
    validation : Validation
    seed : int

    Returns
    -------
    list of Split
        Without the final fit.
    """
    if column := scheme_column(validation):
        return _given_splits(cohort, column, groups, train_and_test=bool(validation.split_column))
    labels = np.array([np.where(task.known, task.outcome.strata(), -1) for task in tasks.values()])
    return _drawn_splits(labels, groups, validation, seed)


def _split(fold: int | str, repeat: int, is_test: np.ndarray) -> Split:
    return Split(fold, repeat, train=np.flatnonzero(~is_test), test=np.flatnonzero(is_test))


def _given_splits(cohort: Cohort, column: str, groups: np.ndarray, train_and_test: bool) -> list[Split]:
    """Each value of the column is held out in turn, unless the values are "train" and "test"."""
    values = cohort.clinical.categories(column)
    names = _fold_names(cohort, column, values, groups)
    lower = {name.lower() for name in names}
    if train_and_test or lower <= TRAIN | TEST:
        if len(names) != 2 or not lower & TRAIN or not lower & TEST:
            raise InputError(f"The column {column!r} must hold 'train' and 'test'; it holds {examples(names)}.")
        return [_split(1, 1, np.isin(np.strings.lower(values), list(TEST)))]
    if not 2 <= len(names) <= MOST_SITES:
        raise InputError(f"The column {column!r} has {len(names):,} values; folds need from 2 to {MOST_SITES}.")
    if all(name.isdecimal() and str(int(name)) == name for name in names):
        return [_split(int(name), 1, values == name) for name in sorted(names, key=int)]
    return [_split(name, 1, values == name) for name in names]


def _drawn_splits(labels: np.ndarray, groups: np.ndarray, validation: "Validation", seed: int) -> list[Split]:
    """`labels` has the shape (n_tasks, n_samples), with −1 where a task lacks the patient."""
    strata = _strata(labels)

    def balanced(folds: np.ndarray) -> np.ndarray:
        return balance(folds, labels, groups) if len(labels) > 1 else folds

    if validation.test_fraction:
        test_parts = np.random.default_rng(seed).permutation(PARTS)[: round(PARTS * validation.test_fraction)]
        is_test = np.isin(assign_folds(strata, groups, PARTS, derive(seed, 1)), test_parts)
        return [_split(1, 1, balanced(is_test.astype(int)) == 1)]
    n_folds = validation.folds
    if (n_groups := len(set(groups))) < n_folds:
        raise InputError(
            f"There are {n_groups} patients or groups, too few for {n_folds} folds. Lower `validation.folds`."
        )
    splits = []
    for repeat in range(1, validation.repeats + 1):
        folds = balanced(assign_folds(strata, groups, n_folds, derive(seed, repeat)))
        splits += [_split(fold + 1, repeat, folds == fold) for fold in range(n_folds)]
    return splits


def _fold_names(cohort: Cohort, column: str, values: np.ndarray, groups: np.ndarray) -> list[str]:
    """The column's values in order. It is an error if they divide a group."""
    first: dict[int, int] = {}
    for row, group in enumerate(groups.tolist()):
        other = first.setdefault(group, row)
        if values[other] != values[row]:
            raise InputError(
                f"{cohort.samples[other]!r} and {cohort.samples[row]!r} are of one patient or group, but the column "
                f"{column!r} puts them in {str(values[other])!r} and {str(values[row])!r}. Put them in one."
            )
    return sorted(set(values.tolist()))


def _strata(by_task: np.ndarray) -> np.ndarray:
    """Each patient's rarest label among the tasks, and within that their labels in the first three."""
    labels = np.where(by_task >= 0, by_task * len(by_task) + np.arange(len(by_task))[:, None], -1)
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    rarest = np.where(labels < 0, np.inf, counts[inverse.reshape(labels.shape)]).argmin(axis=0)
    ordered = np.vstack([labels[rarest, np.arange(labels.shape[1])], labels[:3]])
    return np.unique(ordered, axis=1, return_inverse=True)[1].ravel()


def check_learnable(
    name: str, task_type: "TaskType", labels: Labels, splits: list[Split], groups: np.ndarray, least: int
) -> None:
    """Raise InputError unless every training set of a task can be learnt from.

    Parameters
    ----------
    name : str
        The task's, for the message.
    task_type : TaskType
    labels : Labels
    splits : list of Split
    groups : ndarray of shape (n_samples,)
    least : int
        The number of patients that a class needs.
    """
    task_type.check_outcome(name, labels.of_known, least)
    if len(splits) == 1 and splits[0].test.size and not labels.known[splits[0].test].any():
        raise InputError(f"Task {name!r}: no test patient has this outcome.")
    for split in splits:
        rows = split.train[labels.known[split.train]]
        where = "" if split.final else f" outside fold {split.fold}"
        if len(rows) < FEWEST_PATIENTS or len(set(groups[rows])) < 2:
            raise InputError(
                f"Task {name!r} has {len(rows)} patients with omics and an outcome{where}, in {len(set(groups[rows]))} "
                f"groups. Training needs {FEWEST_PATIENTS} patients and 2 groups."
            )
        task_type.check_training(name, labels.outcome.take(rows), where)
