"""Survival, as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.covariates import read_strata
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError
from omistrata.estimators.estimator import OmicsEstimator
from omistrata.estimators.inputs import EstimatorInput
from omistrata.evaluation.metrics import concordance
from omistrata.study.task import Task
from omistrata.tasks.survival import with_strata
from omistrata.tasks.survival_outcome import SurvivalTimes


class OmicsSurvival(OmicsEstimator):
    """Predict risk, risk groups and survival from one or more omics.

    y has two columns, a time and an event that is 1 or 0; or it is scikit-survival's structured array.

    Parameters
    ----------
    method : str or dict, default "auto"
        A method's name, or a dict of its options as in a study file.
    covariates : str or list of str, default ()
        Columns of X's "clinical" part to use beside the omics.
    strata : str or list of str, default ()
        Columns of X's "clinical" part. Each combination of their values has its own baseline hazard and cut points,
        and patients are compared only within one. A new patient whose stratum is unknown gets those of all
        training patients together.
    n_groups : int, optional
        How many risk groups to form, as `groups` in a study file.
    times : list of float, default ()
        When `predict_table` gives each patient's probability of survival, in the unit of y's times.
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
    Cox, "Regression models and life-tables", Journal of the Royal Statistical Society B, 1972.

    Harrell, Califf, Pryor, Lee and Rosati, "Evaluating the yield of medical tests", JAMA, 1982.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> trait = random.normal(size=80)
    >>> X = trait[:, None] + random.normal(size=(80, 10))
    >>> time = random.exponential(np.exp(-2 * trait))
    >>> y = np.c_[np.minimum(time, 5), time < 5]
    >>> model = OmicsSurvival(times=[1]).fit(X[:60], y[:60])
    >>> "survival_1" in model.predict_table(X[60:]), model.score(X[60:], y[60:]) > 0.6
    (True, True)
    """

    _task_type = "survival"
    _task_keys = {"covariates": "covariates", "strata": "strata", "times": "times", "groups": "n_groups"}

    def __init__(
        self,
        method: Any = "auto",
        *,
        covariates: Any = (),
        strata: Any = (),
        n_groups: int | None = None,
        times: Any = (),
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
        self.strata = strata
        self.n_groups = n_groups
        self.times = times
        self.omics_options = omics_options
        self.gene_ids = gene_ids
        self.batch = batch
        self.align = align
        self.same_case_mix = same_case_mix
        self.explain = explain
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """Each patient's risk, as a log hazard ratio: higher is worse.

        Parameters
        ----------
        X : as for `fit`

        Returns
        -------
        ndarray of shape (n_patients,)
            NaN for a patient who has no usable omics.
        """
        return self.predict_table(X)["risk"].to_numpy()

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C-index, over the patients who get a call, and within any strata.

        Parameters
        ----------
        X, y : as for `fit`

        Returns
        -------
        float
        """
        check_is_fitted(self)
        strata = read_strata(self.task_.strata, EstimatorInput.of(X).cohort({}, self.task_.strata))
        risk, y, strata = self._to_score(X, y, strata)
        truth = replace(_survival_times(y, len(risk)), stratum=strata)
        weights = np.ones((1, len(risk)))
        one_fold = np.zeros(len(risk))
        return float(concordance(weights, truth, risk, one_fold)[0])

    def _stratified(self, labels: Labels, task: Task, cohort: Cohort) -> Labels:
        labels = with_strata(labels, task.strata, cohort)
        for note in labels.left_out:
            warnings.warn(note, stacklevel=3)
        return labels

    def _outcome_columns(self, y: Any) -> dict[str, str]:
        fields = getattr(getattr(y, "dtype", None), "names", None) or ()
        names = list(getattr(y, "columns", fields[::-1]))
        is_named = len(names) == 2 and all(isinstance(name, str) for name in names)
        return dict(zip(("time", "event"), names if is_named else ("time", "event")))

    def _fit_outcome(self, y: Any, n_patients: int) -> SurvivalTimes:
        return _survival_times(y, n_patients)


def _survival_times(y: Any, n_patients: int) -> SurvivalTimes:
    y = np.asarray(y)
    fields = y.dtype.names  # scikit-survival puts the event first
    y = np.c_[y[fields[1]], y[fields[0]]] if fields else y.astype(float)
    if y.shape != (n_patients, 2) or not (np.isfinite(y) & (y >= 0)).all() or not np.isin(y[:, 1], (0, 1)).all():
        raise InputError("y needs two columns: a time that is not negative, and an event that is 0 or 1.")
    return SurvivalTimes(y[:, 0].copy(), y[:, 1].copy())
