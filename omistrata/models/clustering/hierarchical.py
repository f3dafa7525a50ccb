"""Hierarchical clustering of training patients, and a fixed rule that places any other patient."""

from dataclasses import dataclass

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored

hierarchy = lazy_import("scipy.cluster.hierarchy")
spatial = lazy_import("scipy.spatial.distance")

GROUP_NAMES = {1: ["low"], 2: ["low", "high"], 3: ["low", "medium", "high"]}
MOST_CLUSTERED = 2000  # patients; the rest of a larger cohort is placed like new patients


@dataclass(frozen=True)
class ClusteringConfig:
    """The settings of a hierarchical clustering.

    Attributes
    ----------
    groups : int
    distance, linkage : str
        As in `omistrata.tune_spaces.tensor.GroupsSpace`.
    factors : int
        How many of the columns most related to survival are used; 0 for all.
    """

    groups: int
    distance: str = "canberra"
    linkage: str = "ward"
    factors: int = 0


@stored("cluster-assignment", fields="columns distance members labels spreads names")
@dataclass
class ClusterModel:
    """A patient joins the group with the least mean distance to its members, less half their own mean.

    Under Ward's linkage, that is the nearest centre.

    Attributes
    ----------
    columns : ndarray of int
        Those that distances are measured on.
    distance : str
    members : ndarray of shape (n_members, len(columns))
        The training patients who were clustered.
    labels : ndarray of int, of shape (n_members,)
    spreads : ndarray of shape (n_groups,)
        Half the mean distance within each group.
    names : list of str
    """

    columns: np.ndarray
    distance: str
    members: np.ndarray
    labels: np.ndarray
    spreads: np.ndarray
    names: list[str]

    def assign(self, x: np.ndarray) -> np.ndarray:
        """Each patient's group, as an index into `names`, from `x` of shape (n_patients, n_columns)."""
        shares = np.eye(len(self.names))[self.labels] / np.bincount(self.labels)
        parts = np.array_split(np.nan_to_num(x[:, self.columns]), -(-len(x) // MOST_CLUSTERED))
        means = np.vstack([_distances(part, self.members, self.distance) @ shares for part in parts])
        return (means - self.spreads).argmin(axis=1)

    def name(self, x: np.ndarray) -> np.ndarray:
        """Like `assign`, but the groups' names."""
        return np.array(self.names)[self.assign(x)]


def fit_clusters(x: np.ndarray, config: ClusteringConfig, survival: Outcome | None = None) -> ClusterModel:
    """Cluster patients hierarchically.

    Parameters
    ----------
    x : ndarray of shape (n_patients, n_columns)
        NaN counts as 0, the mean.
    config : ClusteringConfig
    survival : Outcome, optional
        With it, groups are named by rising hazard. Without, they are numbered by falling size.

    Returns
    -------
    ClusterModel

    Examples
    --------
    >>> x = np.array([[0.0], [1], [2], [10], [11]])
    >>> fit_clusters(x, ClusteringConfig(2, "euclidean")).name(np.array([[9.0], [3]])).tolist()
    ['2', '1']
    """
    x = np.nan_to_num(x)
    columns = np.arange(x.shape[1])
    # Martingale residuals: each patient's events, less those expected of the average patient.
    excess = None if survival is None else -survival.loss(np.zeros((len(x), 1)))[1][:, 0]
    if config.factors and excess is not None:
        columns = np.sort(np.argsort(-np.abs(excess @ x) / (x.std(axis=0) + 1e-12), kind="stable")[: config.factors])
    rows = np.arange(0, len(x), -(-len(x) // MOST_CLUSTERED))
    members = x[np.ix_(rows, columns)]
    distances = _distances(members, members, config.distance)
    condensed = spatial.squareform(distances, checks=False)
    labels = np.zeros(len(rows), int)
    if len(rows) > 1:
        tree = hierarchy.linkage(np.sqrt(condensed) if config.linkage == "ward" else condensed, config.linkage)
        labels = hierarchy.fcluster(tree, config.groups, "maxclust") - 1
    if survival is not None and survival.events is not None and excess is not None:
        events = np.bincount(labels, survival.events[rows])
        order = (events + 0.5) / (events - np.bincount(labels, excess[rows]) + 0.5)
        names = GROUP_NAMES[len(order)]
    else:
        order = -np.bincount(labels)
        names = [str(number + 1) for number in range(len(order))]
    labels = np.argsort(np.argsort(order, kind="stable"))[labels]
    shares = np.eye(len(names))[labels] / np.bincount(labels)
    spreads = (shares * (distances @ shares)).sum(axis=0) / 2
    return ClusterModel(columns, config.distance, members=members, labels=labels, spreads=spreads, names=names)


def _distances(x: np.ndarray, y: np.ndarray, distance: str) -> np.ndarray:
    """Ward's criterion is about squared Euclidean distances; others stand in for those, as in R's ward.D."""
    return np.nan_to_num(
        spatial.cdist(x, y, {"euclidean": "sqeuclidean", "manhattan": "cityblock"}.get(distance, distance))
    )
