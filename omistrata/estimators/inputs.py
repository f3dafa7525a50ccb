"""The forms of X and y that the estimators take, and how they become a cohort."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.utils import check_array

from omistrata.cohort.cohort import Cohort, Modality
from omistrata.errors import InputError, examples, suggest
from omistrata.readers.clinical import frame_as_clinical
from omistrata.readers.containers import is_container, is_mudata, read_array
from omistrata.readers.stream import OmicsStream
from omistrata.storage.matrix import OmicsMatrix

CLINICAL = "clinical"


def as_frame(omics: Any) -> pd.DataFrame:
    """Several omics as one data frame, which scikit-learn's splitters can index by row.

    Parameters
    ----------
    omics : dict of str to data frame or AnnData, or MuData
        Each of shape (n_patients, n_features), indexed by patient; a Polars frame has the ids in its first column of
        text. Covariates are under "clinical", which a MuData's `obs` fills.

    Returns
    -------
    pandas.DataFrame
        With (omics, feature) columns. Patients come in order of first appearance, and are all NaN for an omics that
        they lack.

    Examples
    --------
    >>> rna = pd.DataFrame({"ESR1": [1.0, 2.0]}, index=["a", "b"])
    >>> protein = pd.DataFrame({"ER": [3.0]}, index=["b"])
    >>> X = as_frame({"rna": rna, "protein": protein})
    >>> X.columns.tolist(), X.to_numpy().tolist()
    ([('rna', 'ESR1'), ('protein', 'ER')], [[1.0, nan], [2.0, 3.0]])
    """
    if is_mudata(omics):
        omics = {CLINICAL: omics.obs} | dict(omics.mod)
    if not omics:
        raise InputError("X holds no omics.")
    omics = {name: _indexed(name, container) for name, container in omics.items()}
    for name, frame in omics.items():
        if frame.index.has_duplicates:
            raise InputError(f"{name} has the patients {examples(frame.index[frame.index.duplicated()])} twice.")
    patients = pd.Index(list(dict.fromkeys(patient for frame in omics.values() for patient in frame.index)))
    return pd.concat({name: frame.reindex(patients) for name, frame in omics.items()}, axis=1)


@dataclass(frozen=True)
class EstimatorInput:
    """An estimator's X, taken apart. Every frame has a row for each of `patients`, in order.

    Attributes
    ----------
    patients : pandas.Index
    omics : dict of str to pandas.DataFrame
    clinical : pandas.DataFrame
    joined : bool
        Whether the rows come from a join by id, so that the caller cannot be expected to know their order.
    """

    patients: pd.Index
    omics: dict[str, pd.DataFrame]
    clinical: pd.DataFrame
    joined: bool

    @classmethod
    def of(cls, X: Any) -> "EstimatorInput":
        """From what `as_frame` takes or gives. A plain array, frame or AnnData is one omics."""
        joined = (isinstance(X, Mapping) and not sparse.issparse(X)) or is_mudata(X)
        frame = as_frame(X) if joined else _indexed("X", X) if is_container(X) else _numbered(X)
        omics = {"omics": frame}
        if frame.columns.nlevels == 2:
            omics = {str(name): frame[name] for name in frame.columns.unique(0)}
        clinical = omics.pop(CLINICAL, pd.DataFrame(index=frame.index))
        if not omics:
            raise InputError("X holds no omics.")
        return cls(frame.index, omics, clinical, joined)

    @property
    def named_columns(self) -> bool:
        """Whether X was one frame whose columns all have names, which scikit-learn calls `feature_names_in_`."""
        return (
            list(self.omics) == ["omics"] and not self.joined and self.omics["omics"].columns.inferred_type == "string"
        )

    def with_features_of(self, features: Mapping[str, pl.Series], estimator: str) -> "EstimatorInput":
        """As input to a model that was fitted on these `features` of each omics.

        A single matrix is the model's only omics. Where either side has no names, features match by position.
        """
        given = self.omics
        if list(given) == ["omics"] and len(features) == 1:
            given = dict(zip(features, given.values()))
        omics = {}
        for name, frame in given.items():
            if name not in features:
                raise InputError(f"The model has no omics {name!r}. {suggest(name, features)}")
            known = features[name]
            had_names = not known.equals(pl.int_range(len(known), eager=True).cast(pl.String))
            has_names = not isinstance(frame.columns, pd.RangeIndex)
            if not has_names and frame.shape[1] != len(known):
                raise InputError(
                    f"X has {frame.shape[1]} features, but {estimator} is expecting {len(known)} features as input."
                )
            if had_names and not has_names:
                warnings.warn(
                    f"The features of {name} have no names, and are taken in the model's order.", stacklevel=4
                )
            by_position = had_names != has_names and frame.shape[1] == len(known)
            omics[name] = frame.set_axis(known.to_list(), axis=1) if by_position else frame
        return replace(self, omics=omics)

    def in_order(self, values: Any, name: str) -> np.ndarray | None:
        """As `matched`, as an array that is sure to have a row for each patient. `name` is for the message."""
        if values is None:
            return None
        array = np.atleast_1d(np.asarray(self.matched(values)))
        if len(array) != len(self.patients):
            raise InputError(f"X has {len(self.patients):,} patients, and {name} has {len(array):,}.")
        return array

    def matched(self, values: Any) -> Any:
        """Values for each patient, such as y, in the order of X.

        A pandas object follows X's ids. Where X has only row numbers, it is taken in order, as in scikit-learn.
        """
        if not isinstance(values, pd.Series | pd.DataFrame) or values.index.equals(self.patients):
            return values
        lacking = self.patients.difference(values.index)
        if self.joined and len(lacking):
            raise InputError(f"y or groups has no value for the patients {examples(lacking)}.")
        has_ids = self.joined or self.patients.dtype.kind not in "iu"
        return values.loc[self.patients] if has_ids and not len(lacking) else values

    def stream(self, name: str) -> OmicsStream:
        """One omics, with row numbers for sample ids, since X's own may repeat."""
        frame = self.omics[name]
        try:
            values = frame.to_numpy(np.float32, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers only: {error}") from error
        return read_array(name, values, range(len(frame)), frame.columns.tolist())

    def cohort(self, matrices: Mapping[str, OmicsMatrix], covariates: Collection[str]) -> Cohort:
        """The patients with these `matrices`, which were read from `stream`, and these clinical columns."""
        modalities = {}
        for name, matrix in matrices.items():
            columns = np.arange(len(self.patients))
            columns[matrix.empty] = -1
            modalities[name] = Modality(matrix, columns)
        table = frame_as_clinical(self.clinical[[name for name in self.clinical if name in covariates]], "rows")
        return Cohort(list(map(str, self.patients)), table, modalities)


def _indexed(name: str, container: Any) -> pd.DataFrame:
    """A data frame or an AnnData, as a pandas frame with any ids as its index."""
    if isinstance(container, pl.DataFrame):
        ids = [column for column, kind in container.schema.items() if kind == pl.String][:1]
        return container.to_pandas().set_index(ids) if ids else container.to_pandas()
    if not is_container(container) or is_mudata(container):
        raise InputError(f"{name} must be a data frame or an AnnData, with the patients' ids as its index.")
    return container if isinstance(container, pd.DataFrame) else container.to_df()


def _numbered(X: Any) -> pd.DataFrame:
    try:
        values = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan", input_name="X")
    except ValueError as error:
        raise InputError(str(error)) from error
    return pd.DataFrame(values.toarray() if sparse.issparse(values) else values)
