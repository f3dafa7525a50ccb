"""The methods as scikit-learn estimators. They run the stages of a study in memory, and validate nothing."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from omistrata.actors.local import LocalEngine
from omistrata.cohort.cohort import Cohort, Modality
from omistrata.cohort.covariates import read_covariates
from omistrata.cohort.labels import Labels
from omistrata.errors import InputError, examples, suggest
from omistrata.evaluation.grouping import group_copies
from omistrata.evaluation.metrics import concordance
from omistrata.evaluation.schemes import check_learnable
from omistrata.models.outcome import Outcome
from omistrata.pipelines.experiment import Experiment, ModelSpec, check_omics
from omistrata.pipelines.inference.cohort import InferenceCohort, align
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.export import export
from omistrata.pipelines.training.rounds import fit_rounds
from omistrata.pipelines.training.views import ViewFactory
from omistrata.readers.clinical import frame_as_clinical
from omistrata.readers.containers import read_container
from omistrata.study.schema import validated
from omistrata.study.task import Task
from omistrata.tasks import TASK_TYPES
from omistrata.tasks.classification import ClassLabels
from omistrata.tasks.clustering import NoOutcome
from omistrata.tasks.regression import ContinuousTarget
from omistrata.tasks.survival import SurvivalTimes
from omistrata.tasks.task_type import TaskParams
from omistrata.threads import one_core_each

CLINICAL = "clinical"


def as_frame(omics: Any) -> pd.DataFrame:
    """A dict of patients × features frames, or a MuData, as one frame with (omics, feature) columns.

    scikit-learn's splitters can index that by row. Patients come in order of first appearance, and are
    all NaN for an omics that they lack. Covariates are under "clinical", which a MuData's `obs` fills.
    """
    if hasattr(omics, "obsmap"):
        omics = {CLINICAL: omics.obs} | {name: one.to_df() for name, one in omics.mod.items()}
    for name, frame in omics.items():
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{name} must be a pandas data frame, with the patients' ids as its index.")
        if frame.index.has_duplicates:
            raise InputError(f"{name} has the patients {examples(frame.index[frame.index.duplicated()])} twice.")
    patients = pd.Index(list(dict.fromkeys(patient for frame in omics.values() for patient in frame.index)))
    return pd.concat({name: frame.reindex(patients) for name, frame in omics.items()}, axis=1)


def _parts(X: Any) -> tuple[pd.Index, dict[str, pd.DataFrame], pd.DataFrame]:
    """The patients, each omics, and the clinical columns. A plain array or frame is one omics."""
    if isinstance(X, Mapping) or hasattr(X, "obsmap"):
        X = as_frame(X)
    frame = X.to_df() if hasattr(X, "to_df") else pd.DataFrame(X)
    parts = (
        {str(name): frame[name] for name in frame.columns.unique(0)} if frame.columns.nlevels == 2 else {"omics": frame}
    )
    return frame.index, parts, parts.pop(CLINICAL, frame.iloc[:, :0])


def _matched(X: Any, patients: pd.Index, given: Any) -> Any:
    """A pandas y follows X's ids. Where X has only row numbers, it is taken in order, as in scikit-learn."""
    if not isinstance(given, pd.Series | pd.DataFrame) or given.index.equals(patients):
        return given
    lacking, joined = patients.difference(given.index), isinstance(X, Mapping) or hasattr(X, "obsmap")
    if joined and len(lacking):
        raise InputError(f"y or groups has no value for the patients {examples(lacking)}.")
    return given.loc[patients] if joined or (patients.dtype.kind not in "iu" and not len(lacking)) else given


def _cohort(patients: pd.Index, matrices: Mapping[str, Any], clinical: pd.DataFrame, covariates: list[str]) -> Cohort:
    modalities = {name: Modality(matrix, np.arange(len(patients))) for name, matrix in matrices.items()}
    for modality in modalities.values():
        modality.columns[modality.omics.empty] = -1
    table = frame_as_clinical(clinical[[name for name in clinical if name in covariates]])
    return Cohort(list(map(str, patients)), table, modalities)


def _reading(name: str, frame: pd.DataFrame) -> Any:
    return read_container(name, frame.reset_index(drop=True))


