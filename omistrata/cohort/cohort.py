"""One list of samples, with the clinical row and the omics of each."""

from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.storage.matrix import OmicsMatrix

FEWEST_PATIENTS = 10


@dataclass(eq=False)
class Modality:
    omics: OmicsMatrix
    columns: np.ndarray  # each patient's column in the omics, or −1
    notes: list[str] = field(default_factory=list)

    @property
    def present(self) -> np.ndarray:
        return self.columns >= 0


@dataclass
class Cohort:
    samples: list[str]
    clinical: ClinicalTable  # a row for each sample
    modalities: dict[str, Modality]
    notes: list[str] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> "Cohort":
        modalities = {
            name: Modality(modality.omics, modality.columns[rows], modality.notes)
            for name, modality in self.modalities.items()
        }
        return Cohort([self.samples[row] for row in rows], self.clinical.take(rows.tolist()), modalities, self.notes)

    def noting(self, notes: list[str]) -> "Cohort":
        """The same cohort, with those of `notes` that it does not have yet."""
        return replace(self, notes=list(dict.fromkeys([*self.notes, *notes])))

    def patients(self) -> list[str]:
        """Who each sample is from."""
        column = self.clinical.patient_column()
        named = self.clinical.text(column).to_list() if column else [None] * len(self.samples)
        return [
            ids.patient(sample) if ids.barcode(sample) else ids.patient(name) if name else f"={sample}"
            for sample, name in zip(self.samples, named)
        ]
