"""What the covariates leave of an outcome, under each likelihood, for the test in `added_signal`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from omistrata.models.linear import fit_ridge
from omistrata.models.outcome import Outcome, softmax

PENALTY = 0.5  # keeps the coefficient of a level without events finite


@dataclass
class Residuals(ABC):
    """The residuals of the outcome's regression on the covariates.

    Attributes
    ----------
    values : ndarray of shape (n_patients, n_outputs)
    expected : ndarray of shape (n_patients, n_outputs)
        Class probabilities, expected events, or a regression's residual variance.
    """

    values: np.ndarray
    expected: np.ndarray

    @classmethod
    @abstractmethod
    def fit(cls, truth: Any, design: np.ndarray, folds: np.ndarray) -> Self:
        """Regress the outcome `truth` on a centred `design` of shape (n_patients, n_terms)."""

    @property
    def weights(self) -> np.ndarray:
        """The variance of each residual."""
        return self.expected

    def score_variance(self, signal: np.ndarray, n_adjusters: int) -> float:
        """The variance of Σ signal × residual, for a `signal` from which `n_adjusters` terms were regressed out."""
        return float((self.expected * signal**2).sum())


class MultinomialResiduals(Residuals):
    """Each class' indicator less its probability."""

    @classmethod
    def fit(cls, truth: Outcome, design: np.ndarray, folds: np.ndarray) -> Self:
        proba = softmax(_covariate_scores(truth, design))
        return cls(np.eye(truth.outputs)[truth.strata()] - proba, proba)

    @property
    def weights(self) -> np.ndarray:
        return self.expected * (1 - self.expected)

    def score_variance(self, signal: np.ndarray, n_adjusters: int) -> float:
        between_classes = float(((self.expected * signal).sum(axis=1) ** 2).sum())
        return super().score_variance(signal, n_adjusters) - between_classes


class LeastSquaresResiduals(Residuals):
    """The errors of a linear regression, for an outcome that has `values`."""

    @classmethod
    def fit(cls, truth: Any, design: np.ndarray, folds: np.ndarray) -> Self:
        errors = unexplained(truth.values, np.c_[design, np.ones(len(design))], np.ones(len(design)))[:, None]
        return cls(errors, np.full_like(errors, errors.var()))

    def score_variance(self, signal: np.ndarray, n_adjusters: int) -> float:
        """Errors may be larger in some patients, and the adjusters absorb some."""
        terms = (signal * self.values).sum(axis=1)
        variance = max(super().score_variance(signal, n_adjusters), float(terms.var() * len(terms)))
        return variance * len(terms) / max(len(terms) - n_adjusters, 1)


class MartingaleResiduals(Residuals):
    """Events less those that a Cox model expects, with a baseline hazard for each fold and stratum."""

    @classmethod
    def fit(cls, truth: Outcome, design: np.ndarray, folds: np.ndarray) -> Self:
        assert truth.events is not None
        scores = _covariate_scores(truth, design if truth.events.any() else design[:, :0])
        martingale = np.zeros_like(scores)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            martingale[rows] = -truth.take(rows).loss(scores[rows])[1]
        return cls(martingale, np.maximum(truth.events[:, None] - martingale, 0))


def unexplained(values: np.ndarray, design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The residuals of a weighted least-squares fit of `values` on the columns of `design`, which may be collinear."""
    weighted = design.T * weights
    return values - design @ np.linalg.lstsq(weighted @ design, weighted @ values, rcond=1e-12)[0]


def _covariate_scores(truth: Outcome, design: np.ndarray) -> np.ndarray:
    scores = np.tile(truth.prior(), (len(design), 1))
    return scores + fit_ridge(design, truth, PENALTY, truth.prior()).scores(design) if design.shape[1] else scores
