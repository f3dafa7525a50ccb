"""The usable new samples of one omics, and multiple imputation of a model's inputs from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.new_samples.alignment import AlignedMatrix
from omistrata.preprocessing.new_samples.imputation import DRAWS
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.projection import LinearProjection, ModelInputs
from omistrata.storage.records import digest

IMPUTED_VALUES = 2**24  # over all projections, for the patients whose imputations are in memory at a time


@dataclass(eq=False)
class CheckedOmics:
    """One omics of new patients, after its checks.

    Attributes
    ----------
    matrix : AlignedMatrix
    reference : OmicsReference
    view : SplitView
        The usable samples in the order of their patients, with their corrections and imputation.
    present : ndarray of bool, of shape (n_patients,)
        Who has a usable sample.
    """

    matrix: AlignedMatrix
    reference: OmicsReference
    view: SplitView
    present: np.ndarray

    @cached_property
    def positions(self) -> np.ndarray:
        """Each patient's position among the view's columns. It means nothing for a patient who is not present."""
        return np.cumsum(self.present) - 1

    @cached_property
    def imputed(self) -> np.ndarray:
        """Which patients lack unusually many features."""
        imputed = np.zeros_like(self.present)
        if self.view.imputation is not None:
            imputed[self.present] = self.view.imputation.patients
        return imputed

    def is_measured(self, patients: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Whether each of `patients` has a value for each in their row of `features`, of shape (n_patients, k)."""
        columns = self.view.columns[self.positions[patients]]
        return ~np.isnan(self.matrix.values[features, columns[:, None]])

    def draw(self, patient: int, projections: list[LinearProjection]) -> list[np.ndarray]:
        """`Imputation.draw` for an imputed patient. It is seeded by their values, so their company changes nothing."""
        assert self.view.imputation is not None
        position = self.positions[patient]
        values = self.matrix.values[:, self.view.columns[position]]
        seed = int(digest(np.nan_to_num(values[self.reference.probe])), 16)
        scaler = self.reference.scaler
        binary = scaler if self.reference.normalisation.kind == "binary" and scaler.is_linear else None
        return self.view.imputation.draw(position, np.isnan(values), projections, binary, seed)


def imputed_batches(inputs: ModelInputs, omics: Mapping[str, CheckedOmics]) -> list[np.ndarray]:
    """The patients with an imputed omics among `inputs`, in batches whose draws fit in memory."""
    imputed = np.zeros(inputs.size, bool)
    for name in omics.keys() & inputs.present.keys():
        imputed |= omics[name].imputed & inputs.present[name]
    patients = np.flatnonzero(imputed)
    values_each = DRAWS * sum(values.shape[1] for values in inputs.values.values())
    batch_size = max(IMPUTED_VALUES // max(values_each, 1), 1)
    return [patients[start : start + batch_size] for start in range(0, len(patients), batch_size)]


def draw_inputs(inputs: ModelInputs, patients: np.ndarray, omics: Mapping[str, CheckedOmics]) -> ModelInputs:
    """Multiple imputations of some patients.

    Parameters
    ----------
    inputs : ModelInputs
        Of the whole cohort, with missing features at their conditional means.
    patients : ndarray of int
    omics : mapping of str to CheckedOmics

    Returns
    -------
    ModelInputs
        With `DRAWS` consecutive rows for each patient.
    """
    drawn = inputs.take(np.repeat(patients, DRAWS))
    for name, checked in omics.items():
        projections = [projection for projection in drawn.values if projection.omics == name]
        if not projections:
            continue
        for number in np.flatnonzero(inputs.present[name][patients] & checked.imputed[patients]):
            for projection, move in zip(projections, checked.draw(patients[number], projections)):
                drawn.values[projection][number * DRAWS : (number + 1) * DRAWS] += move
    return drawn
