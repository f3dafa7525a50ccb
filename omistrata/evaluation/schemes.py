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


def scheme_column(validation: "Validation") -> str | None:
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
    def split(fold: int | str, repeat: int, held: np.ndarray) -> Split:
        return Split(fold, repeat, np.flatnonzero(~held), np.flatnonzero(held))

    if column := scheme_column(validation):
        values = cohort.clinical.categories(column)
        names = _fold_names(cohort, column, values, groups)
        if validation.split_column or {name.lower() for name in names} <= TRAIN | TEST:
            if (
                sorted(name.lower() in TEST for name in names if name.lower() in TRAIN | TEST) != [False, True]
                or len(names) > 2
            ):
                raise InputError(f"The column {column!r} must hold 'train' and 'test'; it holds {examples(names)}.")
            return [split(1, 1, np.isin(np.strings.lower(values), list(TEST)))]
        if not 2 <= len(names) <= MOST_SITES:
            raise InputError(f"The column {column!r} has {len(names):,} values; folds need from 2 to {MOST_SITES}.")
        numbered = all(name.isdecimal() and str(int(name)) == name for name in names)
        return [
            split(int(name) if numbered else name, 1, values == name)
            for name in sorted(names, key=int if numbered else str)
        ]
    labels = np.array([np.where(task.known, task.outcome.strata(), -1) for task in tasks.values()])
    count, strata = 20 if validation.test_fraction else validation.folds, _strata(labels)

    def balanced(folds: np.ndarray) -> np.ndarray:
        return balance(folds, labels, groups) if len(labels) > 1 else folds

    if validation.test_fraction:
        parts = np.random.default_rng(seed).permutation(count)[: round(count * validation.test_fraction)]
        held = np.isin(assign_folds(strata, groups, count, derive(seed, 1)), parts)
        return [split(1, 1, balanced(held.astype(int)) == 1)]
    if (distinct := len(set(groups))) < count:
        raise InputError(
            f"There are {distinct} patients or groups, too few for {count} folds. Lower `validation.folds`."
        )
    repeats = {
        repeat: balanced(assign_folds(strata, groups, count, derive(seed, repeat)))
        for repeat in range(1, validation.repeats + 1)
    }
    return [split(fold + 1, repeat, folds == fold) for repeat, folds in repeats.items() for fold in range(count)]


def _fold_names(cohort: Cohort, column: str, values: np.ndarray, groups: np.ndarray) -> list[str]:
    first: dict[int, int] = {}
    for row, group in enumerate(groups.tolist()):
        if values[other := first.setdefault(group, row)] != values[row]:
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
    """`least` is the number of patients that a class needs."""
    task_type.check_outcome(name, labels.of_known, least)
    if len(splits) == 1 and splits[0].test.size and not labels.known[splits[0].test].any():
        raise InputError(f"Task {name!r}: no test patient has this outcome.")
    for split in splits:
        rows = split.train[labels.known[split.train]]
        part, where = labels.outcome.take(rows), "" if split.final else f" outside fold {split.fold}"
        if len(rows) < FEWEST_PATIENTS or len(set(groups[rows])) < 2:
            raise InputError(
                f"Task {name!r} has {len(rows)} patients with omics and an outcome{where}, in {len(set(groups[rows]))} "
                f"groups. Training needs {FEWEST_PATIENTS} patients and 2 groups."
            )
        task_type.check_training(name, part, where)
