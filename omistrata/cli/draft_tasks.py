"""Suggest a study's tasks from its clinical table, as lines of YAML. Each is tried as `check` would try it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from omistrata.cli.draft_targets import WANTED, Target, cancer_type_column, find_targets
from omistrata.cli.yaml_text import comment, listed, quoted
from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.column_names import words
from omistrata.cohort.covariates import read_covariates
from omistrata.cohort.join import join
from omistrata.cohort.survival import endpoints
from omistrata.errors import InputError
from omistrata.evaluation import schemes
from omistrata.storage.matrix import OmicsMatrix
from omistrata.study.parsing import validated
from omistrata.study.task import Task
from omistrata.study.validation import Validation

# In years where there is a choice: the GDC's `age_at_diagnosis` is in days.
AGES = ("age", "age_at_index", "age_at_diagnosis", "years_to_birth", "age_at_initial_pathologic_diagnosis", "age_years")
MOST_SUGGESTIONS = 6

Keys = dict[str, Any]  # of a task


@dataclass
class DraftCohort:
    """A draft's patients, on whom tasks are tried.

    Attributes
    ----------
    omics : dict of str to OmicsMatrix
        Only their ids are used.
    clinical : ClinicalTable
    tissue : {"primary", "tumour"}
    validation : Validation
    """

    omics: Mapping[str, OmicsMatrix]
    clinical: ClinicalTable
    tissue: ids.Tissue
    validation: Validation

    def joined(self, columns: list[str]) -> Cohort:
        """The patients who have omics. Their rows must agree in `columns`."""
        return join(self.omics, self.clinical, self.tissue, used_columns=columns)

    def fault(self, name: str, keys: Keys) -> str:
        """Why `check` would refuse a task, or nothing."""
        try:
            self._try(name, keys)
        except InputError as error:
            return str(error).removeprefix(self.clinical.place).lstrip(":, ")
        return ""

    def _try(self, name: str, keys: Keys) -> None:
        task = validated(Task, keys, name)
        task.check_clinical(self.clinical)
        cohort = self.joined(task.clinical_columns)
        if column := self.validation.fold_column:
            cohort = cohort.take(np.flatnonzero(cohort.clinical.categories(column) != ""))
        cohort = cohort.take(np.flatnonzero(task.read_labels(cohort).known))
        read_covariates(task.covariates, cohort)
        labels = task.read_labels(cohort)
        groups = schemes.find_groups(cohort, None)
        splits = schemes.make_splits(cohort, {name: labels}, groups, self.validation, seed=0)
        schemes.check_learnable(name, task.task_type, labels, splits, groups, len(splits))


@dataclass
class Suggestion:
    """A task of a draft.

    Attributes
    ----------
    name : str
    keys : dict
    remark : str
        Its classes, or what it still needs.
    is_active : bool
    """

    name: str
    keys: Keys
    remark: str = ""
    is_active: bool = False

    def lines(self) -> list[str]:
        """Its lines under `tasks`."""
        keys = (
            f"{key}: {listed(value) if isinstance(value, list) else quoted(value)}" for key, value in self.keys.items()
        )
        line = f"  {'' if self.is_active else '# '}{quoted(self.name)}: {{{', '.join(keys)}}}"
        return [*comment(self.remark, indent=2), line]


def suggest_tasks(cohort: DraftCohort | None) -> list[Suggestion]:
    """The likeliest tasks are switched on, and the others are to be comments."""
    tasks: list[Suggestion] = []
    if cohort is not None:
        clinical = cohort.joined([]).clinical
        tasks += _survival_tasks(cohort, clinical)
        tasks += _target_tasks(cohort, clinical, needed=not any(task.is_active for task in tasks))
    tasks.append(Suggestion("clusters", {"type": "clustering"}, is_active=not any(task.is_active for task in tasks)))
    for position, task in enumerate(tasks):
        if any(task.name == earlier.name for earlier in tasks[:position]):
            task.name += f"_{position}"
    return tasks


def _target_tasks(cohort: DraftCohort, clinical: ClinicalTable, needed: bool) -> list[Suggestion]:
    """The first is switched on if its name suggests a subtype or a response, or if a task is `needed`."""
    targets = find_targets(clinical)
    if sum(target.rank < len(WANTED) for target in targets) >= 3:  # the rest of a large table is of little interest
        targets = [target for target in targets if target.rank < len(WANTED) or not target.classes]
    tasks: list[Suggestion] = []
    for target in targets:
        task = _target_task(target)
        if len(tasks) < MOST_SUGGESTIONS and not cohort.fault(task.name, task.keys):
            task.is_active = not tasks and (target.is_likely or needed)
            tasks.append(task)
    return tasks


def _target_task(target: Target) -> Suggestion:
    name = re.sub(r"[^a-z0-9]+", "_", words(target.column))[:40].strip("_") or "target"
    if not target.classes:
        return Suggestion(name, {"type": "regression", "target": target.column})
    keys: Keys = {"type": "classification", "target": target.column}
    if len(target.classes) < len(target.counts):
        keys["classes"] = target.classes
    return Suggestion(name, keys, json.dumps(dict(target.counts.most_common(8)), ensure_ascii=False))


def _survival_tasks(cohort: DraftCohort, clinical: ClinicalTable) -> list[Suggestion]:
    """A task for each endpoint that has both its time and its event. The first that can run is switched on."""
    age = clinical.find(*AGES)
    has_age = age and f"{age} (again)" not in clinical.frame.columns and clinical.is_numeric(age)
    covariates: list[Keys] = [{"covariates": [age]}, {}] if has_age else [{}]
    cancer_type = cancer_type_column(clinical)
    strata: list[Keys] = [{"strata": [cancer_type]}, {}] if cancer_type else [{}]
    tasks: list[Suggestion] = []
    for endpoint, outcome in _survival_outcomes(clinical).items():
        bare = {"type": "survival"} | outcome
        name = endpoint if tasks else "survival"
        if fault := cohort.fault(name, bare):
            unclear = {"event_value": "FILL_IN"} if "`event_value`" in fault else {}
            tasks.append(Suggestion(name, bare | strata[0] | covariates[0] | unclear, remark=fault))
            continue
        choices = (bare | first | second for first, second in product(strata, covariates))
        keys = next(keys for keys in choices if keys == bare or not cohort.fault(name, keys))
        tasks.append(Suggestion(name, keys, is_active=not any(task.is_active for task in tasks)))
    return tasks


def _survival_outcomes(clinical: ClinicalTable) -> dict[str, Keys]:
    """The keys that name each endpoint's columns. Overall survival comes from dates where it has no durations."""
    outcomes: dict[str, Keys] = {}
    for endpoint, (time, event) in endpoints.survival_columns(clinical).items():
        follow_ups = endpoints.follow_up_columns(clinical) if endpoints.is_death_day(time) else []
        outcomes[endpoint] = {"time": [time, *follow_ups] if follow_ups else time, "event": event}
    start, ends = endpoints.date_columns(clinical)
    if "os" not in outcomes and start and ends and (vital_status := endpoints.event_column(clinical, "os")):
        return {"os": {"start": start, "time": ends, "event": vital_status}} | outcomes
    return outcomes
