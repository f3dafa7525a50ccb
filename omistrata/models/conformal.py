"""Split-conformal thresholds, from the scores of patients whom the learners did not see."""

import numpy as np

from omistrata.models.outcomes import Classes, Numbers, Outcome, softmax

LIKELY = 0.25  # a class with this probability is in the prediction set, whatever the threshold


def conformal_thresholds(scores: np.ndarray, outcome: Outcome, coverage: float) -> np.ndarray:
    """The thresholds that a share `coverage` of new patients meet.

    Each class has its own, so that a rare class is covered as often as a common one (Sadinle, Lei and
    Wasserman, 2019).

    Parameters
    ----------
    scores : ndarray of shape (n_patients, n_outputs)
        Held-out scores.
    outcome : Outcome
        Of those patients.
    coverage : float

    Returns
    -------
    ndarray of shape (n_outputs,)
        The least probability of a class in a prediction set, or the half-width of an interval.
    """
    if isinstance(outcome, Classes):
        own = softmax(scores)[np.arange(len(scores)), outcome.labels]
        by_class = [own[outcome.labels == label] if count else own for label, count in enumerate(outcome.counts)]
        return np.minimum([_least_probability(part, coverage) for part in by_class], LIKELY)
    if isinstance(outcome, Numbers):
        errors = np.sort(np.abs(scores[:, 0] - outcome.values))
        return errors[[min(int(np.ceil((len(errors) + 1) * coverage)), len(errors)) - 1]]
    return np.zeros(1)


def _least_probability(proba: np.ndarray, coverage: float) -> float:
    """A class with too few patients for that quantile gets a share of its lowest probability, and not 0.

    With 0, every set would hold every tiny class.
    """
    rank = (len(proba) + 1) * (1 - coverage) + 1e-9
    return float(np.sort(proba)[int(rank) - 1] if rank >= 1 else rank * proba.min())
