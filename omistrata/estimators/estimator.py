"""What the four estimators share: fitting through `fit_cohort`, and predicting through `InferenceCohort`."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from omistrata.cohort.cohort import FEWEST_PATIENTS, Cohort
from omistrata.cohort.gene_ids import Aliases
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples, suggest
from omistrata.estimators.fitting import feature_table, prepared_omics, tissues_of
from omistrata.estimators.inputs import EstimatorInput
from omistrata.estimators.latents import latent_names, latent_values
from omistrata.estimators.parameters import StudyParameters
from omistrata.estimators.saving import FittedState
from omistrata.models.outcome import Outcome
from omistrata.pipelines.fit_cohort import CohortFit, fit_cohort
from omistrata.pipelines.inference.aligning import Alignment
from omistrata.pipelines.inference.cohort import InferenceCohort
from omistrata.pipelines.inference.inputs import align
from omistrata.preprocessing.assay import omics_behind
from omistrata.readers.gene_ids import read_gene_ids
from omistrata.storage import files
from omistrata.storage.saved_model import SavedModel
from omistrata.study.parsing import validated
from omistrata.study.task import Task
from omistrata.threads import one_core_each


class OmicsEstimator(TransformerMixin, StudyParameters, ABC):
    """A method of a study, fitted in memory and without cross-validation.

    A subclass states its type of task, the parameters behind that task's keys, and how y becomes an outcome.
    """

    def __sklearn_tags__(self) -> Any:
        """X may be sparse, and may have missing values."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.required = self._task_type != "clustering"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit the preprocessing and the method on all patients.

        Parameters
        ----------
        X : dict of data frames or AnnData, MuData, result of `as_frame`, or matrix
            Each is patients × features. Patients are joined by their exact index, and may lack an omics.
        y : array-like with a row for each patient
            A pandas object is matched to X's ids, and its name is the column that `omistrata evaluate` looks for.
            A clusterer ignores it.
        groups : array-like of shape (n_patients,), optional
            Keeps the samples of one patient together in the inner folds.

        Returns
        -------
        self
        """
        self.__dict__.pop("_state", None)  # a fit that fails must not leave the old model with new classes
        data = EstimatorInput.of(X)
        study = self._study(list(data.omics), self._outcome_columns(y), tissues_of(data))
        (task,) = study.tasks.values()
        if y is None and task.task_type.supervised:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = data.in_order(y, "y") if task.task_type.supervised else None
        groups = data.in_order(groups, "groups")
        n_patients = len(data.patients)
        outcome = self._fit_outcome(y, n_patients)
        if n_patients < FEWEST_PATIENTS:
            raise InputError(
                f"X has {n_patients} sample{'s' * (n_patients != 1)}, and fitting needs {FEWEST_PATIENTS}."
            )
        omics = prepared_omics(study, data)
        columns = [*task.covariates, *task.strata, *filter(None, [self.batch])]
        cohort = data.cohort({name: one.training for name, one in omics.items()}, columns)
        for name in columns:
            cohort.clinical.text(name)  # raises if there is no such column
        labels = self._stratified(Labels(outcome, np.ones(n_patients, bool)), task, cohort)

        fitted = fit_cohort(study, cohort, omics, labels, groups)

        self._adopt(FittedState(fitted.parts, feature_table(data, omics, fitted.importances)), data.named_columns)
        self._note_training_patients(fitted)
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
        with one_core_each():
            table, _ = self._new_patients(data).predict(self.model_, self.omics_, self.task_.coverage)
        return table.to_pandas().set_index(data.patients)

    def transform(self, X: Any) -> np.ndarray | pd.DataFrame:
        """Each patient's codes and factors; for a method without any, the leading principal components of each omics.

        Parameters
        ----------
        X : as for `predict_table`

        Returns
        -------
        ndarray of shape (n_patients, n_latents)
            With the columns of `get_feature_names_out`, NaN for an omics that a patient lacks. It is a data frame for
            a dict or a MuData, whose patients have no one order, and after ``set_output(transform="pandas")``.
        """
        check_is_fitted(self)
        data = EstimatorInput.of(X)
        with one_core_each():
            values = latent_values(self.model_, self.omics_references_, self._new_patients(data, False)).astype(float)
        return pd.DataFrame(values, data.patients, self.get_feature_names_out()) if data.joined else values

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of `transform`: `code_OMICS_N` and `factor_N`, or `pc_OMICS_N`. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array(latent_names(self.model_, self.omics_references_), object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean absolute SHAP value of each omics column of X, of shape (n_features,)."""
        check_is_fitted(self)
        if "importance" not in self._state.features.columns:
            raise AttributeError("There are no importances. Fit with explain=True, or load a run that has biomarkers.")
        return self._state.features["importance"].to_numpy(writable=True)

    def importance_table(self) -> pd.DataFrame:
        """`feature_importances_` as the columns `omics`, `feature` and `importance`, the largest first."""
        order = np.argsort(-self.feature_importances_, kind="stable")
        return self._state.features[order].to_pandas()

    def save(self, folder: files.Location) -> None:
        """Write the model in the format of a run's, for `load`, `omistrata predict` and `omistrata evaluate`.

        Parameters
        ----------
        folder : str or path
            It may hold an earlier saved estimator, which is replaced.
        """
        check_is_fitted(self)
        params = {"batch": self.batch, "same_case_mix": bool(self.same_case_mix), "explain": bool(self.explain)}
        about = {"params": params, "named_columns": hasattr(self, "feature_names_in_")} | self._about_outcome()
        self._state.write(folder, about, self._alignment().align if self.align else None)

    @classmethod
    def load(cls, folder: files.Location, task: str | None = None, method: str | None = None) -> Self:
        """A fitted estimator, from `save` or from a run. Loading runs no code from the files.

        Parameters
        ----------
        folder : str or path
            A model's own folder, or a run's.
        task : str, optional
            Of a run that has several.
        method : str, optional
            By default, the task's first.

        Returns
        -------
        estimator
        """
        saved = SavedModel.find(folder, task)
        method = method or saved.methods[0]
        if (task_type := saved.header["settings"]["type"]) != cls._task_type:
            raise InputError(f"{saved.folder} is a model for {task_type}, and {cls.__name__} is for {cls._task_type}.")
        if method not in saved.methods:
            raise InputError(f"{saved.folder} has no method {method!r}. {suggest(method, saved.methods)}")
        about = saved.header.get("estimator", {})
        estimator = cls._with_saved_options(saved.header, method).set_params(**about.get("params", {}))
        estimator._adopt(FittedState.read(saved, method, folder), about.get("named_columns", False))
        estimator._restore_outcome(about)
        return estimator

    @abstractmethod
    def predict(self, X: Any) -> np.ndarray:
        """The main output column, of shape (n_patients,)."""

    @abstractmethod
    def _fit_outcome(self, y: Any, n_patients: int) -> Outcome:
        """Check y, and set the fitted attributes that come from it."""

    def _outcome_columns(self, y: Any) -> dict[str, str]:
        """The task's keys that name the outcome's columns, as far as y tells them."""
        names = getattr(y, "columns", [getattr(y, "name", None)])
        return {"target": names[0] if len(names) and isinstance(names[0], str) and names[0] else "y"}

    def _about_outcome(self) -> dict[str, Any]:
        """What is to be saved of the attributes that come from y."""
        return {}

    def _restore_outcome(self, about: dict[str, Any]) -> None:
        """The reverse of `_about_outcome`. A run's model has none of that."""

    def _note_training_patients(self, fitted: CohortFit) -> None:
        """Set the fitted attributes that describe the training patients."""

    def _stratified(self, labels: Labels, task: Task, cohort: Cohort) -> Labels:
        """The labels with their strata, for a type of task that has any."""
        return labels

    def _adopt(self, state: FittedState, named_columns: bool) -> None:
        """Set the fitted attributes."""
        header = state.parts.header
        ((label, self.omics_),) = header["methods"].items()
        self._state = state
        self.model_ = state.parts.models[label]
        self.omics_references_ = {name: state.parts.omics_references[name] for name in self.omics_}
        self.task_ = validated(Task, header["settings"], "the model")
        self.n_features_in_ = state.features.height
        self.__dict__.pop("feature_names_in_", None)
        if named_columns:
            self.feature_names_in_ = state.features["feature"].to_numpy()

    def _alignment(self) -> Alignment:
        self._check_switches()
        return Alignment(self.align or "none", self.same_case_mix, [self.model_])

    def _new_patients(self, data: EstimatorInput, with_covariates: bool = True) -> InferenceCohort:
        """Match the features with the model's, and check, correct or align the samples."""
        parts, alignment = self._state.parts, self._alignment()
        features = {
            name: table["feature"] for (name,), table in self._state.features.group_by("omics", maintain_order=True)
        }
        data = data.with_features_of(features, type(self).__name__)
        references = {name: one for name, one in self.omics_references_.items() if omics_behind(name) in data.omics}
        if not references:
            raise InputError(f"X has none of the model's omics: {examples(list(map(omics_behind, self.omics_)))}.")
        gene_ids = self.gene_ids and files.absolute(self.gene_ids)
        is_saved = gene_ids == parts.header.get("options", {}).get("gene_ids")  # the model has what it needs of it
        gene_names = read_gene_ids(gene_ids) if gene_ids and not is_saved else Aliases([], [])
        options = self._options_by_omics(list(features))
        matrices = {}
        for name, reference in references.items():
            omics = omics_behind(name)
            aliases = gene_names | parts.aliases.get(omics, Aliases([], []))
            genes = options[omics].get("genes")
            matrices[name] = align(
                name, data.stream(omics), reference, alignment, aliases, genes and files.absolute(genes)
            )
        covariates = parts.header["covariates"] if with_covariates else {}
        cohort = data.cohort(matrices, [*covariates, *self.task_.strata])
        is_numeric = {name: kind == "number" for name, kind in covariates.items()}
        return InferenceCohort.of(cohort, references, is_numeric, warnings.warn, alignment)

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
