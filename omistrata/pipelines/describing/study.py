"""Describe the groups of every task in a study. Their markers are found in the pass that exports the models."""

from dataclasses import dataclass
from operator import getitem

import numpy as np
import polars as pl

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.cohort.annotations import is_known
from omistrata.cohort.cohort import Cohort
from omistrata.evaluation.clusters.associations import strength
from omistrata.evaluation.predictions import Folds, repeats
from omistrata.evaluation.task_results import TaskResults
from omistrata.explain.biomarkers import GeneSets
from omistrata.explain.markers.aggregator import CompareGroups, OmicsMarkers
from omistrata.explain.markers.groups import Grouping
from omistrata.explain.markers.tables import MarkerTables
from omistrata.pipelines.describing.clinical import Description, annotations_of, describe_clinically
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.experiment import Experiment
from omistrata.pipelines.training.rounds import TrainingResults
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.study.schema import Study
from omistrata.study.task import Task

MOST_BARS = 6  # clinical columns above a heatmap
MOST_BAR_LEVELS = 20


@dataclass(frozen=True, eq=False)
class _Groups:
    """The clusters or risk groups of a method, or without one, a task's classes."""

    task: str
    method: str | None
    grouping: Deferred[Grouping]
    tested: bool  # risk groups are only drawn


def describe_groups(
    scored: dict[str, Job[TaskResults]],
    study: Study,
    experiment: Experiment,
    trained: TrainingResults,
    gene_sets: Deferred[GeneSets],
) -> dict[str, Job[TaskResults]]:
    """Each task's results, with the clinical associations, markers and heatmaps of its groups.

    They must be computed together with the exported models, or their markers take a pass of their own.
    """
    described = dict(scored)
    wanted = [groups for task in study.tasks for groups in _groups_of(task, experiment, trained)]
    found = _compare(wanted, experiment, trained, bool(study.gene_sets)) if study.explain else {}
    assert trained.final
    normalisations = {name: view.normalisation for name, view in trained.final.views.items()}
    besides = list(filter(None, [study.validation.fold_column]))
    for groups in wanted:
        about = (study.tasks[groups.task], experiment.cohort, groups.grouping, besides)
        description = Call(_description, *about, found.get(groups, {}), normalisations, gene_sets)
        call = Call(Description.added_to, description, described[groups.task], groups.method)
        described[groups.task] = Job("describe", f"the groups of task {groups.task}", call)
    return described


def _groups_of(task: str, experiment: Experiment, trained: TrainingResults) -> list[_Groups]:
    """Clusters are the final model's. Risk groups are those of held-out patients, as in their Kaplan-Meier curves."""
    specs = [spec for spec in experiment.of_task(task) if spec.requested]
    task_type, labels = specs[0].params.type, specs[0].labels
    patients = experiment.groups if experiment.patients is None else experiment.patients
    if task_type.categorical:
        classes = task_type.outcome_columns(labels.of_known)["truth"]
        return [_Groups(task, None, Call(Grouping.of, np.flatnonzero(labels.known), classes, patients), tested=True)]
    wanted = []
    for spec in specs if task_type.group_column else ():
        held_out = trained.held_out[spec]
        splits = [split for split in held_out if (split.repeat < 2 if task_type.supervised else split.final)]
        call = Call(_predicted, {split: held_out[split] for split in splits}, task_type.group_column, patients)
        grouping = Job("collect", f"the groups of {spec.label}", call)
        wanted.append(_Groups(task, spec.label, grouping, tested=not task_type.supervised))
    return wanted


def _predicted(folds: Folds, column: str, patients: np.ndarray) -> Grouping:
    predictions = repeats(folds)[0]
    return Grouping.of(predictions.rows, np.asarray(predictions.columns[column]), patients)


def _compare(
    wanted: list[_Groups], experiment: Experiment, trained: TrainingResults, with_abundance: bool
) -> dict[_Groups, dict[str, Deferred[OmicsMarkers]]]:
    assert trained.final
    found: dict[_Groups, dict[str, Deferred[OmicsMarkers]]] = {groups: {} for groups in wanted}
    groupings, tested = [groups.grouping for groups in wanted], [groups.tested for groups in wanted]
    for name, view in trained.final.views.items():
        columns = trained.final.columns(name, np.arange(len(experiment.groups)))
        call = Call(CompareGroups.of, groupings, tested, columns, with_abundance)
        compared: Aggregate[list[OmicsMarkers]] = Aggregate("export", view, Job("collect", f"groups in {name}", call))
        for position, groups in enumerate(wanted):
            found[groups][name] = Call(getitem, compared, position)
    return found


def _description(
    task: Task,
    cohort: Cohort,
    grouping: Grouping,
    besides: list[str],
    found: dict[str, OmicsMarkers],
    normalisations: dict[str, Normalisation],
    gene_sets: GeneSets,
) -> Description:
    description = Description() if task.task_type.supervised else describe_clinically(task, cohort, grouping, besides)
    if not found or len(grouping.names) < 2:
        return description
    features = {name: cohort.modalities[name].omics.features for name in found}
    markers = MarkerTables(grouping, found, features, normalisations)
    shown = grouping.shown()
    patients = cohort.take(shown.rows)
    description.tables |= {
        "markers": markers.markers(),
        "marker_enrichment": markers.enrichment(gene_sets),
        "heatmap": markers.heatmap(),
        "heatmap_patients": _heatmap_patients(patients, shown, grouping, annotations_of(task, patients, besides)),
    }
    return description


def _heatmap_patients(
    patients: Cohort, shown: Grouping, everyone: Grouping, annotations: dict[str, np.ndarray]
) -> pl.DataFrame:
    """A row for each column of the heatmap, with the clinical columns that go most with the groups."""
    fitting = {
        name: values
        for name, values in annotations.items()
        if is_known(values).any() and (values.dtype.kind == "f" or len(set(values) - {""}) <= MOST_BAR_LEVELS)
    }
    strongest = sorted(fitting, key=lambda name: -strength(fitting[name], shown.groups))[:MOST_BARS]
    sizes = np.bincount(everyone.labels)[shown.labels]
    columns = {"sample": patients.samples, "group": shown.groups, "group_size": sizes}
    table = pl.DataFrame(columns | {f"clinical_{name}": fitting[name] for name in strongest}, nan_to_null=True)
    return table.with_columns(pl.col(pl.String).replace("", None))
