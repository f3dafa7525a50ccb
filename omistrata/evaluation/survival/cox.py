"""A stratified Cox model with standard errors, which fits whatever the clinical table holds.

lifelines does not check that a Newton step improves the likelihood. A rare level with a high hazard, such
as stage IV, makes it overshoot and fail although the estimate is finite. Here each step is halved until it
improves. Ties follow Efron (1977).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc

if TYPE_CHECKING:
    from omistrata.tasks.survival_outcome import SurvivalTimes


PRIOR_SD = 2.5  # of a log hazard ratio that has no finite estimate (Greenland and Mansournia, Stat Med 2015)
FLAT_PRIOR_SD = 1e3
LARGEST_ERROR = 20.0  # beyond it the likelihood is flat
COLLINEAR = 1e-7  # the share of a column's information that earlier columns must leave
MOST_STEPS = 60
MOST_HALVINGS = 40


@dataclass
class CoxFit:
    """A fitted Cox model. Each array has a value for each of `columns`.

    Attributes
    ----------
    columns : ndarray of int
        The columns that could be estimated.
    slopes, errors : ndarray
        Log hazard ratios, and their standard errors.
    penalised : ndarray of bool
        Where the estimate would be infinite, and a prior bounds it.
    proportional_hazards_p : ndarray
        NaN where all events are at one time.
    """

    columns: np.ndarray
    slopes: np.ndarray
    errors: np.ndarray
    penalised: np.ndarray
    proportional_hazards_p: np.ndarray


@dataclass
class _Likelihood:
    value: float
    information: np.ndarray  # (n_columns, n_columns)
    schoenfeld: np.ndarray  # (n_patients, n_columns); zero for the censored, and their sum is the gradient


def fit_cox(truth: "SurvivalTimes", x: np.ndarray, strata: np.ndarray) -> CoxFit:
    """Maximise the partial likelihood.

    A column that is constant, or that earlier columns determine, is left out. One whose estimate is
    infinite, as for a level without events, gets a weak normal prior; the others get none that matters.

    Parameters
    ----------
    truth : SurvivalTimes
    x : ndarray of shape (n_patients, n_columns)
        Indicators, or numbers in standard deviations. None is missing.
    strata : ndarray of shape (n_patients,)
        Each has its own baseline hazard.

    Returns
    -------
    CoxFit
    """
    strata_rows = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata[truth.event > 0])]
    x = x - x.mean(axis=0)
    columns = _independent(_likelihood(truth, x, strata_rows, np.zeros(x.shape[1])).information)
    x = x[:, columns]
    penalised = np.zeros(len(columns), bool)
    while True:
        precision = np.where(penalised, PRIOR_SD, FLAT_PRIOR_SD) ** -2.0
        slopes, best = _maximise(truth, x, strata_rows, precision)
        covariance = np.linalg.inv(best.information + np.diag(precision))
        errors = np.sqrt(np.abs(np.diag(covariance)))
        unbounded = (errors > LARGEST_ERROR) & ~penalised
        if not unbounded.any():
            proportional_p = _proportional_p(truth, best.schoenfeld, covariance)
            return CoxFit(columns, slopes, errors, penalised, proportional_hazards_p=proportional_p)
        penalised = penalised | unbounded


def _maximise(
    truth: "SurvivalTimes", x: np.ndarray, strata_rows: list[np.ndarray], precision: np.ndarray
) -> tuple[np.ndarray, _Likelihood]:
    """Newton's method, under independent normal priors of this `precision` on the slopes."""
    slopes = np.zeros(x.shape[1])
    best = _likelihood(truth, x, strata_rows, slopes)
    for _ in range(MOST_STEPS):
        gradient = best.schoenfeld.sum(axis=0) - precision * slopes
        step = np.linalg.solve(best.information + np.diag(precision), gradient)
        if gradient @ step < 1e-10:
            break
        for _ in range(MOST_HALVINGS):
            tried = _likelihood(truth, x, strata_rows, slopes + step)
            if tried.value - precision @ (slopes + step) ** 2 / 2 > best.value - precision @ slopes**2 / 2:
                break
            step = step / 2
        else:
            break
        slopes, best = slopes + step, tried
    return slopes, best


def _likelihood(
    truth: "SurvivalTimes", x: np.ndarray, strata_rows: list[np.ndarray], slopes: np.ndarray
) -> _Likelihood:
    """The partial likelihood and its derivatives, summed over the strata."""
    total = _Likelihood(0.0, np.zeros((x.shape[1], x.shape[1])), np.zeros_like(x))
    for rows in strata_rows:
        rows = rows[np.lexsort((-truth.event[rows], truth.time[rows]))]  # at one time, events come first
        terms, time = x[rows], truth.time[rows]
        died = np.flatnonzero(truth.event[rows])
        risk = terms @ slopes
        risk -= risk.max()
        hazard = np.exp(np.maximum(risk, -300))
        first = np.searchsorted(time, time[died])
        tied = np.bincount(first, minlength=1)[first]
        gone = (died - first) / tied  # the share of the tied events that Efron takes out of the risk set
        # Column 0 sums the hazard of each patient and all after them, and the others sum hazard × term
        later = np.pad(np.c_[hazard, hazard[:, None] * terms][::-1].cumsum(axis=0)[::-1], [(0, 1), (0, 0)])
        at_risk = (1 - gone[:, None]) * later[first] + gone[:, None] * later[first + tied]
        means = at_risk[:, 1:] / at_risk[:, :1]
        exposure = np.bincount(first, (1 - gone) / at_risk[:, 0], len(rows) + 1)
        exposure += np.bincount(first + tied, gone / at_risk[:, 0], len(rows) + 1)
        total.value += float((risk[died] - np.log(at_risk[:, 0])).sum())
        total.information += (terms.T * hazard * exposure.cumsum()[:-1]) @ terms - means.T @ means
        total.schoenfeld[rows[died]] = terms[died] - means
    return total


def _independent(information: np.ndarray) -> np.ndarray:
    """The columns that say something beyond those before them."""
    left = information  # after the kept columns are swept out
    kept = []
    for column in range(len(left)):
        if left[column, column] > max(COLLINEAR * information[column, column], 1e-9):
            kept.append(column)
            left = left - np.outer(left[column], left[column]) / left[column, column]
    return np.array(kept, int)


def _proportional_p(truth: "SurvivalTimes", schoenfeld: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Grambsch and Therneau's (1994) test of a trend in the scaled Schoenfeld residuals, on the rank of time."""
    died = truth.event > 0
    times = np.sort(truth.time[died])
    ranks = np.searchsorted(times, truth.time[died], "left") + np.searchsorted(times, truth.time[died], "right")
    centred = ranks - float(len(times))
    if not centred.any():
        return np.full(len(covariance), np.nan)
    trend = centred @ schoenfeld[died] @ covariance
    return chdtrc(1, len(times) * trend**2 / (np.diag(covariance) * (centred @ centred)))
