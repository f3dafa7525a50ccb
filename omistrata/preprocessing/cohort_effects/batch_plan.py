"""Decide how one split treats the cohorts or batches of an omics. Only its training samples decide what is fitted."""

from dataclasses import dataclass, replace

import numpy as np

from omistrata.preprocessing.blocks import AlignedColumns, SplitView
from omistrata.preprocessing.cohort_effects.aligner import (
    FEWEST_FOR_SAMPLE,
    FEWEST_IN_COHORT,
    Align,
    Aligner,
    TrainingFeatures,
)
from omistrata.preprocessing.cohort_effects.by_cohort import CohortAligner
from omistrata.preprocessing.cohort_effects.by_sample import SampleAligner
from omistrata.preprocessing.cohort_effects.comparable import are_comparable
from omistrata.preprocessing.new_samples.probabilistic_pca import component_count
from omistrata.preprocessing.pca import eigendecomposition
from omistrata.preprocessing.steps.batch_correction import UNCORRECTED, BatchCorrection
from omistrata.preprocessing.steps.scaling import Scaler

FEWEST_IN_BATCH = 3  # training samples; the centre of fewer is those patients' own
MOST_PROBED_TRAINING = 1500  # samples


@dataclass
class BatchPlan:
    """What a view needs for its batches.

    Attributes
    ----------
    batches : ndarray of int, of shape (n_columns,), or None
        As in `SplitView`; None where the training batches are left alone.
    batch_names : tuple of str
    aligned : list of AlignedColumns
        For each held-out batch that training has not seen.
    """

    batches: np.ndarray | None
    batch_names: tuple[str, ...]
    aligned: list[AlignedColumns]


def probed_columns(view: SplitView, labels: np.ndarray) -> np.ndarray:
    """The positions of the columns that `plan_batches` reads: enough training ones, then those of unseen batches."""
    training = np.arange(0, view.training, -(-view.training // MOST_PROBED_TRAINING))
    return np.r_[training, np.flatnonzero(~np.isin(labels, labels[: view.training]))]


def plan_batches(view: SplitView, labels: np.ndarray, align: Align, probed: np.ndarray) -> BatchPlan:
    """Decide whether to correct the training batches, and fit an aligner for each held-out batch that is not one.

    Parameters
    ----------
    view : SplitView
    labels : ndarray of str, of shape (n_columns,)
        Each column's cohort or batch.
    align : {"auto", "cohort", "sample"}
        Training batches are corrected under "cohort", and otherwise if they are not comparable. An unseen batch is
        aligned as it says; under "auto", only if it is not comparable.
    probed : ndarray of shape (n_probe_features, len(probed_columns(view, labels)))
        Normalised values.
    """
    positions = probed_columns(view, labels)
    n_training = int((positions < view.training).sum())
    training, training_labels = probed[:, :n_training], labels[positions[:n_training]]
    batches, names = _numbered(labels, view.training)
    if len(names) < 2 or (align != "cohort" and are_comparable(training, training_labels, view.normalisation)):
        plan = BatchPlan(None, (), [])
    else:
        plan = BatchPlan(batches, names, [])
        in_probe = replace(view, training=n_training, batches=batches[positions[:n_training]], batch_names=names)
        training = BatchCorrection.fit_transform(training.copy(), in_probe)[1]
    if n_training == len(positions):
        return plan

    z = training.copy()
    scaler = Scaler.fit_scale(z, n_training, view.normalisation)
    scores = eigendecomposition(z.T @ z, component_count(n_training, len(z)))[1] / np.sqrt(n_training)
    dual = np.zeros((view.training, scores.shape[1]), np.float32)
    dual[positions[:n_training]] = scores
    for label in np.unique(labels[positions[n_training:]]):
        values = probed[:, labels[positions] == label]
        usable = np.flatnonzero((scaler.gain > 0) & ~np.isnan(values).all(axis=1))
        features = TrainingFeatures.of(scaler.take(usable), z[usable] @ scores)
        if aligner := _aligner(values[usable], training[usable], features, view, align):
            plan.aligned.append(AlignedColumns(np.flatnonzero(labels == label), aligner, dual=dual))
    return plan


def _numbered(labels: np.ndarray, n_training: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each column's position among the batches that have enough training samples, and their names."""
    seen, sizes = np.unique(labels[:n_training], return_counts=True)
    seen = seen[sizes >= FEWEST_IN_BATCH]
    return np.where(np.isin(labels, seen), np.searchsorted(seen, labels), UNCORRECTED), tuple(seen.tolist())


def _aligner(
    values: np.ndarray, training: np.ndarray, features: TrainingFeatures, view: SplitView, align: Align
) -> Aligner | None:
    is_cohort = values.shape[1] >= FEWEST_IN_COHORT
    if align == "auto" or (align == "cohort" and not is_cohort):
        sides = np.repeat([0, 1], [training.shape[1], values.shape[1]])
        if are_comparable(np.hstack([training, values]), sides, view.normalisation, reference=0):
            return None
    if align != "sample" and is_cohort:
        return CohortAligner.fit(values, features)
    return SampleAligner.fit(values, features) if len(values) >= FEWEST_FOR_SAMPLE else None
