"""One list of samples, with the clinical row and the omics of each."""

from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.storage.matrix import OmicsMatrix

FEWEST_PATIENTS = 10


@dataclass(eq=False)
class Modality:
    """One omics of a cohort: its matrix, and where each of the cohort's samples is in it.

    Attributes
    ----------
    omics : OmicsMatrix
    columns : ndarray of int, of shape (n_samples,)
        Each sample's column in the matrix, or -1 if it lacks this omics.
    notes : list of str
        What was left out in joining it.
    """

    omics: OmicsMatrix
    columns: np.ndarray
    notes: list[str] = field(default_factory=list)

    @property
    def present(self) -> np.ndarray:
        """Whether each sample has this omics, of shape (n_samples,)."""
        return self.columns >= 0


@dataclass
class Cohort:
    """Samples, with the clinical row and the omics of each.

    Attributes
    ----------
    samples : list of str, of length n_samples
    clinical : ClinicalTable
        A row for each sample.
    modalities : dict of str to Modality
        By the omics' name.
    notes : list of str
        How the clinical table was read, and what was left out.
    """

    samples: list[str]
    clinical: ClinicalTable
    modalities: dict[str, Modality]
    notes: list[str] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> "Cohort":
        """The cohort of the samples at these positions. The matrices are shared, not copied."""
        modalities = {
            name: Modality(modality.omics, modality.columns[rows], modality.notes)
            for name, modality in self.modalities.items()
        }
        samples = [self.samples[row] for row in rows]
        return replace(self, samples=samples, clinical=self.clinical.take(rows.tolist()), modalities=modalities)

    def noting(self, notes: list[str]) -> "Cohort":
        """The same cohort, with those of `notes` that it does not have yet."""
        return replace(self, notes=list(dict.fromkeys([*self.notes, *notes])))

    def patients(self) -> list[str]:
        """A key for the patient that each sample is from: by its barcode, or else by the clinical table."""
        column = self.clinical.patient_column()
        named = self.clinical.text(column).to_list() if column else [None] * len(self.samples)
        return [_patient_key(sample, patient_id) for sample, patient_id in zip(self.samples, named)]


def _patient_key(sample: str, patient_id: str | None) -> str:
    if ids.barcode(sample):
        return ids.patient(sample)
    return ids.patient(patient_id) if patient_id else f"={sample}"  # marked, so that it meets no patient's id
