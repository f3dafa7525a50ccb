"""A task's outcome for the samples of a cohort, and the checks that every type of task shares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError, examples

if TYPE_CHECKING:
    from omistrata.models.outcome import Outcome


@dataclass(frozen=True)
class Labels:
    """An outcome as it was read from the clinical table.

    Attributes
    ----------
    outcome : Outcome
        Of every sample. It means nothing where `known` is false.
    known : ndarray of bool, of shape (n_samples,)
    notes : list of str
        How it was read.
    left_out : list of str
        Notes that name patients whose values cannot be right. They go to the cohort, as those patients may not stay.
    conversions : list of str
        What was changed to suit a saved model, which the user is told.
    subgroups : dict of str to ndarray of str, of shape (n_samples,)
        Ways to divide the samples, within each of which the task is also scored. Empty text is in no subgroup.
    reference_levels : dict of str to str
        For some covariates, the level that the others' effects are given against.
    """

    outcome: "Outcome"
    known: np.ndarray
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    conversions: list[str] = field(default_factory=list)
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)
    reference_levels: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, outcome: "Outcome", known: np.ndarray, notes: Sequence[str] = ()) -> "Labels":
        """Make labels, with a further note that counts the patients without an outcome."""
        unknown = [] if known.all() else [f"left out {int((~known).sum()):,} patients without this outcome"]
        return cls(outcome, known, [*notes, *unknown])

    @property
    def of_known(self) -> "Outcome":
        """The outcome of the patients who have one."""
        return self.outcome.take(np.flatnonzero(self.known))

    def spread(self, among: np.ndarray) -> "Labels":
        """From the labels of the samples where `among` is true, those of all samples. The others have no outcome."""
        source = np.maximum(among.cumsum() - 1, 0)
        subgroups = {by: np.where(among, names[source], "") for by, names in self.subgroups.items()}
        return replace(self, outcome=self.outcome.take(source), known=self.known[source] & among, subgroups=subgroups)


def check_distinct(columns: list[str], clinical: ClinicalTable) -> None:
    """Refuse a task that names one column twice, in whatever spelling."""
    names = [clinical.text(name).name for name in columns]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"The column {examples(twice)} is named twice in one task. An outcome cannot be its own covariate, "
            "and a stratum can be neither."
        )


def check_varies(task: str, values: np.ndarray, where: str) -> None:
    """Refuse a training set, which `where` names, in which every patient has the same outcome."""
    if np.ptp(values) == 0:
        raise InputError(f"Task {task!r}: all patients{where} have the same outcome, so there is nothing to learn.")


def check_not_measured(outcome_columns: list[str], cohort: Cohort) -> None:
    """Refuse an omics that holds an outcome column among its features."""
    columns = {name.casefold(): name for name in outcome_columns}
    for name, modality in cohort.modalities.items():
        omics = modality.omics
        for position, feature in enumerate(omics.features):
            if (column := columns.get(feature.casefold())) and cohort.clinical.is_numeric(column):
                block, row = divmod(position, omics.rows_per_block)
                in_omics = omics.block(block)[row, modality.columns]
                in_table = cohort.clinical.numbers(column, cohort.samples)
                both = modality.present & ~np.isnan(in_table + in_omics)
                if np.isclose(in_table, in_omics, rtol=1e-3)[both].sum() > 0.9 * both.sum():
                    raise InputError(
                        f"{name} holds the outcome {feature!r} as a feature, which would leak. "
                        "Remove it from that file."
                    )
