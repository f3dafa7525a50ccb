"""Split-conformal thresholds, from the scores of patients whom the learners did not see."""

import numpy as np

LIKELY = 0.25  # a class with this probability is in the prediction set, whatever the threshold


def class_thresholds(proba: np.ndarray, labels: np.ndarray, coverage: float) -> np.ndarray:
    """The least probability with which each class enters a prediction set.

    Each class has its own, so that a rare class is covered as often as a common one (Sadinle, Lei and
    Wasserman, 2019). A class without patients gets that of all patients.

    Parameters
    ----------
    proba : ndarray of shape (n_patients, n_classes)
        Held-out probabilities.
    labels : ndarray of int, of shape (n_patients,)
    coverage : float

    Returns
    -------
    ndarray of shape (n_classes,)
    """
    of_true_class = proba[np.arange(len(proba)), labels]
    by_class = [of_true_class[labels == label] for label in range(proba.shape[1])]
    return np.minimum([_least_probability(part if len(part) else of_true_class, coverage) for part in by_class], LIKELY)


def half_width(errors: np.ndarray, coverage: float) -> float:
    """Half the width of an interval that holds a share `coverage` of new values, from held-out `errors`."""
    rank = min(int(np.ceil((len(errors) + 1) * coverage)), len(errors))
    return float(np.sort(np.abs(errors))[rank - 1])


def _least_probability(proba: np.ndarray, coverage: float) -> float:
    """A class with too few patients for that quantile gets a share of its lowest probability, and not 0.

    With 0, every set would hold every tiny class.
    """
    rank = (len(proba) + 1) * (1 - coverage) + 1e-9
    return float(np.sort(proba)[int(rank) - 1] if rank >= 1 else rank * proba.min())
