"""Scores under many weightings of the patients at once: the first row is all ones, the rest a bootstrap.

Throughout, `weights` has the shape (1 + n_draws, n_patients), and a score has the shape (1 + n_draws,). It is NaN in
a draw that leaves it undefined. `labels` and `predicted` index the classes, and `proba` has the shape
(n_patients, n_classes).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from omistrata.models.outcome import rows_of_each

if TYPE_CHECKING:
    from omistrata.tasks.survival_outcome import SurvivalTimes

Draws = dict[str, np.ndarray]  # by the name of the score
CALIBRATION_BINS = 10
PAIRS_AT_A_TIME = 2**22


def bootstrap_weights(groups: np.ndarray, seed: int) -> np.ndarray:
    """How often each bootstrap draw holds each sample.

    Parameters
    ----------
    groups : ndarray of shape (n_samples,)
        Whole groups are drawn, so that one patient's samples count as one.
    seed : int

    Returns
    -------
    ndarray of shape (1 + n_draws, n_samples)
        A row of ones, and then 1,000 draws, or 200 for over 4,000 samples.
    """
    distinct, member = np.unique(groups, return_inverse=True)
    n_groups = len(distinct)
    n_draws = 1000 if len(groups) <= 4000 else 200
    picks = np.random.default_rng(seed).integers(n_groups, size=(n_draws, n_groups))
    times = [np.bincount(row, minlength=n_groups) for row in picks]
    return np.array([np.ones(n_groups), *times], np.float32)[:, member]


def mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The weighted mean of `values`, of shape (n_patients,).

    Examples
    --------
    >>> mean(np.array([[1, 1], [2, 0]]), np.array([True, False])).tolist()
    [0.5, 1.0]
    """
    return ratio(weights @ values.astype(float), weights.sum(axis=1, dtype=float))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom > 0)


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis, without the NaNs."""
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def by_class(weights: np.ndarray, labels: np.ndarray, proba: np.ndarray, predicted: np.ndarray) -> Draws:
    """Each class' precision, recall, F1 and AUC against the rest, of shape (1 + n_draws, n_classes).

    `predicted` is each patient's call, which need not be the likeliest class.
    """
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
    """Every overall score of a classification, given the result of `by_class` as `classes`.

    The calibration error is that of the likeliest class, whichever was called, in bins of equal width.
    """
    true = np.eye(proba.shape[1])[labels]
    correct = proba.argmax(axis=1) == labels
    confidence = proba.max(axis=1)
    bins = np.eye(CALIBRATION_BINS)[np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)]
    total = weights.sum(axis=1)
    return {
        "accuracy": mean(weights, predicted == labels),
        "balanced_accuracy": mean_of_known(classes["recall"]),
        "macro_f1": mean_of_known(classes["f1"]),
        "weighted_f1": ratio(np.nansum(classes["f1"] * (weights @ true), axis=1), total),
        "auc": mean_of_known(classes["auc"]),
        "brier": mean(weights, ((proba - true) ** 2).sum(axis=1)),
        "log_loss": log_loss(weights, labels, proba),
        "calibration_error": ratio(np.abs(weights @ (bins * (correct - confidence)[:, None])).sum(axis=1), total),
    }


def log_loss(weights: np.ndarray, labels: np.ndarray, proba: np.ndarray) -> np.ndarray:
    """The mean negative log-probability of the true class, in nats."""
    return mean(weights, -np.log(np.maximum(proba[np.arange(len(labels)), labels], 1e-15)))


def auc(weights: np.ndarray, positive: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The probability that a `positive` patient has a higher `score` than another. A tie counts half."""
    negatives = np.flatnonzero(~positive)[np.argsort(score[~positive])]
    below = np.pad(weights[:, negatives].cumsum(axis=1), [(0, 0), (1, 0)])
    beaten = sum(below[:, np.searchsorted(score[negatives], score[positive], side)] for side in ("left", "right"))  # type: ignore[call-overload]
    positives = weights[:, positive].astype(float)
    return ratio((positives * beaten).sum(axis=1) / 2, positives.sum(axis=1) * below[:, -1])


