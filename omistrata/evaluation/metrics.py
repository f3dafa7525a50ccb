"""Scores under many weightings of the patients at once: the first row is all ones, the rest a bootstrap."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from omistrata.tasks.survival import SurvivalTimes

Draws = dict[str, np.ndarray]
CALIBRATION_BINS = 10
PAIRS_AT_A_TIME = 2**22


def bootstrap_weights(groups: np.ndarray, seed: int) -> np.ndarray:
    """(1 + draws, samples). Whole groups are drawn, so that one patient's samples count as one."""
    distinct, member = np.unique(groups, return_inverse=True)
    count, draws = len(distinct), 1000 if len(groups) <= 4000 else 200
    picks = np.random.default_rng(seed).integers(count, size=(draws, count))
    times = [np.bincount(row, minlength=count) for row in picks]
    return np.array([np.ones(count), *times], np.float32)[:, member]


def mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return ratio(weights @ values.astype(float), weights.sum(axis=1, dtype=float))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom > 0)


def mean_of_known(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def by_class(weights: np.ndarray, labels: np.ndarray, proba: np.ndarray, predicted: np.ndarray) -> Draws:
    """Draws × classes. `predicted` is each patient's call, which need not be the likeliest class."""
    member = np.eye(proba.shape[1])
    true, called = member[labels], member[predicted]
    hits, size, calls = (weights @ part for part in (true * called, true, called))
    areas = [auc(weights, is_it > 0, score) for is_it, score in zip(true.T, proba.T)]
    return {
        "precision": ratio(hits, calls),
        "recall": ratio(hits, size),
        "f1": ratio(2 * hits, size + calls),
        "auc": np.array(areas).T,
    }


def balanced_accuracy(weights: np.ndarray, labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The mean recall of the classes that have patients."""
    true = labels[:, None] == np.unique(labels)
    hits, size = (weights @ part.astype(float) for part in (true & (predicted == labels)[:, None], true))
    return mean_of_known(ratio(hits, size))


def classification(
    weights: np.ndarray, labels: np.ndarray, proba: np.ndarray, predicted: np.ndarray, classes: Draws
) -> Draws:
    """Calibration is that of the likeliest class, whichever was called."""
    true, right = np.eye(proba.shape[1])[labels], proba.argmax(axis=1) == labels
    sure = proba.max(axis=1)
    bins = np.eye(CALIBRATION_BINS)[np.minimum((sure * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)]
    total = weights.sum(axis=1)
    return {
        "accuracy": mean(weights, predicted == labels),
        "balanced_accuracy": mean_of_known(classes["recall"]),
        "macro_f1": mean_of_known(classes["f1"]),
        "weighted_f1": ratio(np.nansum(classes["f1"] * (weights @ true), axis=1), total),
        "auc": mean_of_known(classes["auc"]),
        "brier": mean(weights, ((proba - true) ** 2).sum(axis=1)),
        "log_loss": log_loss(weights, labels, proba),
        "calibration_error": ratio(np.abs(weights @ (bins * (right - sure)[:, None])).sum(axis=1), total),
    }


def log_loss(weights: np.ndarray, labels: np.ndarray, proba: np.ndarray) -> np.ndarray:
    return mean(weights, -np.log(np.maximum(proba[np.arange(len(labels)), labels], 1e-15)))


def auc(weights: np.ndarray, positive: np.ndarray, score: np.ndarray) -> np.ndarray:
    negatives = np.flatnonzero(~positive)[np.argsort(score[~positive])]
    below = np.pad(weights[:, negatives].cumsum(axis=1), [(0, 0), (1, 0)])
    beaten = sum(below[:, np.searchsorted(score[negatives], score[positive], side)] for side in ("left", "right"))  # type: ignore[call-overload]
    own = weights[:, positive].astype(float)
    return ratio((own * beaten).sum(axis=1) / 2, own.sum(axis=1) * below[:, -1])


def regression(weights: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> Draws:
    centred, error = truth - truth.mean(), predicted - truth
    squared = mean(weights, error**2)
    variance = mean(weights, centred**2) - mean(weights, centred) ** 2
    return {"r2": 1 - ratio(squared, variance), "rmse": np.sqrt(squared), "mae": mean(weights, np.abs(error))}


def concordance(weights: np.ndarray, truth: "SurvivalTimes", risk: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Harrell's C within each fold, averaged by fold size: different models' risks are never compared."""
    total, size = np.zeros((2, len(weights)))
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        time, event, score, own = truth.time[rows], truth.event[rows] > 0, risk[rows], weights[:, rows]
        agreed, pairs = np.zeros((2, len(weights)))
        for first in np.array_split(np.flatnonzero(event), 1 + int(event.sum()) * len(rows) // PAIRS_AT_A_TIME):
            later = (time[:, None] > time[first]) | ((time[:, None] == time[first]) & ~event[:, None])
            lower = (np.sign(score[first] - score[:, None]) + 1) / 2
            agreed += ((own @ (later * lower).astype(np.float32)) * own[:, first]).sum(axis=1, dtype=float)
            pairs += ((own @ later.astype(np.float32)) * own[:, first]).sum(axis=1, dtype=float)
        total += np.nan_to_num(ratio(agreed, pairs)) * len(rows)
        size += (pairs > 0) * len(rows)
    return ratio(total, size)


def survival_brier(weights: np.ndarray, truth: "SurvivalTimes", alive: np.ndarray, at: float) -> np.ndarray:
    """The Brier score at one time, weighted by the inverse chance of being still followed (Graf, 1999)."""
    from lifelines import KaplanMeierFitter

    followed = KaplanMeierFitter().fit(truth.time, 1 - truth.event)
    chance = followed.survival_function_at_times(np.minimum(np.nextafter(truth.time, -1), at).clip(0)).to_numpy()
    lived = truth.time > at
    known = lived | (truth.event > 0)
    return mean(weights, known * (alive - lived) ** 2 / np.maximum(chance, 1e-9))


def interval(draws: np.ndarray) -> dict[str, float | None]:
    """The score, and the middle 95% of its bootstrap."""
    known = draws[1:][np.isfinite(draws[1:])]
    ends = np.quantile(known, [0.025, 0.975]) if len(known) else [np.nan, np.nan]
    return {name: float(x) if np.isfinite(x) else None for name, x in zip(("value", "low", "high"), [draws[0], *ends])}
