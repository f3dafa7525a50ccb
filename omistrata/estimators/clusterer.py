"""Clustering, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from omistrata.estimators.estimator import OmicsEstimator
from omistrata.tasks.clustering import NoOutcome


class OmicsClusterer(ClusterMixin, OmicsEstimator):
    """Find groups of patients in one or more omics, without an outcome, and place new patients in them.

    Parameters
    ----------
    method : str or dict, default "auto"
        A method's name, or a dict of its options as in a study file.
    n_clusters : int, optional
        From 1 to 30. By default it is chosen, and is 1 where `auto` finds no evidence of clusters.
    random_state : int, default 0
        Seeds the inner folds and the method.

    Attributes
    ----------
    labels_ : ndarray of shape (n_patients,)
        The training patients' clusters, numbered from 0, largest first.
    n_clusters_ : int
    model_ : Model
        The fitted method.
    task_ : Task
        The settings that it was fitted with.
    omics_ : list of str
        The omics that it uses.
    omics_references_ : dict of str to OmicsReference
        How each omics is prepared and checked.
    n_features_in_ : int
        Over all omics.

    References
    ----------
    von Luxburg, "A tutorial on spectral clustering", Statistics and Computing, 2007.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> centres = 3 * random.normal(size=(2, 10))
    >>> X = np.repeat(centres, [40, 20], axis=0) + random.normal(size=(60, 10))
    >>> np.bincount(OmicsClusterer(n_clusters=2).fit(X).labels_).tolist()
    [40, 20]
    """

    def __init__(self, method: Any = "auto", *, n_clusters: int | None = None, random_state: int = 0) -> None:
        self.method = method
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : dict of data frames, MuData, result of `as_frame`, or array-like of shape (n_patients, n_features)
        y : ignored
        groups : array-like of shape (n_patients,), optional
            Marks the samples of one patient.

        Returns
        -------
        self
        """
        self.labels_ = super().fit(X, None, groups).predict(X)
        self.n_clusters_ = len(self.model_.outputs.names)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each patient's cluster. With `auto`, `predict_table` also gives its `confidence`.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        ndarray of int, of shape (n_patients,)
            -1 for a patient who has no usable omics.
        """
        return self.predict_table(X)["cluster"].fillna("0").to_numpy().astype(int) - 1  # tables count from 1

    def _task_settings(self) -> dict[str, Any]:
        return {"type": "clustering", "groups": self.n_clusters}

    def _fit_outcome(self, y: Any, n_patients: int) -> NoOutcome:
        return NoOutcome(np.arange(n_patients))
