"""A frozen clustering in another cohort: who goes where, which clusters are reproduced, and what they go with."""

from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples
from omistrata.evaluation.clusters.reproducibility import reproducibility
from omistrata.evaluation.grouping import group_copies
from omistrata.evaluation.schemes import find_groups
from omistrata.evaluation.task_results import TaskResults
from omistrata.explain.markers.groups import Grouping
from omistrata.models.outputs import take_rows
from omistrata.models.predictor import Model
from omistrata.pipelines.describing.clinical import check_annotations, describe_clinically
from omistrata.pipelines.inference.cohort import InferenceCohort
from omistrata.preprocessing.projection import ModelInputs
from omistrata.study.task import Task
from omistrata.tasks.clustering import SURVIVAL_KEYS

WIDELY_MEASURED = 0.8  # of the patients who have the commonest omics


def assign_clusters(
    settings: Task, inference: InferenceCohort, labels: Labels, placed: dict[str, tuple[Model, ModelInputs]]
) -> TaskResults:
    """Assign the patients, test each cluster, and repeat the clinical associations.

    Parameters
    ----------
    settings : Task
        With this cohort's column names. Columns that the cohort lacks are passed over, with a note.
    inference : InferenceCohort
    labels : Labels
        Known for the patients to assign.
    placed : dict of str to (Model, ModelInputs)
        By method.

    Returns
    -------
    TaskResults
    """
    cohort, rows = inference.cohort, np.flatnonzero(labels.known)
    task, notes = _as_far_as_possible(settings, cohort, labels.known)
    for note in notes:
        inference.warn(note)
    patients = group_copies(cohort, find_groups(cohort, None))
    metrics: dict[str, Any] = {"type": settings.type, "primary": "in_group_proportion", "patients": len(rows)}
    metrics |= {"covariates": [], "notes": [*labels.notes, *notes], "warnings": []}
    results = TaskResults(metrics | {"methods": {name: {} for name in placed}, "references": {}}, {})
    for method, (model, inputs) in placed.items():
        columns = take_rows(inference.columns(model, inputs, settings.coverage), rows)
        clusters = np.asarray(columns["cluster"])
        grouping = Grouping.of(rows, clusters, patients)
        description = describe_clinically(task, cohort, grouping, [])
        tested = _test_clusters(inputs, grouping, model.outputs.names)
        by_cluster = {name: {"patients": int((clusters == name).sum())} | test for name, test in tested.items()}
        description.metrics |= {"in_group_proportion": _overall(by_cluster), "reproducibility": by_cluster}
        description.tables["reproducibility"] = pl.DataFrame(
            [{"cluster": name} | row for name, row in by_cluster.items()]
        ).cast({pl.Null: pl.Float64})
        assigned = pl.DataFrame({"sample": [cohort.samples[row] for row in rows], "method": method} | columns)
        results = description.added_to(results, method).with_tables([("predictions", assigned)])
    return results


def _as_far_as_possible(task: Task, cohort: Cohort, known: np.ndarray) -> tuple[Task, list[str]]:
    """The task without the annotations and the survival that this cohort cannot give, and notes that say so."""
    notes = []
    if absent := [column for column in task.annotate or () if not cohort.clinical.find(column)]:
        notes.append(f"this cohort has no {examples(absent)} to annotate")
        task = task.model_copy(update={"annotate": [column for column in task.annotate or () if column not in absent]})
    try:
        check_annotations(task.model_copy(update={"annotate": []}), cohort, known)
    except InputError as error:
        notes.append(f"the task's survival columns were not used: {str(error).rstrip('. ')}")
        task = task.model_copy(update=dict.fromkeys(SURVIVAL_KEYS))
    return task, notes


def _test_clusters(inputs: ModelInputs, grouping: Grouping, names: list[str]) -> dict[str, dict[str, Any]]:
    """On the omics that most patients have, weighted equally, and the patients who have all of those.

    Patients who lack the same omics would otherwise look like a cluster.
    """
    read = {projection.omics: inputs.present[projection.omics][grouping.rows] for projection in inputs.values}
    commonest = max(read.values(), key=np.count_nonzero)
    used = [name for name, present in read.items() if present[commonest].mean() >= WIDELY_MEASURED]
    complete = np.all([read[name] for name in used], axis=0)
    rows, parts = grouping.rows[complete], []
    for name in used:
        part = np.hstack([values[rows] for projection, values in inputs.values.items() if projection.omics == name])
        parts.append(part / (np.sqrt(part.var(axis=0).sum()) or 1))
    return reproducibility(np.hstack(parts), grouping.groups[complete], names)


def _overall(by_cluster: dict[str, dict[str, Any]]) -> dict[str, float | None]:
    """The mean over the patients of the tested clusters."""
    tested = [(row["in_group_proportion"], row["patients"]) for row in by_cluster.values() if row["p"] is not None]
    value = float(np.average([share for share, _ in tested], weights=[n for _, n in tested])) if tested else None
    return {"value": value, "low": None, "high": None}
