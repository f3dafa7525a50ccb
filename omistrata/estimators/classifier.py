"""Classification, as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from omistrata.errors import InputError
from omistrata.estimators.estimator import OmicsEstimator
from omistrata.tasks.classification import ClassLabels


class OmicsClassifier(ClassifierMixin, OmicsEstimator):
    """Predict subtypes or cancer types from one or more omics, with probabilities and prediction sets.

    Parameters
    ----------
    method : str or dict, default "auto"
        A method's name, or a dict of its options as in a study file.
    covariates : str or list of str, default ()
        Columns of X's "clinical" part to use beside the omics.
    coverage : float, default 0.9
        The share of patients whose prediction set, in `predict_table`, should hold their class. From 0.5 to under 1.
    calls : {"likeliest", "balanced"}, default "likeliest"
        "balanced" calls as if the classes were equally common.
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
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
    >>> y = np.where(trait > 0, "basal", "luminal")
    >>> classifier = OmicsClassifier().fit(X[:60], y[:60])
    >>> classifier.classes_.tolist(), classifier.predict_proba(X[60:]).shape
    (['basal', 'luminal'], (20, 2))
    """

    _task_type = "classification"
    _task_keys = {"covariates": "covariates", "coverage": "coverage", "calls": "calls"}

    def __init__(
        self,
        method: Any = "auto",
        *,
        covariates: Any = (),
        coverage: float = 0.9,
        calls: str = "likeliest",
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
        self.calls = calls
        self.omics_options = omics_options
        self.gene_ids = gene_ids
        self.batch = batch
        self.align = align
        self.same_case_mix = same_case_mix
        self.explain = explain
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """Each patient's class.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        ndarray of shape (n_patients,)
            None for a patient who has no usable omics.
        """
        names = self.predict_table(X)["predicted"]
        positions = pd.Index(self.model_.outputs.names).get_indexer(names)
        no_call = positions < 0
        return (
            np.where(no_call, np.array(None), self.classes_[positions]) if no_call.any() else self.classes_[positions]
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each patient's probability of each class.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        ndarray of shape (n_patients, n_classes)
            In the order of `classes_`. NaN for a patient who has no usable omics.
        """
        return self.predict_table(X)[[f"p_{name}" for name in self.model_.outputs.names]].to_numpy()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, over the patients who get a call.

        Parameters
        ----------
        X, y : as for `fit`
        sample_weight : array-like of shape (n_patients,), optional

        Returns
        -------
        float
        """
        predicted, y, weights = self._to_score(X, y, sample_weight)
        return accuracy_score(y, predicted.astype(self.classes_.dtype), sample_weight=weights)

    def _fit_outcome(self, y: Any, n_patients: int) -> ClassLabels:
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
            raise InputError("y has missing or infinite labels. Leave those patients out.")
        if y.dtype.kind == "f" and (y % 1).any():
            raise InputError("Unknown label type: y is continuous. Give classes, or use OmicsRegressor.")
        self.classes_, labels = np.unique(y, return_inverse=True)
        names = [str(label).removesuffix(".0" if isinstance(label, float) else "") for label in self.classes_.tolist()]
        return ClassLabels(labels, names)

    def _about_outcome(self) -> dict[str, Any]:
        return {"classes": self.classes_.tolist(), "classes_dtype": self.classes_.dtype.str}

    def _restore_outcome(self, about: dict[str, Any]) -> None:
        self.classes_ = np.array(about.get("classes", self.model_.outputs.names), about.get("classes_dtype", object))
