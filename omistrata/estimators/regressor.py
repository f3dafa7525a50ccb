"""Regression, as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import column_or_1d

from omistrata.errors import InputError
from omistrata.estimators.estimator import OmicsEstimator
from omistrata.tasks.regression import ContinuousTarget


class OmicsRegressor(RegressorMixin, OmicsEstimator):
    """Predict a number, such as tumour purity, from one or more omics, with prediction intervals.

    Parameters
    ----------
    method : str or dict, default "auto"
        A method's name, or a dict of its options as in a study file.
    covariates : str or list of str, default ()
        Columns of X's "clinical" part to use beside the omics.
    coverage : float, default 0.9
        The share of patients whose interval, in `predict_table`, should hold their value. From 0.5 to under 1.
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
    Wolpert, "Stacked generalization", Neural Networks, 1992.

    Angelopoulos and Bates, "A gentle introduction to conformal prediction and distribution-free uncertainty
    quantification", arXiv:2107.07511.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> trait = random.normal(size=80)
    >>> X = trait[:, None] + random.normal(size=(80, 10))
    >>> regressor = OmicsRegressor().fit(X[:60], trait[:60])
    >>> list(regressor.predict_table(X[60:]).columns), regressor.score(X[60:], trait[60:]) > 0.5
    (['predicted', 'lower', 'upper'], True)
    """

    _task_type = "regression"
    _task_keys = {"covariates": "covariates", "coverage": "coverage"}

    def __init__(
        self,
        method: Any = "auto",
        *,
        covariates: Any = (),
        coverage: float = 0.9,
        omics_options: Mapping[str, Any] | None = None,
        gene_ids: Any = None,
        batch: str | None = None,
        align: str | None = None,
        same_case_mix: bool = False,
        explain: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.covariates = covariates
        self.coverage = coverage
        self.omics_options = omics_options
        self.gene_ids = gene_ids
        self.batch = batch
        self.align = align
        self.same_case_mix = same_case_mix
        self.explain = explain
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """Each patient's value, on the scale of y.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        ndarray of shape (n_patients,)
            NaN for a patient who has no usable omics.
        """
        return self.predict_table(X)["predicted"].to_numpy()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², over the patients who get a call.

        Parameters
        ----------
        X, y : as for `fit`
        sample_weight : array-like of shape (n_patients,), optional

        Returns
        -------
        float
        """
        predicted, y, weights = self._to_score(X, y, sample_weight)
        return r2_score(y, predicted, sample_weight=weights)

    def _fit_outcome(self, y: Any, n_patients: int) -> ContinuousTarget:
        y = column_or_1d(y, warn=True).astype(float)
        if not np.isfinite(y).all():
            raise InputError("y has missing or infinite values. Leave those patients out.")
        return ContinuousTarget(y)
