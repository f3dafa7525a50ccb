"""Whether held-out predictions say anything about the outcome that the covariates do not.

This is a score test of one more term in the covariates' own regression. It has the same null hypothesis
as "accuracy, R² or the C-index does not improve", and far more power (Pepe et al., Stat Med 2013).
Both the outcome and the prediction are regressed on the covariates, and their residuals compared, so
it holds if either regression is right (Shah and Peters, Ann Stat 2020).

Under cross-validation each pair of patients in different folds enters the statistic twice, once from
each side. That can double its variance, which is therefore doubled.
"""

import numpy as np
from scipy.special import stdtr

from omistrata.evaluation.residuals import Residuals, unexplained
from omistrata.models.covariates import acts_as_codes
from omistrata.models.outcome import Outcome
from omistrata.preprocessing.ranks import normal_scores

LEVEL = 0.025  # one-sided, as for the lower end of a 95% interval
MOST_LEVELS = 100
FEWEST_VALUES_FOR_SPLINE = 8
KNOTS = [0.05, 0.35, 0.65, 0.95]  # quantiles (Harrell, Regression Modeling Strategies, 2.4.6)
MORE_KNOTS = [0.025, 0.1833, 0.3417, 0.5, 0.6583, 0.8167, 0.975]
MORE_KNOTS_FROM = 400  # patients


def added_signal_p(
    truth: Outcome,
    residual_model: type[Residuals],
    signal: np.ndarray,
    covariates: dict[str, np.ndarray],
    folds: np.ndarray,
    groups: np.ndarray,
) -> float:
    """The one-sided p-value that a higher `signal` goes with a higher outcome, given the covariates.

    Parameters
    ----------
    truth : Outcome
        The held-out patients' outcomes.
    residual_model : type of Residuals
        The regression that suits it.
    signal : ndarray of shape (n_patients, n_outputs)
        Logits, values or risks, each from a model that did not see that patient. Only their order counts.
    covariates : dict of ndarray of shape (n_patients,)
        Floats with NaN for missing, or strings with "" for missing. Numbers may act non-linearly.
    folds : ndarray of shape (n_patients,)
        Which model predicted each patient. Patients are compared within a fold, and within any stratum of `truth`.
    groups : ndarray of shape (n_patients,)
        Samples that share a value are not independent.

    Returns
    -------
    float
    """
    folds = np.unique(folds, return_inverse=True)[1]
    design = _design(covariates, truth, len(folds))
    residuals = residual_model.fit(truth, design, folds)
    inflation = 2.0 if folds.max() > 0 else 1.0
    p = _score_test(residuals, signal, design, truth.within_strata(folds), groups, inflation)
    if _share_between_folds(residuals.values, folds) > 0.5:  # as when each held-out site treats one cancer
        across = _score_test(residuals, signal, design, np.zeros_like(folds), folds, inflation)
        p = min(1.0, 2 * min(p, across))
    return p


def _score_test(
    residuals: Residuals,
    signal: np.ndarray,
    design: np.ndarray,
    strata: np.ndarray,
    groups: np.ndarray,
    inflation: float,
) -> float:
    """A t-test of Σ residual × ranked signal, from which the design and the strata are regressed out.

    Its variance grows by any correlation within `groups`, and is multiplied by `inflation`.
    """
    expected, weights = residuals.expected, residuals.weights
    adjusters = np.hstack([design, strata[:, None] == np.arange(strata.max() + 1)])
    ranked = _scores_within(signal, strata)
    adjusted = np.column_stack([unexplained(column, adjusters, weight) for column, weight in zip(ranked.T, weights.T)])
    terms = (adjusted * residuals.values).sum(axis=1)
    if (expected * adjusted**2).sum() <= 1e-10 * float(
        (expected * ranked**2).sum()
    ):  # the covariates determine the signal
        return 1.0
    centred = terms - terms.mean()
    variance = residuals.score_variance(adjusted, adjusters.shape[1])
    by_group = np.bincount(np.unique(groups, return_inverse=True)[1], centred)
    variance += max(0.0, float(by_group @ by_group - centred @ centred))
    if variance <= 0 or len(by_group) < 2:
        return 1.0
    return float(stdtr(len(by_group) - 1, -terms.sum() / np.sqrt(inflation * variance)))


def _scores_within(signal: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Ranks within each stratum as normal quantiles, so no one patient decides. Columns keep their spread."""
    scores, centred = np.zeros((2, *signal.shape))
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        centred[rows] = signal[rows] - signal[rows].mean(axis=0)
        scores[rows] = np.column_stack([normal_scores(column) for column in signal[rows].T])
    return scores * centred.std(axis=0)


def _share_between_folds(residuals: np.ndarray, folds: np.ndarray) -> float:
    """The share of the residuals' sum of squares that the folds' means explain."""
    sums = np.array([np.bincount(folds, column) for column in residuals.T])
    return float((sums**2 / np.bincount(folds)).sum() / max((residuals**2).sum(), 1e-300))


def _design(covariates: dict[str, np.ndarray], truth: Outcome, n_patients: int) -> np.ndarray:
    """A spline of each number, an indicator of each level, and an indicator of each missing value."""
    columns: list[np.ndarray] = []
    for values in covariates.values():
        if values.dtype.kind == "f":
            known = ~np.isnan(values)
            if len(np.unique(values[known])) >= FEWEST_VALUES_FOR_SPLINE and not acts_as_codes(values, truth):
                columns += [*_spline(np.where(known, values, values[known].mean())), ~known]
                continue
        _, members, counts = np.unique(values, return_inverse=True, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        columns += [members == level for level in commonest if counts[level] > 1]
    design = np.array([column for column in columns if column.min() != column.max()], float).reshape(-1, n_patients).T
    return design - design.mean(axis=0)


def _spline(values: np.ndarray) -> list[np.ndarray]:
    """The natural cubic spline basis (Hastie et al., Elements of Statistical Learning, 5.2.1), made orthogonal."""
    values = (values - values.mean()) / values.std()
    knots = np.unique(np.quantile(values, KNOTS if len(values) < MORE_KNOTS_FROM else MORE_KNOTS))
    beyond = np.maximum(values - knots[-1], 0) ** 3
    cubics = [(np.maximum(values - knot, 0) ** 3 - beyond) / (knots[-1] - knot) for knot in knots[:-1]]
    basis = np.column_stack([values, *(cubic - cubics[-1] for cubic in cubics[:-1])])
    return list(np.linalg.qr(basis - basis.mean(axis=0))[0].T * np.sqrt(len(values)))
