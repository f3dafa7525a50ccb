"""An external cohort's survival times, in the unit of the model that is scored on them."""

import re
from dataclasses import replace

import polars as pl

from omistrata.errors import InputError, examples
from omistrata.models.outcomes import Survival
from omistrata.models.predictor import Model
from omistrata.models.time_scale import unit_mismatch
from omistrata.pipelines.cohort import Cohort
from omistrata.pipelines.labels import Labels, read_labels
from omistrata.study import Task

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
SPELLINGS = {"days": "days?", "weeks": "weeks?|wks?", "months": "months?|mos?|mths?", "years": "years?|yrs?"}


def unit_of(column: str) -> str | None:
    """The unit that a column's name states, as `OS_MONTHS` and `daysToDeath` do. In `os_5_years` it is a horizon."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", column)).lower()
    stated = [unit for unit, spelt in SPELLINGS.items() if re.search(rf"(?<!\d )\b(os|pfs|dfs)?({spelt})\b", words)]
    return stated[0] if len(stated) == 1 else None


def read_survival(task: Task, trained_on: list[str], cohort: Cohort, model: Model) -> tuple[Labels, list[str]]:
    """The cohort's outcome in the model's unit, and a note on each conversion.

    Times are converted where both columns' names state their unit. Otherwise, times that are evidently in another
    unit raise InputError.

    Parameters
    ----------
    task : Task
        With this cohort's column names.
    trained_on : list of str
        The time columns of the training table.
    cohort : Cohort
    model : Model
    """
    units = {unit_of(column) for column in trained_on}
    ours, clinical, notes = units.pop() if len(units) == 1 else None, cohort.clinical, []
    for column in task.time or ():
        if ours and (theirs := unit_of(column)) and theirs != ours:
            times = clinical.numbers(column, cohort.samples) * DAYS[theirs] / DAYS[ours]
            text = pl.Series(clinical.text(column).name, times, nan_to_null=True).cast(pl.String)
            text = text.str.replace(".", clinical.decimal or ".", literal=True)
            clinical = replace(clinical, frame=clinical.frame.with_columns(text))
            notes.append(f"converted {column!r} from {theirs} to {ours}, the unit of the model's times")
    cohort = replace(cohort, clinical=clinical)
    renamed_with_unit = ours and all(unit_of(column) and column not in trained_on for column in task.time or ())
    uncut = read_labels(task.model_copy(update={"follow_up": None}), cohort)
    assert isinstance(uncut.outcome, Survival)
    evidence = unit_mismatch(uncut.outcome.take(uncut.known.nonzero()[0]), model, task.follow_up)
    if evidence and not renamed_with_unit:
        naming = ", or give the column a new name that states its unit, such as 'time_months'" if ours else ""
        raise InputError(
            f"{clinical.place}: the times in {examples(task.time or ())} seem to be in another unit than the model's: "
            f"{evidence}. Convert them to {ours or f'the unit of {examples(trained_on)} in training'}{naming}."
        )
    return read_labels(task, cohort), notes