class _OmicsEstimator(BaseEstimator):
    """X is a dict of data frames, a MuData, the result of `as_frame`, or a single matrix.

    `method` is a name, or a dict as in a study file. `covariates` names columns of X's "clinical" part.
    Results come in the order of X's patients. A pandas y is matched to their ids. A patient who has no usable
    omics gets no call (NaN, a class of None, or cluster -1), and `score` leaves them out.
    """

    _type: ClassVar[str]

    def __init__(
        self, method: Any = "auto", *, covariates: Any = (), coverage: float = 0.9, random_state: int = 0
    ) -> None:
        self.method, self.covariates, self.coverage, self.random_state = method, covariates, coverage, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """`groups` keeps the samples of one patient together in the inner folds."""
        patients, frames, clinical = _parts(X)
        y, groups = _matched(X, patients, y), _matched(X, patients, groups)
        if y is not None and len(y) != len(patients):
            raise InputError(f"X has {len(patients):,} patients, and y has {len(y):,}.")
        method = validated(
            Task, {"type": "clustering"} | self._columns_needed() | {"methods": [self.method]}, "method"
        ).methods[0]
        names = [one] if isinstance(one := getattr(self, "covariates", ()), str) else list(one)
        cohort = _cohort(
            patients, {name: _reading(name, frame).matrix() for name, frame in frames.items()}, clinical, names
        )
        labels, covariates = (
            Labels(self._outcome(y, len(patients)), np.ones(len(patients), bool)),
            read_covariates(names, cohort),
        )
        self.omics_ = [name for name in frames if name in (method.omics or frames)]
        spec = ModelSpec(
            "fit", method.for_task(TASK_TYPES[self._type]), self._params(), labels, covariates, self.omics_, True
        )
        view_factories = {name: ViewFactory(name, cohort.modalities[name]) for name in self.omics_}
        together = np.unique(cohort.samples if groups is None else groups, return_inverse=True)[1]
        together = group_copies(cohort, together)
        experiment, runner = (
            Experiment(cohort, view_factories, [spec], together, seed=self.random_state),
            Runner(LocalEngine()),
        )
        check_learnable("fit", TASK_TYPES[self._type], labels, [experiment.final], together, 1)
        check_omics(experiment)
        with one_core_each():
            exported = export(next(fit_rounds(experiment, [spec], [experiment.final], runner)), runner)
        self.model_, self.omics_references_ = exported.models[spec], exported.omics_references
        self.numeric_ = {name: values.dtype.kind == "f" for name, values in covariates.items()}
        self.widths_ = {name: frame.shape[1] for name, frame in frames.items()}
        self.n_features_in_ = sum(self.widths_.values())
        return self

    def predict_table(self, X: Any) -> pd.DataFrame:
        """The columns that `omistrata predict` writes, indexed by patient."""
        check_is_fitted(self)
        patients, frames, clinical = _parts(X)
        for name, frame in frames.items():
            if name not in self.widths_:
                raise InputError(f"The model has no omics {name!r}. {suggest(name, self.widths_)}")
            if isinstance(frame.columns, pd.RangeIndex) and frame.shape[1] != self.widths_[name]:
                raise InputError(f"X has {frame.shape[1]} unnamed features, and the model has {self.widths_[name]}.")
        given = {
            name: align(name, _reading(name, frames[name]), reference)
            for name, reference in self.omics_references_.items()
            if name in frames
        }
        if not given:
            raise InputError(f"X has none of the model's omics: {examples(self.omics_references_)}.")
        cohort = _cohort(patients, given, clinical, list(self.numeric_))
        with one_core_each():
            inference = InferenceCohort.of(cohort, self.omics_references_, Runner(LocalEngine()), warnings.warn)
            covariates = read_covariates(list(self.numeric_), cohort, self.numeric_)
            inference.check_covariates(self.model_, covariates)
            inputs = inference.inputs(self.model_, self.omics_, covariates)
            table = inference.table(self.model_, inputs, self._params().coverage)
        return table.to_pandas().set_index(patients)

    def _called(self, X: Any, *given: Any) -> list[Any]:
        """The predictions, and the same rows of each of `given`, for the patients who get a call."""
        predicted, patients = self.predict(X), _parts(X)[0]
        if not (called := ~pd.isna(predicted)).any():
            raise InputError("No patient has omics that the model can use, so there is nothing to score.")
        matched = [None if one is None else np.asarray(_matched(X, patients, one)) for one in given]
        check_consistent_length(predicted, *matched)
        return [None if one is None else one[called] for one in (predicted, *matched)]

    def _columns_needed(self) -> dict[str, str]:
        return {"type": self._type, "target": "y"}

    def _params(self) -> TaskParams:
        return TaskParams(TASK_TYPES[self._type], coverage=self.coverage)

    def _outcome(self, y: Any, count: int) -> Outcome:
        raise NotImplementedError


