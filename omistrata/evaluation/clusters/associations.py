"""Tests of clinical columns against groups of patients.

Both effect sizes run from 0 to 1, are corrected for chance, and are the root of a share that the groups explain, so a
category and a number can be ranked together. Where cells are too small for the χ² distribution, labels are shuffled,
unless the large cells alone settle the matter.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from omistrata.cohort.annotations import is_known
from omistrata.evaluation.survival.statistics import log_rank
from omistrata.lazy import lazy_import

if TYPE_CHECKING:
    from omistrata.tasks.survival_outcome import SurvivalTimes

stats = lazy_import("scipy.stats")

FDR = 0.05
SMALL_CELL = 5  # expected patients
FEW_SHUFFLES, MANY_SHUFFLES = 199, 9999
DECISIVE = 1e-6  # a p-value that shuffling could only round up
WORTH_SHUFFLING = 0.15  # a rough p-value
BATCH = 500  # shuffles in memory at a time
SCHEMA = {"column": str, "kind": str, "patients": int, "test": str, "statistic": float, "effect": str}
SCHEMA |= {"effect_size": float, "p": float}


def associations(columns: dict[str, np.ndarray], groups: np.ndarray) -> pl.DataFrame:
    """Test each column against the groups.

    Parameters
    ----------
    columns : dict of str to ndarray of shape (n_patients,)
        Floats, NaN where missing; or text, empty where missing.
    groups : ndarray of shape (n_patients,)

    Returns
    -------
    polars.DataFrame
        The `associations` table: first the columns at FDR < 0.05, and then the others, each by `strength`.

    Examples
    --------
    >>> groups = np.repeat(["1", "2"], 10)
    >>> columns = {"sex": np.resize(["f", "m"], 20), "idh": np.repeat(["mutant", "wild"], 10)}
    >>> associations(columns, groups).select("column", "effect_size").rows()
    [('idh', 1.0), ('sex', 0.0)]
    """
    rows = [{"column": name} | _test(values, groups) for name, values in columns.items()]
    table = pl.DataFrame(rows, schema=SCHEMA)
    tested = table["p"].is_not_null().to_numpy()
    fdr = np.full(len(rows), np.nan)
    fdr[tested] = stats.false_discovery_control(table["p"].drop_nulls().to_numpy()) if tested.any() else []
    strengths = pl.Series([strength(values, groups) for values in columns.values()], dtype=pl.Float64)
    table = table.with_columns(fdr=pl.Series(fdr, nan_to_null=True))
    return table.sort(pl.col("fdr") < FDR, strengths, descending=True, nulls_last=True, maintain_order=True)


def strength(values: np.ndarray, groups: np.ndarray) -> float:
    """The effect size, discounted for the patients who lack the column, of whom it explains nothing."""
    known = is_known(values)
    if not _can_differ(values[known], groups[known]):
        return 0.0
    measure = _rank_effect if values.dtype.kind == "f" else _cramers_v
    return measure(values[known], groups[known])[1] * float(np.sqrt(known.mean()))


def cross_tables(columns: dict[str, np.ndarray], groups: np.ndarray, names: list[str]) -> pl.DataFrame:
    """For each column and each group in `names`: the patients of each level, or the quartiles of a number."""
    rows: list[dict[str, Any]] = []
    for column, values in columns.items():
        known = is_known(values)
        for name in names:
            own, cell = values[known & (groups == name)], {"column": column, "group": name}
            if values.dtype.kind == "f":
                quartiles = np.percentile(own, [50, 25, 75]).tolist() if len(own) else []
                rows.append(cell | {"patients": len(own)} | dict(zip(("median", "q1", "q3"), quartiles)))
                continue
            for level in np.unique(values[known]).tolist():
                count = int((own == level).sum())
                rows.append(cell | {"level": level, "patients": count, "share": count / len(own) if len(own) else None})
    numbers = dict.fromkeys(("share", "median", "q1", "q3"), float)
    return pl.DataFrame(rows, schema={"column": str, "group": str, "level": str, "patients": int} | numbers)


def survival_test(truth: "SurvivalTimes", groups: np.ndarray) -> dict[str, Any]:
    """The log-rank `statistic`, its `p` and the name of the `test`.

    Where a group expects few events, one early event there would pass for much evidence, so it counts as a small cell.
    """
    statistic, p = log_rank(truth, groups)
    large = _group_sizes(groups) * truth.event.mean() >= SMALL_CELL
    test = "log-rank test"
    if not large.all() and p <= WORTH_SHUFFLING:
        if large.any() and (without := log_rank(truth.take(np.flatnonzero(large)), groups[large])[1]) < DECISIVE:
            test, p = f"{test}, without the smallest groups", without
        else:
            excess = -truth.loss(np.zeros((len(groups), 1)))[1][:, 0]  # the log-rank scores: events less expected
            test, p = f"{test}, by permutation", max(p, _shuffled_p(excess, groups))
    return {"p": p, "test": test, "statistic": statistic}


def _group_sizes(groups: np.ndarray) -> np.ndarray:
    """The size of each patient's group."""
    _, label, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return sizes[label]