def regression(weights: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> Draws:
    """R², and the root mean squared and mean absolute errors in the units of `truth`."""
    centred = truth - truth.mean()
    error = predicted - truth
    squared = mean(weights, error**2)
    variance = mean(weights, centred**2) - mean(weights, centred) ** 2
    return {"r2": 1 - ratio(squared, variance), "rmse": np.sqrt(squared), "mae": mean(weights, np.abs(error))}


def concordance(weights: np.ndarray, truth: "SurvivalTimes", risk: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Harrell's C within each fold, averaged by fold size, so that different models' risks are never compared.

    With strata, a fold's pairs are those within a stratum.

    Parameters
    ----------
    weights : ndarray of shape (1 + n_draws, n_patients)
    truth : SurvivalTimes
    risk : ndarray of shape (n_patients,)
        Higher means an earlier event.
    folds : ndarray of shape (n_patients,)
        Which model gave each risk.

    Returns
    -------
    ndarray of shape (1 + n_draws,)
    """

    def count_pairs(rows: np.ndarray) -> np.ndarray:
        time, event = truth.time[rows], truth.event[rows] > 0
        score = risk[rows]
        counts = weights[:, rows]
        agreed, pairs = np.zeros((2, len(weights)))
        for first in np.array_split(np.flatnonzero(event), 1 + int(event.sum()) * len(rows) // PAIRS_AT_A_TIME):
            # Both of shape (n_rows, n_first): whether the row outlived that event, and whether its risk is lower
            later = (time[:, None] > time[first]) | ((time[:, None] == time[first]) & ~event[:, None])
            lower = (np.sign(score[first] - score[:, None]) + 1) / 2
            agreed += ((counts @ (later * lower).astype(np.float32)) * counts[:, first]).sum(axis=1, dtype=float)
            pairs += ((counts @ later.astype(np.float32)) * counts[:, first]).sum(axis=1, dtype=float)
        return np.array([agreed, pairs])

    return _share_of_pairs(count_pairs, truth, folds)


def survival_auc(
    weights: np.ndarray, truth: "SurvivalTimes", risk: np.ndarray, folds: np.ndarray, horizon: float
) -> np.ndarray:
    """The probability that a patient with an event by `horizon` has a higher risk than one who outlives it.

    This is the cumulative/dynamic AUC, with inverse probability of censoring weights (Uno et al., JASA 2007).
    The other parameters, and which pairs are compared, are as in `concordance`.
    """
    lived, ipcw = _status_at(truth, horizon)

    def count_pairs(rows: np.ndarray) -> np.ndarray:
        counts = weights[:, rows] * np.nan_to_num(ipcw[rows])
        pairs = (counts @ lived[rows]) * (counts @ ~lived[rows])
        return np.array([np.nan_to_num(auc(counts, ~lived[rows], risk[rows])) * pairs, pairs])

    return _share_of_pairs(count_pairs, truth, folds)


def _share_of_pairs(
    count_pairs: Callable[[np.ndarray], np.ndarray], truth: "SurvivalTimes", folds: np.ndarray
) -> np.ndarray:
    """Each fold's share of concordant pairs, averaged by fold size.

    `count_pairs` gives the concordant and the comparable pairs among some rows, of shape (2, 1 + n_draws).
    """
    total = size = np.zeros(1)
    for fold in rows_of_each(folds):
        agreed, pairs = np.sum([count_pairs(fold[rows]) for rows in truth.take(fold).stratum_rows()], axis=0)
        total = total + np.nan_to_num(ratio(agreed, pairs)) * len(fold)
        size = size + (pairs > 0) * len(fold)
    return ratio(total, size)


def survival_brier(weights: np.ndarray, truth: "SurvivalTimes", alive: np.ndarray, horizon: float) -> np.ndarray:
    """The Brier score at one time, with inverse probability of censoring weights (Graf et al., Stat Med 1999).

    Parameters
    ----------
    weights : ndarray of shape (1 + n_draws, n_patients)
        The censoring distribution is estimated once, from all the patients of a stratum.
    truth : SurvivalTimes
    alive : ndarray of shape (n_patients,)
        The predicted probability of no event up to and including `horizon`.
    horizon : float

    Returns
    -------
    ndarray of shape (1 + n_draws,)
    """
    lived, ipcw = _status_at(truth, horizon)
    followed = ~np.isnan(ipcw)
    return mean(weights[:, followed], ((alive - lived) ** 2 * ipcw)[followed])


def _status_at(truth: "SurvivalTimes", horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """Who outlived `horizon`, and each patient's inverse probability of censoring weight.

    The weight is 0 for those censored before. It is NaN in a stratum whose follow-up ends before, as nobody there
    can stand for the survivors. Where it ends at `horizon` itself, those censored then are the survivors.
    """
    lived, ipcw = np.zeros(len(truth.time), bool), np.full(len(truth.time), np.nan)
    for rows in truth.stratum_rows():
        stratum = truth.take(rows)
        last = stratum.time.max()
        seen_last = (stratum.time == last) & (stratum.event == 0)
        if last == horizon:
            stratum = replace(stratum, time=np.where(seen_last, np.inf, stratum.time))
        if last >= horizon or not seen_last.any():
            lived[rows] = stratum.time > horizon
            ipcw[rows] = (lived[rows] | (stratum.event > 0)) / np.maximum(_uncensored(stratum, horizon), 1e-9)
    return lived, ipcw


def _uncensored(truth: "SurvivalTimes", horizon: float) -> np.ndarray:
    """The Kaplan-Meier probability that each patient is still followed at their own time, or just after `horizon`.

    At one time events come before censoring, so those who have the event then are not at risk of being censored.
    """
    times, position, leaving = np.unique(truth.time, return_inverse=True, return_counts=True)
    censored = np.bincount(position, truth.event == 0)
    at_risk = len(position) - leaving.cumsum() + censored
    before = np.r_[1, np.cumprod(1 - censored / np.maximum(at_risk, 1))]  # each of `times`
    return before[np.minimum(position, np.searchsorted(times, horizon, side="right"))]


def interval(draws: np.ndarray) -> dict[str, float | None]:
    """The score, and the middle 95% of its bootstrap."""
    known = draws[1:][np.isfinite(draws[1:])]
    ends = np.quantile(known, [0.025, 0.975]) if len(known) else [np.nan, np.nan]
    return {name: float(x) if np.isfinite(x) else None for name, x in zip(("value", "low", "high"), [draws[0], *ends])}
