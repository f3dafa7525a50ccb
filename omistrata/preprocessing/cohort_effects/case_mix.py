"""Whether a cohort on another platform holds other kinds of patient than the training cohort did.

Aligning by cohort takes the cohort's centre for the training patients' centre. Without labels, two things can show
that it is not. The cohort varies less than it should along the directions that the model's scores follow. And its
features' levels, which the alignment discards, place it far along those directions. The first is blurred by a noisy
platform and the second by the platform's offsets, so they are weighed together.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.cohort_effects.aligner import TrainingFeatures
from omistrata.preprocessing.cohort_effects.by_cohort import CohortAligner, standardised
from omistrata.preprocessing.cohort_effects.by_sample import regress_on_training

OTHER_COMPONENTS = 8
NARROW, NARROWER_THAN_OTHERS = 0.3, 0.6  # a share of the training variance; and that over other components' share
DOUBTFUL, EVIDENT = 1.5, 3.0  # the evidence at which a cohort on one direction starts to keep, and keeps, its place
EVIDENT_AMONG_SEVERAL = 5.5  # the greatest of several directions is greater by chance


@dataclass(frozen=True)
class CaseMix:
    """What a cohort's values say of its patients.

    Attributes
    ----------
    is_different : bool
        Whether it evidently lacks some of the model's groups, in a way that cannot be corrected.
    shift : ndarray of shape (n_components,)
        For `CohortAligner.shift`. Only where the scores have one direction can the cohort be placed along it.
    """

    is_different: bool
    shift: np.ndarray

    @classmethod
    def of(
        cls, values: np.ndarray, aligner: CohortAligner, training: TrainingFeatures, slopes: np.ndarray, n_training: int
    ) -> "CaseMix":
        """Judge a cohort.

        Parameters
        ----------
        values : ndarray of shape (n_features, n_samples)
            The probe, as `aligner` was fitted on it.
        aligner : CohortAligner
        training : TrainingFeatures
        slopes : ndarray of shape (n_components, n_directions)
            Of the model's scores on each factor: one direction for two classes, and else one for each class.
        n_training : int
            The number of training patients.
        """
        lengths = np.linalg.norm(slopes, axis=0)
        if not aligner.reliable or not lengths.any():
            return cls(False, aligner.shift)
        directions = slopes[:, lengths > 0] / lengths[lengths > 0]
        loadings, z = training.loadings, standardised(values, aligner.level)
        patterns = loadings @ directions
        if np.square(patterns).sum(axis=0).max() < _strength_by_chance(len(z), n_training):
            return cls(False, aligner.shift)  # the classes do not shape the cohort, so its shape says nothing of them
        kept = float(np.exp(np.log(_kept_variance(z, loadings, patterns)).mean()))
        others = loadings[:, :OTHER_COMPONENTS]
        others = others - patterns @ np.linalg.lstsq(patterns, others, rcond=0.05)[0]
        is_narrow = kept < min(NARROW, NARROWER_THAN_OTHERS * np.median(_kept_variance(z, loadings, others)))
        position = _position(values, training, directions)
        evidence = np.abs(position).max() / kept
        if len(position) > 1:
            return cls(bool(is_narrow or evidence > EVIDENT_AMONG_SEVERAL), aligner.shift)
        aligned = np.linalg.lstsq(loadings, aligner.scaled(values, training) / training.sd[:, None], rcond=None)[0]
        spread = (directions.T @ aligned).std()
        shift = directions[:, 0] * position[0] * spread * np.interp(evidence, [DOUBTFUL, EVIDENT], [0, 1])
        return cls(bool(is_narrow and evidence < EVIDENT), shift.astype(np.float32))


def has_training_structure(z: np.ndarray, training: TrainingFeatures, n_training: int) -> bool:
    """Whether standardised `z` of shape (n_features, n_samples) shows the training components, if those are strong.

    Along a direction that is unrelated to the cohort, its variance is about 1.
    """
    leading = training.loadings[:, :OTHER_COMPONENTS]
    strengths = np.square(leading).sum(axis=0)
    if not leading.size or strengths.max() < max(2 * _strength_by_chance(len(z), n_training), 20):
        return True
    return bool((_kept_variance(z, training.loadings, leading) * strengths).max() > 2.5)


def _strength_by_chance(n_features: int, n_training: int) -> float:
    """The variance along the first principal component of noise: the Marchenko-Pastur edge."""
    return (1 + np.sqrt(n_features / n_training)) ** 2


def _kept_variance(z: np.ndarray, loadings: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The cohort's variance along each of `patterns` (n_features, k), over the training patients'."""
    return ((patterns.T @ z).var(axis=1) + 1e-12) / (np.square(loadings.T @ patterns).sum(axis=0) + 1e-12)


def _position(values: np.ndarray, training: TrainingFeatures, directions: np.ndarray) -> np.ndarray:
    """How far the features' levels place the cohort's mean along each direction, in the cohort's own SDs."""
    values = np.where(np.isnan(values), np.nanmedian(values, axis=1, keepdims=True), values)
    spread = values.std(axis=1)
    own_spread = np.log(spread + 0.1 * np.median(spread) + 1e-12)
    residuals = regress_on_training(values, training, float(np.median(training.spread)), own_spread)[1]
    offsets = residuals.mean(axis=1, keepdims=True)
    limit = 4.5 * np.median(np.abs(offsets))  # three robust SDs
    residuals += offsets.clip(-limit, limit) - offsets
    along = directions.T @ np.linalg.lstsq(training.loadings, residuals * spread[:, None], rcond=None)[0]
    return along.mean(axis=1) / np.maximum(along.std(axis=1), 1e-12)
