"""The forms of X and y that the estimators take, and how they become a cohort."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from omistrata.cohort.cohort import Cohort, Modality
from omistrata.errors import InputError, examples
from omistrata.readers.clinical import frame_as_clinical
from omistrata.readers.containers import read_container
from omistrata.readers.stream import OmicsStream
from omistrata.storage.matrix import OmicsMatrix

CLINICAL = "clinical"


def as_frame(omics: Any) -> pd.DataFrame:
    """Several omics as one data frame, which scikit-learn's splitters can index by row.

    Parameters
    ----------
    omics : dict of str to pandas.DataFrame, or MuData
        Each of shape (n_patients, n_features), indexed by patient. Covariates are under "clinical", which a
        MuData's `obs` fills.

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
    if _is_mudata(omics):
        omics = {CLINICAL: omics.obs} | {name: modality.to_df() for name, modality in omics.mod.items()}
    for name, frame in omics.items():
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{name} must be a pandas data frame, with the patients' ids as its index.")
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
        joined = isinstance(X, Mapping) or _is_mudata(X)
        if joined:
            X = as_frame(X)
        frame = X.to_df() if hasattr(X, "to_df") else pd.DataFrame(X)
        omics = {"omics": frame}
        if frame.columns.nlevels == 2:
            omics = {str(name): frame[name] for name in frame.columns.unique(0)}
        clinical = omics.pop(CLINICAL, frame.iloc[:, :0])
        return cls(frame.index, omics, clinical, joined)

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
        return read_container(name, self.omics[name].reset_index(drop=True))

    def cohort(self, matrices: Mapping[str, OmicsMatrix], covariates: Collection[str]) -> Cohort:
        """The patients with these `matrices`, which were read from `stream`, and these clinical columns."""
        modalities = {}
        for name, matrix in matrices.items():
            columns = np.arange(len(self.patients))
            columns[matrix.empty] = -1
            modalities[name] = Modality(matrix, columns)
        table = frame_as_clinical(self.clinical[[name for name in self.clinical if name in covariates]])
        return Cohort(list(map(str, self.patients)), table, modalities)


def _is_mudata(value: Any) -> bool:
    return hasattr(value, "obsmap")
