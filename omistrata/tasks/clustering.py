"""Clustering: groups of patients, found without an outcome."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.evaluation import metrics
from omistrata.evaluation.assessment import Assessment
from omistrata.evaluation.boundaries import Support, effective_count
from omistrata.evaluation.metrics import Draws
from omistrata.evaluation.predictions import Folds, HeldOut, Predictions, repeats
from omistrata.evaluation.scoring import Scorer
from omistrata.evaluation.splits import Split
from omistrata.models.clustering import match_clusters
from omistrata.models.outcome import Outcome
from omistrata.models.outputs import Columns, Outputs, RawPredictions
from omistrata.models.predictor import MethodFit
from omistrata.storage.records import stored
from omistrata.tasks.task_type import TaskParams, TaskType

if TYPE_CHECKING:
    from omistrata.study.task import Task

SURVIVAL_KEYS = {"time", "event", "event_value", "start", "time_unit", "follow_up"}  # they only describe the clusters


@dataclass
class NoOutcome(Outcome):
    """Only patients, numbered in `patients`. No score is better than another."""

    patients: np.ndarray

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        return 0.0, np.zeros_like(scores)

    def strata(self) -> np.ndarray:
        return np.zeros(len(self.patients), int)


@stored("cluster-outputs", fields="clusters")
@dataclass
class ClusterOutputs(Outputs):
    """The column `cluster`, which holds one of `clusters`."""

    clusters: list[str]

    @property
    def names(self) -> list[str]:
        return self.clusters

    def columns(self, raw: RawPredictions) -> Columns:
        return {"cluster": raw.groups}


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
        return ClusterOutputs(fit.predictor.group_names)

    def headline_scores(self, weights: np.ndarray, truth: NoOutcome, predictions: Predictions) -> Draws:
        """Stability is how often a patient's cluster, from a model that never saw them, is the final model's."""
        return {"stability": metrics.mean(weights, predictions.columns["cluster"] == predictions.columns["final"])}

    def support(self, score: str, truth: NoOutcome, groups: np.ndarray) -> Support:
        return Support(effective_count(groups))

    def assess_method(self, scorer: Scorer, folds: Folds) -> Assessment:
        """`folds` holds the clusters of all the task's patients under each split's model, the final one included."""
        everyone = next(placed for split, placed in folds.items() if split.final)
        final = np.full(len(scorer.groups), "", everyone.columns["cluster"].dtype)
        final[everyone.rows] = everyone.columns["cluster"]
        scored = [split for split in folds if np.isin(split.test, everyone.rows).any()]
        held_out = {split: _as_in_final(split, folds[split], final) for split in scored}
        predictions = repeats(held_out)
        beside_final = [
            replace(repeat, columns=repeat.columns | {"final": final[repeat.rows]}) for repeat in predictions
        ]
        first = predictions[0]
        overlaps = match_clusters(first.columns["cluster"], final[first.rows])[1]
        clusters = {
            name: {"patients": int((final == name).sum()), "jaccard": overlaps.get(name)}
            for name in np.unique(final[everyone.rows]).tolist()
        }
        stability = scorer.intervals(scorer.headline(beside_final), first.rows)
        return Assessment({**stability, "clusters": clusters}, predictions)

    def assess_reference(self, scorer: Scorer, label: str) -> Assessment:
        return self.assess_method(scorer, scorer.references[label])


def _as_in_final(split: Split, placed: HeldOut, final: np.ndarray) -> HeldOut:
    """The held-out patients' clusters, each named after the final cluster that its training patients are in."""
    clusters = placed.columns["cluster"]
    tested = np.isin(placed.rows, split.test)
    names = match_clusters(clusters[~tested], final[placed.rows[~tested]])[0]
    return HeldOut(placed.rows[tested], {"cluster": np.array([names.get(name, name) for name in clusters[tested]])})
