"""Find the patients that two cohorts have in common, even where they were measured on different platforms.

Once each cohort's features are standardised and its leading principal components removed, what is left of a sample is
its own. That part correlates between two measurements of one tumour, and hardly at all between two patients.
"""

import numpy as np

from omistrata.preprocessing.cohort_effects.aligner import root_mean_square
from omistrata.preprocessing.cohort_effects.by_cohort import standardised
from omistrata.preprocessing.pca import eigendecomposition

FEWEST_SAMPLES, FEWEST_FEATURES = 8, 100
MOST_REMOVED = 10  # components
RIVAL = 3  # a match is compared with the sample of this rank, so that replicates do not hide each other
LEAD, SDS = 2.5, 7.0  # of a match: over its rival, and over the other samples
SDS_WITH_SAME_ID = 4.0
LARGEST_Z = 2
AT_A_TIME = 1024  # samples


def find_shared(new: np.ndarray, known: np.ndarray, namesakes: np.ndarray) -> np.ndarray:
    """For each new sample, the known one that is of the same patient, or -1.

    Parameters
    ----------
    new, known : ndarray of shape (n_features, n_new) and (n_features, n_known)
        Normalised values of the same features.
    namesakes : ndarray of int, of shape (n_new,)
        The known sample that has the same id, or -1. Ids such as "P1" recur by chance, so the values must agree too.
    """
    matches = np.full(new.shape[1], -1)
    if min(new.shape[1], known.shape[1]) < FEWEST_SAMPLES or len(new) < FEWEST_FEATURES:
        return matches
    new, known = _own_parts(new), _own_parts(known)
    for start in range(0, len(matches), AT_A_TIME):
        part = slice(start, start + AT_A_TIME)
        correlations = new[:, part].T @ known / len(known)
        best, highest = correlations.argmax(axis=1), correlations.max(axis=1)
        rival = np.maximum(_rival(correlations), _rival(known[:, best].T @ new / len(known)))
        sd = np.maximum(np.median(np.abs(correlations), axis=1) / 0.6745, len(known) ** -0.5)
        evident = (highest > LEAD * rival) & (highest > SDS * sd)
        matches[part] = np.where(evident | ((best == namesakes[part]) & (highest > SDS_WITH_SAME_ID * sd)), best, -1)
    return matches


def _rival(correlations: np.ndarray) -> np.ndarray:
    return np.partition(correlations, -RIVAL, axis=1)[:, -RIVAL]


def _own_parts(values: np.ndarray) -> np.ndarray:
    z = standardised(values, standardised(values).mean(axis=0))
    fitted_on = z[:, :: -(-z.shape[1] // AT_A_TIME)]
    scores = eigendecomposition(fitted_on.T @ fitted_on, min(MOST_REMOVED, z.shape[1] // 8))[1]
    components = np.linalg.qr(fitted_on @ scores)[0].astype(np.float32)
    z -= components @ (components.T @ z)
    z = np.clip(z / root_mean_square(z, axis=1), -LARGEST_Z, LARGEST_Z)  # a few outlying features make no match
    return z / root_mean_square(z, axis=0)
