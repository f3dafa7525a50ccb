"""The training patients who are held back to say when a network or boosting should stop."""

import numpy as np

from omistrata.models.outcome import Outcome

VALIDATION_SHARE = 0.1  # of a network's training patients
MOST_VALIDATION = 512
STOPPING_EVERY = 5  # one training patient in so many is held back to stop boosting


def validation_split(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Split `count` patients at random into rows to train a network on, and rows that say when to stop."""
    order = np.random.default_rng(seed).permutation(count)
    n_validation = min(max(1, round(count * VALIDATION_SHARE)), MOST_VALIDATION)
    return order[n_validation:] if count > 1 else order, order[:n_validation]


def stopping_split(rows: np.ndarray, outcome: Outcome, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to boost on, and a stratified share that says when to stop.

    The inner held-out patients must not say so, as they go on to calibrate and to rank the candidates.
    """
    shuffled = np.random.default_rng(seed).permutation(rows)
    ordered = shuffled[np.argsort(outcome.take(shuffled).strata(), kind="stable")]
    validation = ordered[min(STOPPING_EVERY // 2, len(rows) - 1) :: STOPPING_EVERY]
    return np.setdiff1d(rows, validation) if len(rows) > 1 else rows, np.sort(validation)
