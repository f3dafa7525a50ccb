"""Each cohort's clinical table in the study's words, and the pooled table of the training cohorts."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.renaming import rename_classes, with_columns
from omistrata.cohort.survival.time_units import DAYS, unit_of
from omistrata.errors import InputError, examples, suggest
from omistrata.study.cohorts import COHORT_COLUMN
from omistrata.study.schema import Study

LARGEST_TIME_RATIO = 12  # of two cohorts' median times; from years to months


def in_study_terms(study: Study, name: str, table: ClinicalTable) -> ClinicalTable:
    """The table of the cohort `name`, with the study's column names, classes and time units, and a `cohort` column."""
    entry = study.cohorts[name]
    for column in entry.columns:
        if column not in study.clinical_columns:
            raise InputError(
                f"The cohort {name!r} has {column!r} under `columns`, and the study uses no such column. Write "
                f"`the study's name: this cohort's name`. {suggest(column, study.clinical_columns)}"
            )
    own_names = {column: column for column in study.clinical_columns if table.find(column)} | entry.columns
    units = {column: task.time_unit or unit_of(column) for task in study.tasks.values() for column in task.durations}
    columns = {}
    for column, own_name in own_names.items():
        own_unit = entry.time_unit or (unit_of(own_name) if column in entry.columns else None)
        if column in units and entry.time_unit and not units[column]:
            raise InputError(f"The cohort {name!r} has a `time_unit`, so the task on {column!r} needs one too.")
        factor = DAYS[own_unit] / DAYS[unit] if own_unit and (unit := units.get(column)) else 1.0
        columns[column] = _portable(table, own_name, factor)
    columns[COHORT_COLUMN] = pl.repeat(name, table.frame.height, eager=True)
    renamed = replace(with_columns(table, columns), decimal=None if table.decimal == "," else table.decimal)
    targets = [task.target for task in study.tasks.values() if task.target in columns and task.task_type.categorical]
    return rename_classes(renamed, list(filter(None, targets)), entry.classes)


def _portable(table: ClinicalTable, column: str, factor: float) -> pl.Series:
    """A column's text, with any numbers times `factor` and written with a point."""
    text = table.text(column)
    if factor == 1 and not (text.str.contains(",").any() and table.is_numeric(column)):
        return text
    numbers = table.numbers(column, table.frame[table.id_columns()[0]].to_list())
    return pl.Series(numbers * factor, nan_to_null=True).cast(pl.String)


def pooled_table(tables: Mapping[str, ClinicalTable]) -> ClinicalTable:
    """The rows of several cohorts' tables, one after the other. A column that a cohort lacks is missing there."""
    frame = pl.concat([table.frame for table in tables.values()], how="diagonal")
    return ClinicalTable(" and ".join(table.place for table in tables.values()), frame)


def check_time_units(study: Study, tables: Mapping[str, ClinicalTable]) -> None:
    """Refuse to pool times that are evidently in different units, unless each cohort states its own."""
    for task in study.tasks.values():
        medians = {}
        for name, table in tables.items():
            times = [table.text(column).cast(float, strict=False) for column in task.durations if table.find(column)]
            if times and (median := pl.concat(times).median()):
                medians[name] = float(np.abs(median))  # type: ignore[arg-type]
        if not medians or all(study.cohorts[name].time_unit for name in medians):
            continue
        if max(medians.values()) >= LARGEST_TIME_RATIO * min(medians.values()):
            listed = ", ".join(f"{median:g} in {name!r}" for name, median in medians.items())
            raise InputError(
                f"The cohorts' times in {examples(task.durations)} seem to be in different units: their medians are "
                f"{listed}. Give each cohort its `time_unit`."
            )