def _can_differ(values: np.ndarray, groups: np.ndarray) -> bool:
    return 1 < len(np.unique(groups)) < len(groups) and len(np.unique(values)) > 1


def _test(values: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    known, is_number = is_known(values), values.dtype.kind == "f"
    row = {"kind": "number" if is_number else "category", "patients": int(known.sum())}
    values, groups = values[known], groups[known]
    if not _can_differ(values, groups):
        return row
    statistic, effect_size = (_rank_effect if is_number else _cramers_v)(values, groups)
    test, p = _kruskal_p(values, groups, statistic) if is_number else _contingency_p(values, groups)
    effect = "rank eta" if is_number else "Cramér's V"
    return row | {"test": test, "statistic": statistic, "effect": effect, "effect_size": effect_size, "p": float(p)}


def _cramers_v(values: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Pearson's χ², and Cramér's V with Bergsma's (2013) correction of its bias."""
    table = stats.contingency.crosstab(values, groups).count
    chi2, n = float(stats.chi2_contingency(table, correction=False).statistic), len(values)
    degrees = np.array(table.shape) - 1
    most = (degrees - degrees**2 / (n - 1)).min()
    share = (chi2 / n - degrees.prod() / (n - 1)) / most if most > 0 else 0
    return chi2, float(np.sqrt(np.clip(share, 0, 1)).round(12))


def _rank_effect(values: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Kruskal and Wallis' H, and the root of the share of the ranks' variance that the groups explain."""
    samples = [values[groups == name] for name in np.unique(groups)]
    h = float(stats.kruskal(*samples).statistic)
    return h, float(np.sqrt(np.clip((h - len(samples) + 1) / (len(values) - len(samples)), 0, 1)))


def _contingency_p(values: np.ndarray, groups: np.ndarray) -> tuple[str, float]:
    table = stats.contingency.crosstab(values, groups).count
    if table.shape == (2, 2):
        return "Fisher's exact", stats.fisher_exact(table).pvalue
    large = _without_small_cells(table)
    p = stats.chi2_contingency(large, correction=False).pvalue if large.size else 1
    if large.shape == table.shape:
        return "chi-squared", p
    if p < DECISIVE:
        return "chi-squared, without the smallest cells", p

    def shuffled(count: int, rng: np.random.Generator) -> float:
        method = stats.MonteCarloMethod(n_resamples=count, batch=BATCH, rng=rng)
        return stats.chi2_contingency(table, correction=False, method=method).pvalue

    return "chi-squared, by permutation", _permutation_p(shuffled)


def _without_small_cells(table: np.ndarray) -> np.ndarray:
    """Drop the rarest levels and groups until Cochran's rule holds. The result is empty if it never does."""
    while min(table.shape) > 1:
        expected = stats.contingency.expected_freq(table)
        if expected.min() >= 1 and (expected < SMALL_CELL).mean() <= 0.2:
            return table
        margins = table.sum(axis=1), table.sum(axis=0)
        axis = int(np.argmin([margin.min() / margin.mean() for margin in margins]))
        table = np.delete(table, margins[axis].argmin(), axis)
        table = table[table.any(axis=1)][:, table.any(axis=0)]
    return table[:0]


def _kruskal_p(values: np.ndarray, groups: np.ndarray, h: float) -> tuple[str, float]:
    untied = 1 - np.unique(values, return_counts=True)[1].max() / len(values)
    large = _group_sizes(groups) * untied >= SMALL_CELL
    degrees = len(np.unique(groups[large])) - 1
    if large.all():
        return "Kruskal-Wallis", stats.chi2.sf(h, degrees)
    if _can_differ(values[large], groups[large]):
        p = stats.chi2.sf(_rank_effect(values[large], groups[large])[0], degrees)
        if p < DECISIVE:
            return "Kruskal-Wallis, without the smallest groups", p
    return "Kruskal-Wallis, by permutation", _shuffled_p(stats.rankdata(values), groups)


def _shuffled_p(scores: np.ndarray, groups: np.ndarray) -> float:
    """How often shuffled scores have as large a sum of squares between the groups."""
    _, label, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = np.eye(len(sizes))[label] / np.sqrt(sizes)

    def between(centred: np.ndarray, axis: int) -> np.ndarray:
        return ((centred @ weights) ** 2).sum(axis=axis)

    def shuffled(count: int, rng: np.random.Generator) -> float:
        options = {"permutation_type": "pairings", "alternative": "greater", "batch": BATCH}
        return stats.permutation_test((scores - scores.mean(),), between, n_resamples=count, rng=rng, **options).pvalue

    return _permutation_p(shuffled)


def _permutation_p(shuffled: Callable[[int, np.random.Generator], float]) -> float:
    """Only a p-value that may be small is worth many shuffles."""
    rng = np.random.default_rng(0)
    rough = shuffled(FEW_SHUFFLES, rng)
    return float(rough if rough > WORTH_SHUFFLING else shuffled(MANY_SHUFFLES, rng))
