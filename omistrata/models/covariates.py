"""Clinical covariates as numbers, and the model of the outcome from them alone."""

from dataclasses import dataclass

import numpy as np

from omistrata.models.linear import Linear, fit_ridge
from omistrata.models.outcomes import Outcome
from omistrata.models.records import stored

PENALTY = 2.0
CLIP = 5.0


@stored("covariate-encoding", fields="name levels mean spread")
@dataclass
class Coding:
    """A number is standardised; a category gets a column for each level. Missing and unseen are average."""

    name: str
    levels: list[str] | None
    mean: np.ndarray
    spread: float

    @classmethod
    def fit(cls, name: str, column: np.ndarray) -> "Coding":
        if column.dtype.kind == "f":
            known = column[~np.isnan(column)] if not np.isnan(column).all() else np.zeros(1)
            return cls(name, None, known.mean(keepdims=True), float(known.std()) or np.inf)
        levels, counts = np.unique(column[column != ""], return_counts=True)
        return cls(name, levels.tolist(), counts / max(counts.sum(), 1), 1.0)

    def encode(self, column: np.ndarray) -> np.ndarray:
        if self.levels is None:
            return np.nan_to_num((column[:, None] - self.mean) / self.spread).clip(-CLIP, CLIP)
        member = column[:, None] == np.array(self.levels, str)
        return (member - self.mean) * member.any(axis=1, keepdims=True)

    def strangers(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values that are there, and those of them that are unlike any in training."""
        if self.levels is None:
            known = column[~np.isnan(column)]
            return known, known[np.abs(known - self.mean) > CLIP * self.spread]
        known = column[column != ""]
        return known, known[~np.isin(known, self.levels)]


@stored("covariate-model", fields="codings linear")
@dataclass
class Base:
    """The scores that omics learners start from. Without covariates, it is the outcome's prior."""

    codings: list[Coding]
    linear: Linear

    @classmethod
    def fit(cls, covariates: dict[str, np.ndarray], outcome: Outcome, rows: np.ndarray) -> "Base":
        known, prior = {name: column[rows] for name, column in covariates.items()}, outcome.take(rows).prior()
        base = cls([Coding.fit(*item) for item in known.items()], Linear(np.zeros((0, len(prior))), prior))
        if known:
            base.linear = fit_ridge(base.design(known, len(rows)), outcome.take(rows), PENALTY, prior)
            base.linear.intercept += prior
        return base

    def design(self, covariates: dict[str, np.ndarray], size: int) -> np.ndarray:
        return np.hstack([np.empty((size, 0)), *(code.encode(covariates[code.name]) for code in self.codings)])

    def scores(self, covariates: dict[str, np.ndarray], size: int) -> np.ndarray:
        return self.linear.scores(self.design(covariates, size))
