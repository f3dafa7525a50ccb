"""Weights that pool learners' held-out scores, and the conformal threshold of the result."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from omistrata.models.linear import fit_temperature
from omistrata.models.outcomes import Classes, Numbers, Outcome, softmax
from omistrata.models.records import stored

LIKELY = 0.25  # a class with this probability is in the prediction set, whatever the threshold
SHRINKAGE = 60.0  # of the weights toward their mean
STEADINESS = 10.0  # of their sum toward 1


@stored("pool", fields="omics weights intercept cutoff")
@dataclass
class Pool:
    """For patients who have these omics: base + Σ weight × learner + intercept."""

    omics: list[str]
    weights: np.ndarray
    intercept: np.ndarray
    cutoff: float = 0.0

    def scores(self, base: np.ndarray, learners: np.ndarray) -> np.ndarray:
        return base + np.tensordot(self.weights, learners, 1) + self.intercept


def fit_pool(omics: list[str], base: np.ndarray, learners: np.ndarray, outcome: Outcome, coverage: float) -> Pool:
    """`learners` is learners × patients × outputs.

    Weights are not negative, and are drawn toward equal shares of a total that the data choose. So the
    pool is calibrated, and where the omics know nothing it falls back on the base.
    """
    pool = Pool(omics, np.zeros(len(learners)), np.zeros(outcome.outputs))
    if len(used := np.flatnonzero(learners.any(axis=(1, 2)))):
        units = np.ones(len(used))
        if isinstance(outcome, Classes):  # discriminants and trees are overconfident, each in its own degree
            units = np.array([fit_temperature(learners[at], outcome, base) for at in used])
        columns = (learners[used] * units[:, None, None]).reshape(len(used), -1)
        count = len(used)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights, intercept = flat[:count], flat[count:]
            loss, gradient = outcome.loss(base + (weights @ columns).reshape(base.shape) + intercept)
            uneven, excess = weights - weights.mean(), weights.sum() - 1
            penalty = SHRINKAGE * uneven @ uneven + STEADINESS * excess**2 + 10 * intercept @ intercept
            slope = columns @ gradient.ravel() + SHRINKAGE * uneven + STEADINESS * excess
            return loss + penalty / 2, np.r_[slope, gradient.sum(axis=0) + 10 * intercept]

        bounds = [(0, None)] * count + [(None, None)] * outcome.outputs
        start = np.r_[np.full(count, 1 / count), pool.intercept]
        found = optimize.fmin_l_bfgs_b(objective, start, bounds=bounds, factr=1e10)[0]
        pool.weights[used], pool.intercept = found[:count] * units, found[count:]
    pool.cutoff = conformal_cutoff(pool.scores(base, learners), outcome, coverage)
    return pool


def conformal_cutoff(scores: np.ndarray, outcome: Outcome, coverage: float) -> float:
    """The threshold that at least `coverage` of patients like these held-out ones meet."""
    rank = int(np.ceil((len(scores) + 1) * coverage)) - 1
    if isinstance(outcome, Classes):
        chances = np.sort(softmax(scores)[np.arange(len(scores)), outcome.labels])[::-1]
        return min(float(np.append(chances, 0)[rank]), LIKELY)
    if isinstance(outcome, Numbers):
        return float(np.sort(np.abs(scores[:, 0] - outcome.values))[min(rank, len(scores) - 1)])
    return 0.0
