"""Weights that pool learners' held-out scores, and the conformal threshold of the result."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from omistrata.models.linear import fit_temperature
from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored

SHRINKAGE = 60.0  # of the weights toward their mean
USUAL_LEARNERS = 30  # with more, most see one omics of many, and equal weights are a poor guess
STEADINESS = 10.0  # of their sum toward 1
INTERCEPT_PENALTY = 10


@stored("pool", fields="omics weights intercept thresholds n_omics")
@dataclass
class Pool:
    """Offset + Σ weight × learner + intercept, for the patients with one pattern of missing omics.

    Attributes
    ----------
    omics : list of str
        Those that its patients have.
    weights : ndarray of shape (n_learners,)
    intercept : ndarray of shape (n_outputs,)
    thresholds : ndarray of shape (n_outputs,)
        Conformal.
    n_omics : int or None
        If given, it is for patients who have any so many of `omics`.
    """

    omics: list[str]
    weights: np.ndarray
    intercept: np.ndarray
    thresholds: np.ndarray
    n_omics: int | None = None

    def scores(self, offset: np.ndarray, learners: np.ndarray) -> np.ndarray:
        """Pool `learners` of shape (n_learners, n_patients, n_outputs), and add them to `offset`."""
        return offset + np.tensordot(self.weights, learners, 1) + self.intercept


def fit_pool(omics: list[str], offset: np.ndarray, learners: np.ndarray, outcome: Outcome, coverage: float) -> Pool:
    """Weigh learners by their held-out scores.

    Weights are not negative, and are drawn toward equal shares of a total that the data choose. So the pool is
    calibrated, and where the omics know nothing it falls back on the covariates.

    Parameters
    ----------
    omics : list of str
    offset : ndarray of shape (n_patients, n_outputs)
        The covariate model's held-out scores.
    learners : ndarray of shape (n_learners, n_patients, n_outputs)
        A learner whose scores are all 0 gets no weight.
    outcome : Outcome
    coverage : float
        Of the conformal thresholds.

    Returns
    -------
    Pool
    """
    weights = np.zeros(len(learners))
    intercept = np.zeros(outcome.outputs)
    used = np.flatnonzero(learners.any(axis=(1, 2)))
    if len(used):
        temperatures = np.ones(len(used))
        if outcome.outputs > 1:  # discriminants and trees are overconfident, each in its own degree
            temperatures = np.array([fit_temperature(scores, outcome, offset) for scores in learners[used]])
        shares, intercept = _fit_weights(offset, learners[used] * temperatures[:, None, None], outcome)
        weights[used] = shares * temperatures
    pool = Pool(omics, weights, intercept, thresholds=np.zeros(outcome.outputs))
    return replace(pool, thresholds=outcome.conformal_thresholds(pool.scores(offset, learners), coverage))


def _fit_weights(offset: np.ndarray, learners: np.ndarray, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the intercept with the least penalised loss."""
    count = len(learners)
    columns = learners.reshape(count, -1)
    shrinkage = SHRINKAGE * min(1, USUAL_LEARNERS / count) ** 2

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercept = flat[:count], flat[count:]
        loss, gradient = outcome.loss(offset + (weights @ columns).reshape(offset.shape) + intercept)
        uneven = weights - weights.mean()
        excess = weights.sum() - 1
        penalty = shrinkage * uneven @ uneven + STEADINESS * excess**2 + INTERCEPT_PENALTY * intercept @ intercept
        slope = columns @ gradient.ravel() + shrinkage * uneven + STEADINESS * excess
        return loss + penalty / 2, np.r_[slope, gradient.sum(axis=0) + INTERCEPT_PENALTY * intercept]

    bounds = [(0, None)] * count + [(None, None)] * outcome.outputs
    start = np.r_[np.full(count, 1 / count), np.zeros(outcome.outputs)]
    solution = optimize.fmin_l_bfgs_b(objective, start, bounds=bounds, factr=1e10)[0]
    return solution[:count], solution[count:]
