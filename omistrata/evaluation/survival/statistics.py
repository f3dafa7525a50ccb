"""Kaplan-Meier curves, log-rank tests and Cox models of held-out patients.

Under cross-validation each fold's model has seen the other folds' outcomes, so folds are not
independent and a test on the pooled patients rejects too often. The log-rank test is therefore done in
each fold, and the p-values are combined by Simes' rule, which allows for that dependence. Each pair of
patients in different folds informs a hazard ratio twice, once from each side; that can double its
variance, so the standard errors of model-derived terms are multiplied by √2.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc, ndtr

from omistrata.evaluation.survival.cox import fit_cox

if TYPE_CHECKING:
    from omistrata.tasks.survival_outcome import SurvivalTimes

Z = 1.959964  # the normal quantile of a 95% interval
Terms = dict[str, dict[str, np.ndarray]]  # each variable's columns


def kaplan_meier(truth: "SurvivalTimes", groups: np.ndarray) -> list[dict[str, Any]]:
    """The rows of the `kaplan_meier` table: each group's curve, with its 95% interval and its counts at each time."""
    from lifelines import KaplanMeierFitter

    rows = []
    for group in np.unique(groups).tolist():
        fit = KaplanMeierFitter().fit(truth.time[groups == group], truth.event[groups == group])
        table = fit.event_table[["at_risk", "observed", "censored"]].to_numpy().tolist()
        curves = np.c_[fit.timeline, fit.survival_function_, fit.confidence_interval_].tolist()
        names = ("time", "survival", "low", "high", "at_risk", "events", "censored")
        rows += [{"group": group} | dict(zip(names, [*curve, *counts])) for curve, counts in zip(curves, table)]
    return rows


def survival_at(truth: "SurvivalTimes", time: float) -> dict[str, float | None]:
    """The Kaplan-Meier estimate at one time, as `observed`, with its 95% interval. None beyond the follow-up."""
    curve = kaplan_meier(truth, np.zeros(len(truth.time)))
    last = [row for row in curve if row["time"] <= time][-1]  # a curve starts at time 0
    followed = curve[-1]["time"] >= time or last["survival"] == 0
    values = {"observed": last["survival"], "low": last["low"], "high": last["high"]}
    return values if followed else dict.fromkeys(values)


def log_rank(truth: "SurvivalTimes", groups: np.ndarray) -> tuple[float, float]:
    """The statistic and its p-value, within any strata. With one group or no event, there is no evidence."""
    member = groups[:, None] == np.unique(groups)
    excess, covariance = np.zeros(member.shape[1]), np.zeros((member.shape[1], member.shape[1]))
    for rows in truth.stratum_rows():
        rows = rows[np.argsort(truth.time[rows])]
        died = rows[truth.event[rows] > 0]
        times, n_events = np.unique(truth.time[died], return_counts=True)
        at_risk = member[rows][::-1].cumsum(axis=0)[::-1][np.searchsorted(truth.time[rows], times)]
        total = at_risk.sum(axis=1)
        shares = at_risk / total[:, None]  # (n_times, n_groups)
        variance = n_events * (total - n_events) / np.maximum(total - 1, 1)
        excess += member[died].sum(axis=0) - n_events @ shares
        covariance += np.diag(variance @ shares) - (shares.T * variance) @ shares
    spreads, directions = np.linalg.eigh(covariance)
    informative = spreads > 1e-9
    statistic = float(((excess @ directions[:, informative]) ** 2 / spreads[informative]).sum())
    return statistic, float(chdtrc(informative.sum(), statistic)) if informative.any() else 1.0


def log_rank_by_fold(truth: "SurvivalTimes", groups: np.ndarray, folds: np.ndarray) -> float:
    """The p-values of a log-rank test in each fold, combined by Simes' rule (Biometrika 1986)."""
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    p = np.sort([log_rank(truth.take(rows), groups[rows])[1] for rows in parts])
    return float((p * len(p) / np.arange(1, len(p) + 1)).min())


def cox(
    truth: "SurvivalTimes", terms: Terms, folds: np.ndarray, derived: tuple[str, ...], check: bool
) -> list[dict[str, Any]]:
    """One Cox model, stratified by fold and by any strata. Patients who lack a term are left out.

    Parameters
    ----------
    truth : SurvivalTimes
    terms : dict of str to dict of str to ndarray
        Each variable's columns by level, of shape (n_patients,), with NaN for missing.
    folds : ndarray of shape (n_patients,)
    derived : tuple of str
        The variables that come from a cross-validated model. Among collinear terms, they give way first.
    check : bool
        Whether to give the p-values of Schoenfeld's test of proportional hazards.

    Returns
    -------
    list of dict
        Rows of the `cox` table. A term that others determine has none.
    """
    listed = [(name, level) for name, parts in terms.items() for level in parts]
    x = np.array([terms[name][level] for name, level in listed], float).reshape(len(listed), len(folds)).T
    known = np.flatnonzero(~np.isnan(x).any(axis=1))
    if not listed or not truth.event[known].any():
        return []
    order = np.argsort([name in derived for name, _ in listed], kind="stable")
    fit = fit_cox(truth.take(known), x[known][:, order], truth.within_strata(folds)[known])
    cross_validated = len(set(folds)) > 1
    rows = []
    for term in np.argsort(order[fit.columns]):
        name, level = listed[order[fit.columns[term]]]
        slope = fit.slopes[term]
        error = fit.errors[term] * (2**0.5 if cross_validated and name in derived else 1)
        ends = np.exp(np.clip([slope, slope - Z * error, slope + Z * error], -30, 30)).tolist()
        proportional = float(fit.proportional_hazards_p[term])
        rows.append(
            {"variable": name, "level": level}
            | dict(zip(("hazard_ratio", "low", "high"), ends))
            | {
                "p": float(2 * ndtr(-abs(slope / error))),
                "proportional_hazards_p": proportional if check and np.isfinite(proportional) else None,
                "patients": len(known),
                "penalised": bool(fit.penalised[term]),
            }
        )
    return rows
