"""Clustering, as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin

from omistrata.estimators.estimator import OmicsEstimator
from omistrata.pipelines.fit_cohort import CohortFit
from omistrata.tasks.clustering import NoOutcome


class OmicsClusterer(ClusterMixin, OmicsEstimator):
    """Find groups of patients in one or more omics, without an outcome, and place new patients in them.

    Parameters
    ----------
    method : str or dict, default "auto"
        A method's name, or a dict of its options as in a study file.
    n_clusters : int, optional
        From 1 to 30. By default it is chosen, and is 1 where `auto` finds no evidence of clusters.
    omics_options : dict, optional
        The study file's `transform`, `scaling`, `lengths`, `features` and `genes`: for all omics, or under the name of
        one, as in ``{"rna": {"transform": "cpm"}}``.
    gene_ids : str or path, optional
        HGNC's table, through which symbols, former symbols, Ensembl and Entrez ids match.
    batch : str, optional
        A column of X's "clinical" part, whose batches `fit` brings to one scale.
    align : {"auto", "cohort", "sample", "none"}, optional
        How new patients from another platform, and any `batch`, are brought to the training scale. By default such
        patients are refused. It may be set after `fit`.
    same_case_mix : bool, default False
        Vouches that a cohort to be aligned holds the same kinds of patient as in training.
    explain : bool, default True
        Whether `fit` finds `feature_importances_`.
    random_state : int, RandomState or None, default 0
        Seeds the inner folds and the method.

    Attributes
    ----------
    labels_ : ndarray of shape (n_patients,)
        The training patients' clusters, numbered from 0, largest first. A saved model does not keep them.
    n_clusters_ : int
    model_ : Model
        The fitted method.
    task_ : Task
        The task's settings.
    omics_ : list of str
        The omics that it uses.
    omics_references_ : dict of str to OmicsReference
        How each omics is prepared and checked.
    n_features_in_ : int
        Over all omics.
    feature_importances_ : ndarray of shape (n_features,)
        Mean absolute SHAP values in training patients. `importance_table` names them.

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

    _task_type = "clustering"
    _task_keys = {"groups": "n_clusters"}

    def __init__(
        self,
        method: Any = "auto",
        *,
        n_clusters: int | None = None,
        omics_options: Mapping[str, Any] | None = None,
        gene_ids: Any = None,
        batch: str | None = None,
        align: str | None = None,
        same_case_mix: bool = False,
        explain: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.n_clusters = n_clusters
        self.omics_options = omics_options
        self.gene_ids = gene_ids
        self.batch = batch
        self.align = align
        self.same_case_mix = same_case_mix
        self.explain = explain
        self.random_state = random_state

    @property
    def n_clusters_(self) -> int:
        """How many clusters there are."""
        return len(self.model_.outputs.names)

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

    def _outcome_columns(self, y: Any) -> dict[str, str]:
        return {}

    def _note_training_patients(self, fitted: CohortFit) -> None:
        assert fitted.clusters is not None
        self.labels_ = np.where(fitted.clusters == "", "0", fitted.clusters).astype(int) - 1

    def _fit_outcome(self, y: Any, n_patients: int) -> NoOutcome:
        return NoOutcome(np.arange(n_patients))
