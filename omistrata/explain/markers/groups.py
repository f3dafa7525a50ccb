"""Patients in named groups: clusters, classes or risk groups."""

from dataclasses import dataclass

import numpy as np

from omistrata.models.clustering.hierarchical import GROUP_NAMES

MOST_SHOWN = 1000  # patients in a heatmap
FEWEST_SHOWN = 10  # of a group that has so many


@dataclass
class Grouping:
    """One sample of each patient, in the order of their groups.

    Attributes
    ----------
    rows : ndarray of int, of shape (n_patients,)
        Positions in the cohort.
    labels : ndarray of int, of shape (n_patients,)
        Indices into `names`.
    names : list of str
    """

    rows: np.ndarray
    labels: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, rows: np.ndarray, groups: np.ndarray, patients: np.ndarray) -> "Grouping":
        """Group some samples. A patient's further samples in one group are no further evidence, and are left out.

        Parameters
        ----------
        rows : ndarray of int, of shape (n_grouped,)
        groups : ndarray of str, of shape (n_grouped,)
        patients : ndarray of shape (n_samples,)
            Equal for the cohort's samples that are from one patient.

        Examples
        --------
        >>> grouping = Grouping.of(np.arange(4), np.array(["10", "9", "9", "9"]), np.array([0, 1, 1, 2]))
        >>> grouping.names, grouping.rows.tolist()
        (['9', '10'], [1, 3, 0])
        """
        names = in_reading_order(np.unique(groups).tolist())
        number = {name: index for index, name in enumerate(names)}
        labels = np.array([number[name] for name in groups.tolist()], int)
        kept = np.unique(np.c_[labels, patients[rows]], axis=0, return_index=True)[1]
        return cls(rows[kept], labels[kept], names)

    @property
    def groups(self) -> np.ndarray:
        """The name of each patient's group."""
        return np.array(self.names)[self.labels]

    def shown(self) -> "Grouping":
        """The patients of a heatmap: all, or an evenly spaced sample of each group."""
        share = min(1, MOST_SHOWN / len(self.rows))
        parts = []
        for label, size in enumerate(np.bincount(self.labels)):
            count = max(min(size, FEWEST_SHOWN), int(share * size))
            parts.append(np.flatnonzero(self.labels == label)[np.arange(count) * size // count])
        kept = np.concatenate(parts)
        return Grouping(self.rows[kept], self.labels[kept], self.names)


def in_reading_order(names: list[str]) -> list[str]:
    """Numbers by their value, risk groups from low to high, and other names by the alphabet."""
    risks = GROUP_NAMES[3]
    if set(names) <= set(risks):
        return sorted(names, key=risks.index)
    return sorted(names, key=lambda name: name.zfill(20) if name.isdecimal() else name)
