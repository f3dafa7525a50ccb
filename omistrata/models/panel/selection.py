"""Select and weigh features so as to reproduce a larger model, the teacher.

A teacher's scores are far less noisy than the outcome, so a greedy search overfits them less. Least squares on
scores also serves every kind of outcome alike.
"""

import numpy as np
from scipy import linalg

from omistrata.models.linear import Linear, fit_ridge, total_variance
from omistrata.models.outcome import Outcome
from omistrata.tune_spaces.panel import SELECTION_PENALTY, WEIGHT_PENALTY


def teacher_scores(parts: list[tuple[np.ndarray, float]], outcome: Outcome, offset: np.ndarray) -> np.ndarray:
    """What some ridge models add to `offset` for their own training patients, on average.

    Parameters
    ----------
    parts : list of (ndarray of shape (n_patients, n_columns), float)
        Each model's columns, and its penalty as a share of their total variance.
    outcome : Outcome
    offset : ndarray of shape (n_patients, n_outputs)

    Returns
    -------
    ndarray of shape (n_patients, n_outputs)
    """
    return np.mean([fit_ridge(x, outcome, share * total_variance(x), offset).scores(x) for x, share in parts], axis=0)


def forward_selection(x: np.ndarray, targets: np.ndarray, shared_noise: np.ndarray, count: int) -> np.ndarray:
    """Add, one at a time, the column that most lowers the ridge loss of all targets together.

    Each step extends a Cholesky factor of the penalised covariance, which is never formed whole.

    Parameters
    ----------
    x : ndarray of shape (n_patients, n_columns)
    targets : ndarray of shape (n_patients, n_outputs)
    shared_noise : ndarray of shape (n_sources, n_columns)
        How far one SD of each further source of noise will move the columns. Columns that cancel it gain.
    count : int

    Returns
    -------
    ndarray of int, of shape (at most count,)
        Columns in the order of their entry. Constant ones are left out, unless there are no others.

    Examples
    --------
    A copy of a chosen column adds less than a new one:

    >>> a, b = np.random.default_rng(0).normal(size=(2, 500))
    >>> forward_selection(np.c_[a, a, b], (1.2 * a + b)[:, None], np.empty((0, 3)), 2).tolist()
    [0, 2]
    """
    centred = (x - x.mean(axis=0, dtype=float)) / np.sqrt(len(x))
    varies = np.ptp(x, axis=0) > 0
    available = varies if varies.any() else ~varies
    covariance = centred.T @ (targets - targets.mean(axis=0)) / np.sqrt(len(x))  # of what is left unexplained
    columns = np.vstack([centred, shared_noise]).T.copy()
    variance = np.einsum("ij,ij->i", columns, columns) + SELECTION_PENALTY
    order = np.empty(min(count, available.sum()), int)
    factor = np.zeros((len(order), len(columns)))
    for step in range(len(order)):
        best = order[step] = np.where(available, np.square(covariance).sum(axis=1) / variance, -1).argmax()
        root = np.sqrt(variance[best])
        factor[step] = (columns @ columns[best] - factor[:step, best] @ factor[:step]) / root
        covariance -= np.outer(factor[step], covariance[best] / root)
        variance -= factor[step] ** 2
        available[best] = False
    return order


def fit_weights(x: np.ndarray, targets: np.ndarray) -> Linear:
    """Ridge regression of `targets`, of shape (n_patients, n_outputs), on a panel's scaled values."""
    mean = x.mean(axis=0, dtype=float)
    centred = x - mean
    covariance = centred.T @ centred + WEIGHT_PENALTY * len(x) * np.eye(len(mean))
    weights = linalg.solve(covariance, centred.T @ targets, assume_a="pos")
    return Linear(weights, targets.mean(axis=0) - mean @ weights)
