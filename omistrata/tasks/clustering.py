"""Clustering: groups of patients, found without an outcome."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.evaluation import metrics
from omistrata.evaluation.assessment import Assessment, Details
from omistrata.evaluation.boundaries import Support, effective_count
from omistrata.evaluation.cluster_warnings import nuisance_warnings, omics_warnings, removal_notes
from omistrata.evaluation.metrics import Draws
from omistrata.evaluation.predictions import Folds, HeldOut, Predictions, repeats
from omistrata.evaluation.scoring import Scorer
from omistrata.evaluation.splits import Split
from omistrata.evaluation.task_results import TaskResults
from omistrata.models.clustering.assignment import ClusterPredictor
from omistrata.models.clustering.nuisances import Nuisance
from omistrata.models.clustering.stability import placed_as_in, stability_by_cluster
from omistrata.models.outcome import Outcome, softmax
from omistrata.models.outputs import Columns, Outputs, RawPredictions, by_patient, take_rows
from omistrata.models.predictor import MethodFit
from omistrata.storage.records import stored
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces.discovery import MOST_CLUSTERS

if TYPE_CHECKING:
    from omistrata.study.task import Task

SURVIVAL_KEYS = {"time", "event", "event_value", "start", "time_unit", "follow_up"}  # they only describe the clusters


@dataclass
class NoOutcome(Outcome):
    """Only patients, numbered in `patients` by their position in the `nuisances`. No score is better than another."""

    patients: np.ndarray
    nuisances: list[Nuisance] = field(default_factory=list)

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        return 0.0, np.zeros_like(scores)

    def strata(self) -> np.ndarray:
        return np.zeros(len(self.patients), int)


@stored("cluster-outputs", fields="clusters has_confidence")
@dataclass
class ClusterOutputs(Outputs):
    """The column `cluster`, one of `clusters`; and its probability, `confidence`, if the method has one."""

    clusters: list[str]
    has_confidence: bool = False

    @property
    def names(self) -> list[str]:
        return self.clusters

    def columns(self, raw: RawPredictions) -> Columns:
        return self.pooled_columns(raw, 1, 0)

    def pooled_columns(self, raw: RawPredictions, n_draws: int, coverage: float) -> Columns:
        if not self.has_confidence:
            return {"cluster": raw.pooled(n_draws).groups}
        proba = by_patient(softmax(raw.scores), n_draws).mean(axis=1)
        return {"cluster": np.array(self.clusters)[proba.argmax(axis=1)], "confidence": proba.max(axis=1)}


class Clustering(TaskType[NoOutcome]):
    """The final model's clusters are the result. The folds' models show how stable they are."""

    name = "clustering"
    required_keys = set()
    optional_keys = {"groups", "annotate"} | SURVIVAL_KEYS
    group_column = "cluster"
    primary = "stability"
    supervised = False

    def check_settings(self, task: "Task") -> None:
        if any(getattr(task, key) for key in SURVIVAL_KEYS) and not (task.time and task.event):
            raise ValueError("the clusters' survival needs both `time` and `event`")

    def read_labels(self, task: "Task", cohort: Cohort) -> Labels:
        return Labels.of(NoOutcome(np.arange(len(cohort.samples))), np.ones(len(cohort.samples), bool))

    def fit_outputs(self, fit: MethodFit, outcome: NoOutcome, params: TaskParams) -> ClusterOutputs:
        return ClusterOutputs(fit.predictor.group_names, isinstance(fit.predictor, ClusterPredictor))

    def headline_scores(self, weights: np.ndarray, truth: NoOutcome, predictions: Predictions) -> Draws:
        """Stability, as `omistrata.models.clustering.stability` defines it."""
        by_cluster = stability_by_cluster(predictions.columns["cluster"], predictions.columns["final"], weights)
        return {"stability": metrics.mean_of_known(by_cluster)}

    def support(self, score: str, truth: NoOutcome, groups: np.ndarray) -> Support:
        return Support(effective_count(groups))

    def assess_method(self, scorer: Scorer, folds: Folds) -> Assessment:
        """`folds` holds the clusters of all the task's patients under each split's model, the final one included."""
        everyone = next(placed for split, placed in folds.items() if split.final)
        final = np.full(len(scorer.groups), "", f"U{len(str(MOST_CLUSTERS))}")
        final[everyone.rows] = everyone.columns["cluster"]
        scored = [split for split in folds if np.isin(split.test, everyone.rows).any()]
        held_out = {split: _as_in_final(split, folds[split], final) for split in scored}
        predictions = repeats(held_out)
        beside_final = [
            replace(repeat, columns=repeat.columns | {"final": final[repeat.rows]}) for repeat in predictions
        ]
        labels = final[everyone.rows]
        names, sizes = np.unique(labels, return_counts=True)
        draws = scorer.headline(beside_final)
        overlaps = _stability_of_each(beside_final)
        if len(names) == 1:  # it would be 1, and mean nothing
            draws, overlaps = {"stability": draws["stability"] * np.nan}, {}
        clusters = {
            name: {"patients": size, "jaccard": overlaps.get(name)}
            for name, size in sorted(zip(names.tolist(), sizes.tolist()), key=lambda item: int(item[0]))
        }
        assert isinstance(scorer.outcome, NoOutcome)
        details = Details(warnings=nuisance_warnings(scorer.outcome.nuisances, everyone.rows, labels))
        stability = scorer.intervals(draws, predictions[0].rows)
        return Assessment({**stability, "clusters": clusters}, predictions, details=details)

    def conclude(self, results: TaskResults) -> TaskResults:
        """Add each method's test of whether there are clusters, and what they rest on."""
        found = deepcopy(results.metrics)
        for test, by_omics in zip(results.tables.get("cluster_test", ()), results.tables.get("cluster_omics", ())):
            label, rows = test["method"][0], by_omics.to_dicts()
            scores = found["methods"][label]
            scores |= {"has_clusters": test["has_clusters"][0], "clusters_p": test["p"][0]}
            found["notes"] += [f"{label}: {note}" for note in removal_notes(rows)]
            found["warnings"] += [f"{label}: {text}" for text in omics_warnings(rows, len(scores["clusters"]))]
        return replace(results, metrics=found)

    def assess_reference(self, scorer: Scorer, label: str) -> Assessment:
        return self.assess_method(scorer, scorer.references[label])


def _as_in_final(split: Split, placed: HeldOut, final: np.ndarray) -> HeldOut:
    """The held-out patients' clusters, each named after the final cluster that its training patients are in."""
    tested = np.isin(placed.rows, split.test)
    clusters = placed_as_in(final[placed.rows], placed.columns["cluster"], tested)
    return HeldOut(placed.rows[tested], take_rows(placed.columns, np.flatnonzero(tested)) | {"cluster": clusters})


def _stability_of_each(repeated: list[Predictions]) -> dict[str, float]:
    """The mean over the repeats, for each final cluster that had a patient held out."""
    held_out, final = ([repeat.columns[name] for repeat in repeated] for name in ("cluster", "final"))
    overlaps: dict[str, list[float]] = {}
    for placed, members in zip(held_out, final):
        by_cluster = stability_by_cluster(placed, members, np.ones((1, len(members))))[0]
        for name, overlap in zip(np.unique(members).tolist(), by_cluster):
            overlaps.setdefault(name, []).append(overlap)
    return {name: float(np.mean(values)) for name, values in overlaps.items()}