class OmicsClassifier(ClassifierMixin, _OmicsEstimator):
    """Subtypes or cancer types."""

    _type = "classification"

    def __init__(
        self,
        method: Any = "auto",
        *,
        covariates: Any = (),
        coverage: float = 0.9,
        calls: str = "likeliest",
        random_state: int = 0,
    ) -> None:
        super().__init__(method, covariates=covariates, coverage=coverage, random_state=random_state)
        self.calls = calls

    def _columns_needed(self) -> dict[str, str]:
        return super()._columns_needed() | {"calls": self.calls}

    def _params(self) -> TaskParams:
        return TaskParams(TASK_TYPES[self._type], coverage=self.coverage, calls=self.calls)

    def _outcome(self, y: Any, count: int) -> Outcome:
        if pd.isna(y := column_or_1d(y)).any():
            raise InputError("y has missing labels. Leave those patients out.")
        self.classes_, labels = np.unique(y, return_inverse=True)
        return ClassLabels(labels, list(map(str, self.classes_)))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.predict_table(X)[[f"p_{name}" for name in self.classes_]].to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        names = self.predict_table(X)["predicted"]
        called = pd.Index(self.model_.outputs.names).get_indexer(names)
        best, no_call = self.classes_[called], called < 0
        return np.where(no_call, np.array(None), best) if no_call.any() else best

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        predicted, y, weights = self._called(X, y, sample_weight)
        return accuracy_score(y, predicted.astype(self.classes_.dtype), sample_weight=weights)


class OmicsRegressor(RegressorMixin, _OmicsEstimator):
    """A number, such as tumour purity."""

    _type = "regression"

    def _outcome(self, y: Any, count: int) -> Outcome:
        if not np.isfinite(y := column_or_1d(y).astype(float)).all():
            raise InputError("y has missing or infinite values. Leave those patients out.")
        return ContinuousTarget(y)

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_table(X)["predicted"].to_numpy()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        predicted, y, weights = self._called(X, y, sample_weight)
        return r2_score(y, predicted, sample_weight=weights)


class OmicsSurvival(_OmicsEstimator):
    """Risk. y has two columns, time and event; or it is scikit-survival's structured array."""

    _type = "survival"

    def __init__(
        self,
        method: Any = "auto",
        *,
        covariates: Any = (),
        n_groups: int | None = None,
        times: Any = (),
        random_state: int = 0,
    ) -> None:
        self.method, self.covariates, self.n_groups, self.times, self.random_state = (
            method,
            covariates,
            n_groups,
            times,
            random_state,
        )

    def _columns_needed(self) -> dict[str, Any]:
        return {
            "type": "survival",
            "time": "time",
            "event": "event",
            "groups": self.n_groups,
            "times": list(self.times),
        }

    def _params(self) -> TaskParams:
        return TaskParams(TASK_TYPES[self._type], self.n_groups, times=tuple(self.times))

    def _outcome(self, y: Any, count: int) -> SurvivalTimes:
        y = np.asarray(y)
        y = np.c_[y[y.dtype.names[1]], y[y.dtype.names[0]]] if y.dtype.names else y.astype(float)
        if y.shape != (count, 2) or not (y[:, 0] >= 0).all() or not np.isin(y[:, 1], (0, 1)).all():
            raise InputError("y needs two columns: a time that is not negative, and an event that is 0 or 1.")
        return SurvivalTimes(y[:, 0].copy(), y[:, 1].copy())

    def predict(self, X: Any) -> np.ndarray:
        """Log hazard ratios: higher is worse."""
        return self.predict_table(X)["risk"].to_numpy()

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C-index."""
        risk, y = self._called(X, y)
        return float(concordance(np.ones((1, len(risk))), self._outcome(y, len(risk)), risk, np.zeros(len(risk)))[0])


class OmicsClusterer(ClusterMixin, _OmicsEstimator):
    """Groups without an outcome, numbered from 0, largest first. By default, the most that are stable."""

    _type = "clustering"

    def __init__(self, method: Any = "auto", *, n_clusters: int | None = None, random_state: int = 0) -> None:
        self.method, self.n_clusters, self.random_state = method, n_clusters, random_state

    def _columns_needed(self) -> dict[str, Any]:
        return {"groups": self.n_clusters}

    def _params(self) -> TaskParams:
        return TaskParams(TASK_TYPES[self._type], self.n_clusters)

    def _outcome(self, y: Any, count: int) -> Outcome:
        return NoOutcome(np.arange(count))

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        self.labels_ = super().fit(X, None, groups).predict(X)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_table(X)["cluster"].fillna("0").to_numpy().astype(int) - 1
