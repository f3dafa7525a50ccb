"""Linear scores for any outcome: penalised likelihood, and shrinkage discriminant analysis."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored


@stored("linear", fields="weights intercept")
@dataclass
class Linear:
    """Scores ``x @ weights + intercept``, with weights of shape (n_columns, n_outputs)."""

    weights: np.ndarray
    intercept: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights + self.intercept


def total_variance(x: np.ndarray) -> float:
    """The sum of the variances of centred columns, in proportion to which penalties are given."""
    return max(float(np.einsum("ij,ij->", x, x)) / len(x), 1e-6)


def fit_ridge(x: np.ndarray, outcome: Outcome, penalty: float | np.ndarray, offset: np.ndarray) -> Linear:
    """Minimise loss(offset + x W + b) + ½ penalty ‖W‖² + ½ ‖b‖²: logistic, Cox or ridge regression.

    One solver serves all three because scikit-learn's take no offset, and it is the offset that lets
    omics add to covariates. Each weight is scaled by its curvature, so L-BFGS needs few steps.

    Parameters
    ----------
    x : ndarray of shape (n_patients, n_columns)
        In float32, the solver stops at a looser tolerance.
    outcome : Outcome
    penalty : float, or ndarray of shape (n_columns,)
    offset : ndarray of shape (n_outputs,) or (n_patients, n_outputs)

    Returns
    -------
    Linear
        What the columns add to the offset.
    """
    mean = x.mean(axis=0)
    design = np.hstack([x - mean, np.ones((len(x), 1), x.dtype)])
    ridge = np.append(np.broadcast_to(penalty, x.shape[1]), 1.0)[:, None]
    scale = (outcome.curvature * np.einsum("ij,ij->j", design, design)[:, None] + ridge) ** -0.5

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(len(scale), -1) * scale
        loss, gradient = outcome.loss(offset + design @ weights.astype(x.dtype))
        gradient = (gradient.T.astype(x.dtype) @ design).T + ridge * weights
        return loss + float((ridge * weights**2).sum()) / 2, (gradient * scale).ravel()

    start = np.zeros(len(scale) * outcome.outputs)
    tolerance = 1e-4 if x.dtype == np.float32 else 1e-10
    solution = optimize.fmin_l_bfgs_b(objective, start, m=6, factr=tolerance / np.finfo(float).eps, maxiter=200)[0]
    weights = solution.reshape(len(scale), -1) * scale
    return Linear(weights[:-1], weights[-1] - mean @ weights[:-1])


def fit_discriminant(x: np.ndarray, outcome: Outcome, shrinkage: float) -> Linear:
    """Log-likelihood ratios under one Gaussian for each class, with covariance S + shrinkage × I.

    Parameters
    ----------
    x : ndarray of shape (n_patients, n_columns)
    outcome : Outcome
        Its strata are the classes.
    shrinkage : float
        In the squared units of `x`. S is the covariance within classes.

    Returns
    -------
    Linear
        Without the classes' prior, and centred over classes.
    """
    member = np.eye(outcome.outputs, dtype=x.dtype)[outcome.strata()]
    centre = x.mean(axis=0)
    means = member.T @ (x - centre) / (member.sum(axis=0)[:, None] + 1)
    within = x - centre - means[outcome.strata()]
    covariance = within.T @ within / len(x)
    covariance[np.diag_indices_from(covariance)] += shrinkage
    weights = linalg.cho_solve(linalg.cho_factor(covariance, check_finite=False), means.T).astype(float)
    intercept = -centre @ weights - np.einsum("kd,dk->k", means, weights) / 2
    return Linear(weights - weights.mean(axis=1, keepdims=True), intercept - intercept.mean())


def fit_temperature(scores: np.ndarray, outcome: Outcome, offset: np.ndarray | float = 0.0) -> float:
    """The factor, zero or more, that gives held-out scores their best likelihood (Guo et al., 2017).

    Parameters
    ----------
    scores : ndarray of shape (n_patients, n_outputs)
    outcome : Outcome
    offset : ndarray or float
        What the scaled scores are added to.

    Returns
    -------
    float
    """
    size = float(scores.std()) + 1e-9

    def objective(factor: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = outcome.loss(offset + scores * (factor[0] / size))
        return loss + 0.05 * factor[0] ** 2, np.array([(gradient * scores).sum() / size + 0.1 * factor[0]])

    return float(optimize.fmin_l_bfgs_b(objective, np.ones(1), bounds=[(0, None)], factr=1e11)[0][0]) / size
