"""Weights that pool learners' held-out scores, and the conformal threshold of the result."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from omistrata.models.linear import fit_temperature
from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored

SHRINKAGE = 60.0  # of the weights toward their mean
USUAL_LEARNERS = 30  # with more, most see one omics of many, and equal weights are a poor guess
STEADINESS = 10.0  # of their sum toward 1


@stored("pool", fields="omics weights intercept thresholds n_omics")
@dataclass
class Pool:
    """Base + Σ weight × learner + intercept, for patients who have just these omics, or any `n_omics` of them."""

    omics: list[str]
    weights: np.ndarray
    intercept: np.ndarray
    thresholds: np.ndarray  # conformal, for each output
    n_omics: int | None = None

    def scores(self, base: np.ndarray, learners: np.ndarray) -> np.ndarray:
        return base + np.tensordot(self.weights, learners, 1) + self.intercept


def fit_pool(omics: list[str], base: np.ndarray, learners: np.ndarray, outcome: Outcome, coverage: float) -> Pool:
    """`learners` is learners × patients × outputs.

    Weights are not negative, and are drawn toward equal shares of a total that the data choose. So the
    pool is calibrated, and where the omics know nothing it falls back on the base.
    """
    pool = Pool(omics, np.zeros(len(learners)), np.zeros(outcome.outputs), np.zeros(outcome.outputs))
    if len(used := np.flatnonzero(learners.any(axis=(1, 2)))):
        units = np.ones(len(used))
        if outcome.outputs > 1:  # discriminants and trees are overconfident, each in its own degree
            units = np.array([fit_temperature(learners[at], outcome, base) for at in used])
        columns = (learners[used] * units[:, None, None]).reshape(len(used), -1)
        count = len(used)
        shrinkage = SHRINKAGE * min(1, USUAL_LEARNERS / count) ** 2

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights, intercept = flat[:count], flat[count:]
            loss, gradient = outcome.loss(base + (weights @ columns).reshape(base.shape) + intercept)
            uneven, excess = weights - weights.mean(), weights.sum() - 1
            penalty = shrinkage * uneven @ uneven + STEADINESS * excess**2 + 10 * intercept @ intercept
            slope = columns @ gradient.ravel() + shrinkage * uneven + STEADINESS * excess
            return loss + penalty / 2, np.r_[slope, gradient.sum(axis=0) + 10 * intercept]

        bounds = [(0, None)] * count + [(None, None)] * outcome.outputs
        start = np.r_[np.full(count, 1 / count), pool.intercept]
        found = optimize.fmin_l_bfgs_b(objective, start, bounds=bounds, factr=1e10)[0]
        pool.weights[used], pool.intercept = found[:count] * units, found[count:]
    pool.thresholds = outcome.conformal_thresholds(pool.scores(base, learners), coverage)
    return pool
