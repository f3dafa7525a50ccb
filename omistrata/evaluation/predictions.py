"""What a model predicted for patients whom it did not see."""

from dataclasses import dataclass, field

import numpy as np

from omistrata.evaluation.splits import Split
from omistrata.models.outputs import Columns, take_rows


@dataclass
class HeldOut:
    """The predictions of one fold's model.

    Attributes
    ----------
    rows : ndarray of int, of shape (n_held_out,)
        The patients, as indices into the cohort's samples.
    columns : Columns
    without : dict of str to Columns
        The same with one omics hidden, by its name.
    members : dict of str to Columns
        Those of each base model of an ensemble.
    """

    rows: np.ndarray
    columns: Columns
    without: dict[str, Columns] = field(default_factory=dict)
    members: dict[str, Columns] = field(default_factory=dict)

    def hiding(self, omics: str) -> "HeldOut":
        """The predictions without one omics."""
        return HeldOut(self.rows, self.without[omics])

    def member(self, name: str) -> "HeldOut":
        """The predictions of one of an ensemble's base models."""
        return HeldOut(self.rows, self.members[name])


@dataclass
class Predictions:
    """One repeat of the cross-validation: each held-out patient once, in the cohort's order.

    Attributes
    ----------
    rows : ndarray of int, of shape (n_held_out,)
        Indices into the cohort's samples.
    folds : ndarray of shape (n_held_out,)
        The fold that held each patient out.
    columns : Columns
    """

    rows: np.ndarray
    folds: np.ndarray
    columns: Columns

    @classmethod
    def join(cls, parts: dict[int | str, HeldOut]) -> "Predictions":
        """Join one repeat's predictions, which are given by fold."""
        rows = np.concatenate([part.rows for part in parts.values()])
        folds = [np.full(len(part.rows), fold) for fold, part in parts.items()]
        order = np.argsort(rows)
        columns: Columns = {}
        for name, first in next(iter(parts.values())).columns.items():
            if isinstance(first, list):
                columns[name] = [value for part in parts.values() for value in part.columns[name]]
            else:
                columns[name] = np.concatenate([part.columns[name] for part in parts.values()])
        return cls(rows[order], np.concatenate(folds)[order], take_rows(columns, order))

    def take(self, positions: np.ndarray) -> "Predictions":
        """The predictions at these positions among the held-out patients."""
        return Predictions(self.rows[positions], self.folds[positions], take_rows(self.columns, positions))


Folds = dict[Split, HeldOut]


def repeats(folds: Folds) -> list[Predictions]:
    """The folds' predictions, joined for each repeat of the cross-validation."""
    return [
        Predictions.join({split.fold: held_out for split, held_out in folds.items() if split.repeat == repeat})
        for repeat in sorted({split.repeat for split in folds})
    ]
