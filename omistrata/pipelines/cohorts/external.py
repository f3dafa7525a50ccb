"""Score a study's final models on its external cohorts, exactly as `evaluate` would score the saved ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.renaming import with_columns
from omistrata.errors import InputError, examples
from omistrata.evaluation.task_results import TaskResults
from omistrata.pipelines.cohorts.patients import in_both
from omistrata.pipelines.cohorts.study_data import StudyData
from omistrata.pipelines.inference.aligning import Alignment
from omistrata.pipelines.inference.cohort import InferenceCohort
from omistrata.pipelines.inference.scoring import population_of, score_cohort
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.new_samples.alignment import align_features
from omistrata.storage.saved_model import SavedModel
from omistrata.study.cohorts import COHORT_COLUMN
from omistrata.study.schema import Study


def with_external_cohorts(
    results: Deferred[TaskResults],
    task: str,
    model_files: Deferred[dict[str, bytes]],
    study: Study,
    data: Deferred[StudyData],
    trained_on: dict[str, Deferred[np.ndarray]],
) -> Deferred[TaskResults]:
    """A task's results with those of each external cohort. `trained_on` is from `find_training_patients`."""
    scored = {
        name: Job("external", f"task {task} in {name}", Call(_score, study, task, name, model_files, data, shared))
        for name, shared in trained_on.items()
    }
    return Call(_joined, results, scored) if scored else results


def find_training_patients(
    study: Study, data: Deferred[StudyData], training: Cohort
) -> dict[str, Deferred[np.ndarray]]:
    """For each external cohort, which of its samples are of patients in `training`."""
    return {
        name: Job("external", f"the patients of {name}", Call(_training_patients, data, name, training))
        for name in study.external_cohorts
    }


def _training_patients(data: StudyData, name: str, training: Cohort) -> np.ndarray:
    return in_both(data.external[name], training)


def _score(
    study: Study, task: str, name: str, model_files: dict[str, bytes], data: StudyData, trained_on: np.ndarray
) -> TaskResults:
    settings, entry, cohort = study.tasks[task], study.cohorts[name], data.external[name]
    needed = [*settings.scored_columns, *settings.where]
    if absent := [column for column in needed if not cohort.clinical.find(column)]:
        return TaskResults({"not_scored": f"it has no column {examples(absent)}"}, {})
    saved = SavedModel.in_memory(model_files)
    if not any(omics_behind(omics) in cohort.modalities for one in saved.methods for omics in saved.omics_of(one)):
        return TaskResults({"not_scored": "it has none of the task's omics"}, {})
    references = {one: saved.reference(one) for one in saved.all_read if omics_behind(one) in cohort.modalities}
    modalities = {}
    for one, reference in references.items():
        omics = (modality := cohort.modalities[omics_behind(one)]).omics
        matrix = align_features(omics.chunks(), omics.samples, pl.Series(reference.features), omics.sparse)
        modalities[one] = replace(modality, omics=matrix)
    lacking = [column for column in settings.covariates if not cohort.clinical.find(column)]
    blank = pl.Series([None] * len(cohort.samples), dtype=pl.String)
    cohort = replace(
        cohort, modalities=modalities, clinical=with_columns(cohort.clinical, dict.fromkeys(lacking, blank))
    )

    models = saved.models()
    alignment = Alignment(
        align=entry.align or study.align or "auto",
        same_case_mix=entry.case_mix == "same",
        models=list(models.values()),
        transforms={omics: one.transform for omics, one in entry.omics.items()},
        population=population_of(saved, settings),
    )
    notes: list[str] = []
    try:
        inference = InferenceCohort.of(cohort, references, saved.is_numeric, notes.append, alignment)
        results = score_cohort(saved, models, settings, inference, trained_on)
    except InputError as error:
        raise InputError(
            f"The external cohort {name!r}, in the task {task!r}: {error}\n"
            "Once the study is changed, run it with --overwrite: the fitted models are reused."
        ) from error
    return replace(
        results, metrics=results.metrics | {"notes": list(dict.fromkeys([*notes, *results.metrics["notes"]]))}
    )


def _joined(results: TaskResults, external: dict[str, TaskResults]) -> TaskResults:
    """An external cohort's `predictions` go to the table `external`, and each other table to `external_NAME`."""
    tables = [
        ("external" if name == "predictions" else f"external_{name}", _with_cohort(part, cohort))
        for cohort, scored in external.items()
        for name, parts in scored.tables.items()
        for part in parts
    ]
    metrics: dict[str, Any] = results.metrics | {"external": {name: one.metrics for name, one in external.items()}}
    return TaskResults(metrics, results.tables).with_tables(tables)


def _with_cohort(table: pl.DataFrame, cohort: str) -> pl.DataFrame:
    return table.select(pl.lit(cohort).alias(COHORT_COLUMN), pl.exclude(COHORT_COLUMN))
