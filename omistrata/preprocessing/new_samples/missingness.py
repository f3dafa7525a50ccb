"""How values were missing in training, and how new samples compare with that."""

from dataclasses import dataclass

import numpy as np

from omistrata.storage.records import stored

LEAST_COVERAGE = 0.5  # of the features that the sparser training patients had
ASSUMED_MISSING = 0.1  # of a training patient's features, where a model does not say


@stored("missingness", fields="rates usual usual_unseen fewest patients")
@dataclass
class TrainingMissingness:
    """How values were missing in training, where each counted as its feature's mean.

    Attributes
    ----------
    rates : ndarray of shape (features,)
        The share of patients who lacked each feature.
    usual, usual_unseen : float
        The most features that a patient like them lacks: of all, and of those that no other patient lacked.
    fewest : float
        The least number of features that a patient needs.
    patients : int
        How many training patients there were; 1 if that is unknown.
    """

    rates: np.ndarray
    usual: float
    usual_unseen: float
    fewest: float
    patients: int

    @classmethod
    def of(cls, by_feature: np.ndarray, by_patient: np.ndarray, alone: np.ndarray) -> "TrainingMissingness":
        """From counts of missing values. `alone` counts, for each patient, the features that only they lack."""
        fewest = LEAST_COVERAGE * (len(by_feature) - np.quantile(by_patient, 0.95))
        rates = (by_feature / len(by_patient)).astype(np.float16)
        unseen = max(_most_usual(alone), 4.0) if by_patient.any() else 0.0
        return cls(rates, _most_usual(by_patient), unseen, float(fewest), len(by_patient))

    @classmethod
    def assumed(cls, features: int) -> "TrainingMissingness":
        """For a model that was saved without it."""
        usual = ASSUMED_MISSING * features
        return cls(np.zeros(features, np.float16), usual, usual, LEAST_COVERAGE * features, 1)

    def unusual(self, missing: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        """Which patients lack more than training patients did, from their counts of missing features."""
        return (missing > self.usual) | (unseen > self.usual_unseen)


def _most_usual(counts: np.ndarray) -> float:
    """The greatest count with a margin, unless that is an outlier's."""
    high = min(counts.max(), 2 * np.quantile(counts, 0.95) + 4)
    return float(high + 3 * np.sqrt(high))
