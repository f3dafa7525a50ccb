"""Clusters against the clinical table. It is read here, after the clusters are found, and nowhere before."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort.annotations import read_annotation, usable_annotations
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.cohort.survival import endpoints
from omistrata.errors import InputError
from omistrata.evaluation.clusters.associations import FDR, associations, cross_tables, survival_test
from omistrata.evaluation.survival import statistics
from omistrata.evaluation.task_results import TaskResults
from omistrata.explain.markers.groups import Grouping
from omistrata.study.task import Task
from omistrata.tasks.survival import Survival
from omistrata.tasks.survival_outcome import SurvivalTimes


@dataclass
class Description:
    """What is said of one grouping.

    Attributes
    ----------
    metrics : dict
        More of its method's part of metrics.json.
    tables : dict of str to polars.DataFrame
    notes : list of str
    """

    metrics: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def added_to(self, results: TaskResults, method: str | None) -> TaskResults:
        """A task's results with this description of a method's groups, or with None, of the outcome's classes."""
        metrics = dict(results.metrics)
        metrics["notes"] = list(dict.fromkeys([*metrics["notes"], *self.notes]))
        tables = {name: table for name, table in self.tables.items() if table.height}
        if "markers" in tables:
            metrics["markers"] = True
        if method is not None:
            metrics["methods"] = metrics["methods"] | {method: metrics["methods"][method] | self.metrics}
            tables = {name: table.select(pl.lit(method).alias("method"), pl.all()) for name, table in tables.items()}
        return replace(results, metrics=metrics).with_tables(list(tables.items()))


def check_annotations(task: Task, cohort: Cohort, known: np.ndarray) -> None:
    """Raise InputError if a column that a clustering names cannot be read for the patients whom it is about."""
    if not task.task_type.supervised and (task.annotate or task.time):
        clustered = cohort.take(np.flatnonzero(known))
        for column in task.annotate or ():
            read_annotation(column, clustered)
        if task.time:
            _read_survival(task, clustered)


def annotations_of(task: Task, cohort: Cohort, besides: list[str]) -> dict[str, np.ndarray]:
    """The columns that a task names, or else every usable one but its outcome and those `besides`."""
    if task.annotate is None:
        return usable_annotations(cohort, [*task.outcome_columns, *besides])
    return {cohort.clinical.text(column).name: read_annotation(column, cohort) for column in task.annotate}


def describe_clinically(task: Task, cohort: Cohort, clusters: Grouping, besides: list[str]) -> Description:
    """The clusters' associations, cross-tables and survival.

    Parameters
    ----------
    task : Task
    cohort : Cohort
    clusters : Grouping
        With a single cluster, there is nothing to say.
    besides : list of str
        Columns that are not annotated unless the task names them.
    """
    if len(clusters.names) < 2:
        return Description()
    clustered = cohort.take(clusters.rows)
    description = _survival(task, clustered, clusters)
    if columns := annotations_of(task, clustered, besides):
        tested = associations(columns, clusters.groups)
        ranked = {name: columns[name] for name in tested["column"]}
        description.tables["associations"] = tested
        description.tables["cross_tables"] = cross_tables(ranked, clusters.groups, clusters.names)
        found = tested.filter(pl.col("fdr") < FDR)
        leading = found.row(0, named=True) if found.height else None
        counts = {"tested": tested["p"].count(), "found": found["column"].to_list()}
        description.metrics["associations"] = counts | {"leading": leading}
    return description


def _read_survival(task: Task, cohort: Cohort) -> Labels:
    assert task.time and task.event
    endpoints.check_one_endpoint(list(task.time), task.event, cohort.clinical)
    return Survival().read_labels(task, cohort)


def _survival(task: Task, clustered: Cohort, clusters: Grouping) -> Description:
    """A task that names no column at all gets overall survival, if the table plainly has it."""
    if task.time:
        return _curves(task, _read_survival(task, clustered), clusters)
    if task.annotate is None and (overall := endpoints.survival_columns(clustered.clinical).get("os")):
        named = task.model_copy(update={"time": [overall[0]], "event": overall[1]})
        with suppress(InputError):
            return _curves(named, _read_survival(named, clustered), clusters)
    return Description()


def _curves(task: Task, labels: Labels, clusters: Grouping) -> Description:
    truth, groups = labels.of_known, clusters.groups[labels.known]
    assert isinstance(truth, SurvivalTimes)
    log_rank = survival_test(truth, groups) | {"patients": len(groups), "events": int(truth.event.sum())}
    log_rank |= {"time": ", ".join(task.time or ()), "time_unit": truth.unit}
    notes = [
        f"survival is from {log_rank['time']} and {task.event}, for the {len(groups):,} patients who have both",
        *(note for note in labels.notes if not note.startswith("left out")),  # they are still clustered
        *labels.left_out,
    ]
    curves = pl.DataFrame(statistics.kaplan_meier(truth, groups))
    return Description({"log_rank": log_rank}, {"kaplan_meier": curves}, notes)
