"""What the four estimators share: fitting through `fit_cohort`, and predicting through `InferenceCohort`."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from omistrata.cohort.cohort import Cohort
from omistrata.cohort.covariates import read_covariates
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples, suggest
from omistrata.estimators.inputs import EstimatorInput
from omistrata.models.outcome import Outcome
from omistrata.pipelines.fit_cohort import fit_cohort
from omistrata.pipelines.inference.cohort import InferenceCohort
from omistrata.pipelines.inference.inputs import align
from omistrata.preprocessing.assay import omics_behind
from omistrata.study.parsing import validated
from omistrata.study.task import Task
from omistrata.threads import one_core_each


class OmicsEstimator(BaseEstimator, ABC):
    """A method of a study, fitted in memory and without validation.

    A subclass states its task's settings, and how y becomes an outcome.
    """

    method: Any
    random_state: int

    def __sklearn_tags__(self) -> Any:
        """X may have missing values."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit the preprocessing and the method on all patients.

        Parameters
        ----------
        X : dict of data frames, MuData, result of `as_frame`, or array-like of shape (n_patients, n_features)
            Patients are joined by their exact index, and may lack an omics. A single matrix is one omics.
        y : array-like with a row for each patient
            A pandas object is matched to X's ids.
        groups : array-like of shape (n_patients,), optional
            Keeps the samples of one patient together in the inner folds.

        Returns
        -------
        self
        """
        data = EstimatorInput.of(X)
        y, groups = data.matched(y), data.matched(groups)
        n_patients = len(data.patients)
        if y is not None and len(y) != n_patients:
            raise InputError(f"X has {n_patients:,} patients, and y has {len(y):,}.")
        task = validated(Task, self._task_settings() | {"methods": [self.method]}, "method")
        names = self._covariate_names()
        cohort = data.cohort({name: data.stream(name).matrix() for name in data.omics}, [*names, *task.strata])
        labels = self._stratified(Labels(self._fit_outcome(y, n_patients), np.ones(n_patients, bool)), task, cohort)
        covariates = read_covariates(names, cohort)

        fitted = fit_cohort(cohort, task, labels, covariates, groups=groups, seed=self.random_state)

        self.task_ = task
        self.model_ = fitted.model
        self.omics_ = fitted.omics
        self.omics_references_ = fitted.omics_references
        self.covariate_is_numeric_ = {name: values.dtype.kind == "f" for name, values in covariates.items()}
        self.n_features_by_omics_ = {name: frame.shape[1] for name, frame in data.omics.items()}
        self.n_features_in_ = sum(self.n_features_by_omics_.values())
        return self

    def predict_table(self, X: Any) -> pd.DataFrame:
        """The output columns that `omistrata predict` writes, after the same checks, corrections and imputation.

        Parameters
        ----------
        X : as for `fit`
            With any of the model's omics. Named features are matched by name.

        Returns
        -------
        pandas.DataFrame
            Indexed by patient, in the order of X. A patient who has no usable omics gets nulls.
        """
        check_is_fitted(self)
        data = EstimatorInput.of(X)
        self._check_features(data)
        references = {name: one for name, one in self.omics_references_.items() if omics_behind(name) in data.omics}
        if not references:
            raise InputError(
                f"X has none of the model's omics: {examples(list(map(omics_behind, self.omics_references_)))}."
            )
        matrices = {name: align(name, data.stream(omics_behind(name)), one) for name, one in references.items()}
        cohort = data.cohort(matrices, [*self.covariate_is_numeric_, *self.task_.strata])
        with one_core_each():
            inference = InferenceCohort.of(cohort, references, self.covariate_is_numeric_, warnings.warn)
            table, _ = inference.predict(self.model_, self.omics_, self.task_.coverage)
        return table.to_pandas().set_index(data.patients)

    @abstractmethod
    def predict(self, X: Any) -> np.ndarray:
        """The main output column, of shape (n_patients,)."""

    @abstractmethod
    def _task_settings(self) -> dict[str, Any]:
        """The task as a study file would state it, without its methods. Its column names are never read."""

    @abstractmethod
    def _fit_outcome(self, y: Any, n_patients: int) -> Outcome:
        """Check y, and set the fitted attributes that come from it."""

    def _stratified(self, labels: Labels, task: Task, cohort: Cohort) -> Labels:
        """The labels with their strata, for a type of task that has any."""
        return labels

    def _covariate_names(self) -> list[str]:
        names = getattr(self, "covariates", ())
        return [names] if isinstance(names, str) else list(names)

    def _check_features(self, data: EstimatorInput) -> None:
        expected = self.n_features_by_omics_
        for name, frame in data.omics.items():
            if name not in expected:
                raise InputError(f"The model has no omics {name!r}. {suggest(name, expected)}")
            if isinstance(frame.columns, pd.RangeIndex) and frame.shape[1] != expected[name]:
                raise InputError(f"X has {frame.shape[1]} unnamed features, and the model has {expected[name]}.")

    def _to_score(self, X: Any, y: Any, beside: Any = None) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The predictions, y and any values `beside` them, such as weights, of the patients who get a call."""
        predicted = self.predict(X)
        called = ~pd.isna(predicted)
        if not called.any():
            raise InputError("No patient has omics that the model can use, so there is nothing to score.")
        data = EstimatorInput.of(X)
        y = np.asarray(data.matched(y))
        beside = None if beside is None else np.asarray(data.matched(beside))
        check_consistent_length(predicted, y, beside)
        return predicted[called], y[called], None if beside is None else beside[called]
