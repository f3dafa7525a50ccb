"""What a model predicted for patients whom it did not see."""

from dataclasses import dataclass, field

import numpy as np

from omistrata.evaluation.splits import Split
from omistrata.models.outputs import Columns


@dataclass
class HeldOut:
    rows: np.ndarray
    columns: Columns
    without: dict[str, Columns] = field(default_factory=dict)  # with one omics hidden
    members: dict[str, Columns] = field(default_factory=dict)  # of an ensemble

    def hiding(self, omics: str) -> "HeldOut":
        """The predictions without one omics."""
        return HeldOut(self.rows, self.without[omics])

    def member(self, name: str) -> "HeldOut":
        """The predictions of one of an ensemble's base models."""
        return HeldOut(self.rows, self.members[name])


@dataclass
class Predictions:
    """One repeat: each held-out patient once."""

    rows: np.ndarray
    folds: np.ndarray
    columns: Columns

    @classmethod
    def join(cls, parts: list[tuple[np.ndarray, int | str, Columns]]) -> "Predictions":
        rows, folds = np.concatenate([part[0] for part in parts]), [np.full(len(part[0]), part[1]) for part in parts]
        order = np.argsort(rows)
        columns: Columns = {}
        for name, first in parts[0][2].items():
            if isinstance(first, list):
                listed = [value for part in parts for value in part[2][name]]
                columns[name] = [listed[at] for at in order]
            else:
                columns[name] = np.concatenate([part[2][name] for part in parts])[order]
        return cls(rows[order], np.concatenate(folds)[order], columns)


Folds = dict[Split, HeldOut]


def repeats(folds: Folds) -> list[Predictions]:
    """The folds' predictions, joined for each repeat of the cross-validation."""
    return [
        Predictions.join(
            [(one.rows, split.fold, one.columns) for split, one in folds.items() if split.repeat == repeat]
        )
        for repeat in sorted({split.repeat for split in folds})
    ]
