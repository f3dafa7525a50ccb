"""Hierarchical clustering of training patients, and a fixed rule that places any other patient."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from omistrata.lazy import lazy_import
from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored

hierarchy = lazy_import("scipy.cluster.hierarchy")
spatial = lazy_import("scipy.spatial.distance")

GROUP_NAMES = {1: ["low"], 2: ["low", "high"], 3: ["low", "medium", "high"]}
MOST_CLUSTERED = 2000  # patients; the rest of a larger cohort is placed like new patients


@dataclass(frozen=True)
class ClusteringConfig:
    groups: int
    distance: str = "canberra"
    linkage: str = "ward"
    factors: int = 0  # how many of the factors most related to survival are used; 0 for all


@stored("cluster-assignment", fields="columns distance members labels spreads names")
@dataclass
class ClusterModel:
    """A patient joins the group with the least mean distance to its members, less half their own mean.

    Under Ward's linkage, that is the nearest centre.
    """

    columns: np.ndarray
    distance: str
    members: np.ndarray
    labels: np.ndarray
    spreads: np.ndarray
    names: list[str]

    def assign(self, x: np.ndarray) -> np.ndarray:
        shares = np.eye(len(self.names))[self.labels] / np.bincount(self.labels)
        parts = np.array_split(np.nan_to_num(x[:, self.columns]), -(-len(x) // MOST_CLUSTERED))
        means = np.vstack([_distances(part, self.members, self.distance) @ shares for part in parts])
        return (means - self.spreads).argmin(axis=1)

    def name(self, x: np.ndarray) -> np.ndarray:
        return np.array(self.names)[self.assign(x)]


def fit_grouping(x: np.ndarray, how: ClusteringConfig, survival: Outcome | None = None) -> ClusterModel:
    """Groups are named by rising hazard if there is an outcome, and numbered by falling size if not."""
    x, columns = np.nan_to_num(x), np.arange(x.shape[1])
    excess = None if survival is None else -survival.loss(np.zeros((len(x), 1)))[1][:, 0]
    if how.factors and excess is not None:
        columns = np.sort(np.argsort(-np.abs(excess @ x) / (x.std(axis=0) + 1e-12), kind="stable")[: how.factors])
    rows = np.arange(0, len(x), -(-len(x) // MOST_CLUSTERED))
    members = x[np.ix_(rows, columns)]
    distances = _distances(members, members, how.distance)
    condensed = spatial.squareform(distances, checks=False)
    labels = np.zeros(len(rows), int)
    if len(rows) > 1:
        tree = hierarchy.linkage(np.sqrt(condensed) if how.linkage == "ward" else condensed, how.linkage)
        labels = hierarchy.fcluster(tree, how.groups, "maxclust") - 1
    if survival is not None and survival.events is not None and excess is not None:
        events = np.bincount(labels, survival.events[rows])
        order = (events + 0.5) / (events - np.bincount(labels, excess[rows]) + 0.5)
        names = GROUP_NAMES[len(order)]
    else:
        order = -np.bincount(labels)
        names = [str(number + 1) for number in range(len(order))]
    labels = np.argsort(np.argsort(order, kind="stable"))[labels]
    shares = np.eye(len(names))[labels] / np.bincount(labels)
    return ClusterModel(columns, how.distance, members, labels, (shares * (distances @ shares)).sum(axis=0) / 2, names)


def _distances(x: np.ndarray, y: np.ndarray, distance: str) -> np.ndarray:
    """Ward's criterion is about squared Euclidean distances; others stand in for those, as in R's ward.D."""
    return np.nan_to_num(
        spatial.cdist(x, y, {"euclidean": "sqeuclidean", "manhattan": "cityblock"}.get(distance, distance))
    )


def match(labels: np.ndarray, reference: np.ndarray) -> tuple[dict[str, str], dict[str, float]]:
    """Pair the groups of two clusterings of the same patients.

    Gives each group's name in the reference, and each reference group's Jaccard overlap with its pair.
    """
    (ours, a), (theirs, b) = (np.unique(part, return_inverse=True) for part in (labels, reference))
    both = np.zeros((len(ours), len(theirs)))
    np.add.at(both, (a, b), 1)
    overlap = both / (both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both)
    paired = overlap.argmax(axis=1)
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    paired[rows], best = columns, np.zeros(len(theirs))
    best[columns] = overlap[rows, columns]
    return dict(zip(ours.tolist(), theirs[paired].tolist())), dict(zip(theirs.tolist(), best.tolist()))
