"""What a survival task reports beside its C-index."""

from typing import Any

import numpy as np

from omistrata.models import survival_statistics as statistics
from omistrata.models.outcomes import Survival
from omistrata.pipelines.scoring import Predictions


def survival_tables(
    truth: Survival, one: Predictions, values: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, list[dict[str, Any]]]]:
    """The log-rank result, and the rows of the Kaplan-Meier and Cox tables. `values` are the covariates."""
    groups, risk = one.columns["risk_group"], one.columns["risk"]
    covariates = {name: _columns(column[one.rows]) for name, column in values.items()}
    terms = {"risk group": {f"{name} against low": 1.0 * (groups == name) for name in ("medium", "high")}} | covariates
    models = [("univariate", {name: parts}) for name, parts in ({"risk": _columns(risk)} | terms).items()]
    models += [("multivariate", terms)] if covariates else []
    cox = [
        {"model": kind} | row
        for kind, some in models
        for row in statistics.cox(truth, some, one.folds, ("risk", "risk group"), check=some is models[-1][1])
    ]
    how = "log-rank test" if len(set(one.folds)) == 1 else "log-rank test in each fold, combined by Simes' rule"
    result = {"p": statistics.log_rank_by_fold(truth, groups, one.folds), "test": how}
    return result, {"kaplan_meier": statistics.kaplan_meier(truth, groups), "cox": cox}


def _columns(values: np.ndarray) -> dict[str, np.ndarray]:
    """A number per standard deviation; a category's levels against its commonest."""
    if values.dtype.kind == "f":
        known = values[~np.isnan(values)]
        spread = float(known.std()) if len(known) else 0.0
        return {f"per {spread:.3g} (one SD)": values / (spread or 1)}
    levels, counts = np.unique(values[values != ""], return_counts=True)
    first, *others = levels[np.argsort(-counts, kind="stable")][:12].tolist() or [""]
    return {
        f"{level} against {first}": np.where(np.isin(values, [first, *others]), values == level, np.nan)
        for level in others
    }
