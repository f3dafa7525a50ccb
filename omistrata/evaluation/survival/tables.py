"""What a survival task reports beside its C-index."""

from typing import TYPE_CHECKING, Any

import numpy as np

from omistrata.evaluation.assessment import Details
from omistrata.evaluation.predictions import Predictions
from omistrata.evaluation.survival import statistics
from omistrata.evaluation.survival.statistics import Terms
from omistrata.models.covariates import may_be_codes
from omistrata.models.outcome import rows_of_each

if TYPE_CHECKING:
    from omistrata.tasks.survival_outcome import SurvivalTimes

MOST_LEVELS = 12
MOST_BINS, FEWEST_IN_BIN = 10, 40  # of a calibration curve
DERIVED = ("risk", "risk group")
Rows = list[dict[str, Any]]


def survival_tables(
    truth: "SurvivalTimes",
    predictions: Predictions,
    cohort_covariates: dict[str, np.ndarray],
    reference_levels: dict[str, str],
) -> Details:
    """The log-rank test, Kaplan-Meier curves and Cox models of a method's risk groups.

    Parameters
    ----------
    truth : SurvivalTimes
        Of the held-out patients.
    predictions : Predictions
        With the columns `risk` and `risk_group`.
    cohort_covariates : dict of str to ndarray of shape (n_samples,)
        Of the whole cohort.
    reference_levels : dict of str to str
        For some covariates, the level that hazard ratios are given against, in lower case.

    Returns
    -------
    Details
    """
    groups = predictions.columns["risk_group"]
    covariates = {
        name: _columns(column[predictions.rows], reference_levels.get(name))
        for name, column in cohort_covariates.items()
    }
    levels = [name for name in ("medium", "high") if name in groups]
    grouped = {"risk group": {f"{name} against low": 1.0 * (groups == name) for name in levels}}
    cox: Rows = []
    for name, parts in ({"risk": _columns(predictions.columns["risk"])} | grouped | covariates).items():
        check = name in grouped and not covariates  # otherwise the adjusted model is the one to check
        alone = statistics.cox(truth, {name: parts}, predictions.folds, DERIVED, check=check)
        cox += [{"model": "univariate"} | row for row in alone]
    notes, warnings = [], []
    if covariates:
        terms = grouped | {name: _with_missing(parts) for name, parts in covariates.items()}
        adjusted = statistics.cox(truth, terms, predictions.folds, DERIVED, check=True)
        cox += [{"model": "multivariate"} | row for row in adjusted]
        notes = _left_out(terms, adjusted)
        if not any(row["variable"] in grouped for row in adjusted):
            warnings = [f"The adjusted Cox model has no hazard ratio for the risk groups: {_why_not(truth, groups)}."]
    if penalised := dict.fromkeys(f"{row['variable']} {row['level']}" for row in cox if row["penalised"]):
        notes.append(f"a hazard ratio that would be 0 or infinite is drawn toward 1 ({', '.join(penalised)})")
    how = "log-rank test" if len(set(predictions.folds)) == 1 else "log-rank test in each fold, combined by Simes' rule"
    how = how if truth.stratum is None else f"stratified {how}"
    log_rank = {"p": statistics.log_rank_by_fold(truth, groups, predictions.folds), "test": how}
    tables = {"kaplan_meier": statistics.kaplan_meier(truth, groups), "cox": cox}
    return Details({"log_rank": log_rank}, tables, notes, warnings)


def calibration_rows(truth: "SurvivalTimes", curves: dict[str, np.ndarray]) -> Rows:
    """Predicted against observed survival, in bins of patients with like predictions.

    Parameters
    ----------
    truth : SurvivalTimes
    curves : dict of str to ndarray of shape (n_patients,)
        The predicted probabilities of survival, by their time.

    Returns
    -------
    list of dict
        The rows of the `calibration` table. `observed` is the Kaplan-Meier estimate, with its 95% interval. They are
        None if the bin's follow-up ends before that time.
    """
    rows = []
    for time, alive in curves.items():
        n_bins = int(np.clip(len(alive) // FEWEST_IN_BIN, 2, MOST_BINS))
        bins = np.searchsorted(np.quantile(alive, np.arange(1, n_bins) / n_bins), alive)
        for number, members in enumerate(rows_of_each(bins), 1):
            predicted = {"patients": len(members), "predicted": float(alive[members].mean())}
            observed = statistics.survival_at(truth.take(members), float(time))
            rows.append({"time": float(time), "bin": number} | predicted | observed)
    return rows


def _left_out(terms: Terms, rows: Rows) -> list[str]:
    fitted = {(row["variable"], row["level"]) for row in rows}
    absent = [f"{name} {level}" for name, parts in terms.items() for level in parts if (name, level) not in fitted]
    absent += [name for name, parts in terms.items() if not parts]
    if not rows or not absent:
        return []
    return [f"the adjusted Cox model leaves out what is constant or repeats other terms ({', '.join(absent)})"]


def _why_not(truth: "SurvivalTimes", groups: np.ndarray) -> str:
    if not truth.event.any():
        return "no held-out patient had an event"
    if len(set(groups)) < 2:
        return "all held-out patients are in one group"
    return "within a fold, the covariates determine them"


def _columns(values: np.ndarray, reference: str | None = None) -> dict[str, np.ndarray]:
    """A number per standard deviation; a category's levels against `reference`, or its commonest. Missing is NaN."""
    if values.dtype.kind == "f" and (reference or (may_be_codes(values) and len(np.unique(values)) <= MOST_LEVELS)):
        values = np.array(["" if np.isnan(code) else f"{code:g}" for code in values])
    if values.dtype.kind == "f":
        known = values[~np.isnan(values)]
        spread = float(known.std()) if len(known) else 0.0
        return {f"per {spread:.3g} (one SD)": values / (spread or 1)} if len(known) else {}
    levels, counts = np.unique(values[values != ""], return_counts=True)
    first, *others = levels[np.lexsort((-counts, levels != reference))].tolist() or [""]
    members = {level: values == level for level in others[: MOST_LEVELS - 1]}
    if rarer := others[MOST_LEVELS - 1 :]:
        members["rarer levels"] = np.isin(values, rarer)
    return {f"{level} against {first}": np.where(values == "", np.nan, member) for level, member in members.items()}


def _with_missing(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Patients who lack a covariate stay in the model, with a term of their own."""
    missing = np.any([np.isnan(column) for column in columns.values()], axis=0)
    if not missing.any():
        return columns
    filled = {level: np.where(missing, np.nanmean(column), column) for level, column in columns.items()}
    return filled | {"missing against known": 1.0 * missing}
