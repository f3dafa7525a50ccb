"""Scores and comparisons in plain words, for any type of task.

Throughout, `task` is a task's part of metrics.json, and `scores` is one method's part of that.
"""

from collections.abc import Iterable
from typing import Any

Interval = dict[str, float | None]

SCORE_NAMES = {
    "c_index": "C-index",
    "in_group_proportion": "in-group proportion",
    "r2": "R²",
    "auc": "AUC",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "f1": "F1",
    "rmse": "RMSE",
    "mae": "MAE",
    "brier": "Brier score",
    "recall": "sensitivity",
    "precision": "positive predictive value",
}


def score_name(key: str, time_unit: str | None = None) -> str:
    """The name that readers see for a key of metrics.json.

    Examples
    --------
    >>> score_name("auc_365", "days")
    'AUC at 365 days'
    """
    name, _, time = key.partition("_")
    if name in SCORE_NAMES and time[:1].isdigit():
        return f"{SCORE_NAMES[name]} at {time} {time_unit or ''}".strip()
    return SCORE_NAMES.get(key, key.replace("_", " "))


def score(interval: Interval | None, signed: bool = False) -> str:
    """A score and its interval, or a dash if there is none.

    Examples
    --------
    >>> score({"value": 0.05, "low": -0.01, "high": 0.11}, signed=True)
    '+0.050 (-0.010 to +0.110)'
    """
    if not interval or interval["value"] is None:
        return "–"
    value, low, high = (format(interval[end] or 0, "+.3f" if signed else ".3f") for end in ("value", "low", "high"))
    return value if interval["low"] is None else f"{value} ({low} to {high})"


def p_value(p: float | None) -> str:
    """A p-value to two significant figures, for a table."""
    if p is None:
        return "–"
    return "< 1e-15" if p < 1e-15 else f"{p:.2g}"


def hazard_ratio(row: dict[str, Any]) -> str:
    """A row of the `cox` table, as its ratio and interval."""
    return "{hazard_ratio:.3g} ({low:.3g} to {high:.3g})".format(**row)


def percent(part: float, whole: float) -> str:
    """A share, which is 0% or 100% only if it is exactly that.

    Examples
    --------
    >>> percent(999, 1000), percent(5, 6)
    ('over 99%', '83%')
    """
    share = f"{part / max(whole, 1):.0%}"
    return {"100%": "over 99%", "0%": "under 1%"}.get(share, share) if 0 < part < whole else share


def gene_set(name: str, description: str | None) -> str:
    """A gene set as readers know it. The description in some GMT files is only an address, or a placeholder."""
    useless = not description or description.lower().startswith(("http://", "https://")) or description.lower() == "na"
    return name if useless or description == name else f"{name}, {description}"


def time_label(unit: str | None, columns: str) -> str:
    """The label of a time axis."""
    return f"time ({unit})" if unit else f"time, in the unit of {columns}"


def listed(names: Iterable[str]) -> str:
    """Names as a sentence lists them.

    Examples
    --------
    >>> listed(["age", "sex", "stage"])
    'age, sex and stage'
    """
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def verdict(gain: Interval) -> int:
    """1 or −1 if the interval is clear of zero, and 0 if not."""
    return int((gain["low"] or 0) > 0) - int((gain["high"] or 0) < 0)


def omics_add(task: dict[str, Any], scores: dict[str, Any]) -> bool:
    """The stored decision. An older run has none, and is judged by its interval."""
    return bool(scores.get("omics_add", verdict(scores["versus"]["no omics"][task["primary"]]) > 0))


def comparisons(task: dict[str, Any], scores: dict[str, Any]) -> list[str]:
    """Table cells: whether the omics add, by how much, and the lead over the baseline, which counts only then."""
    if "no omics" not in scores.get("versus", {}):
        return ["", "", ""]
    added, gain = (scores["versus"].get(name, {}).get(task["primary"]) for name in ("no omics", "baseline"))
    if omics_add(task, scores):
        return ["yes", score(added, signed=True), score(gain, signed=True)]
    return [
        "no, worse" if verdict(added) < 0 else "no",
        score(added, signed=True),
        score(gain if gain and verdict(gain) < 0 else None, signed=True),
    ]


def primary_result(task: dict[str, Any], scores: dict[str, Any]) -> str:
    """The primary score by name, with its interval spelt out."""
    primary = task["primary"]
    return f"{score_name(primary)} {score(scores[primary])}".replace("(", "(95% interval ")


def p_equals(p: float) -> str:
    """A p-value as a sentence gives it."""
    return f"p {p_value(p)}" if p < 1e-15 else f"p = {p_value(p)}"


def omics_sentence(task: dict[str, Any], scores: dict[str, Any]) -> str:
    """Whether the omics add to the covariates, or to guessing, and by how much."""
    name, gain = score_name(task["primary"]), scores["versus"]["no omics"][task["primary"]]
    without = f"{', '.join(task['covariates'])} alone" if task["covariates"] else "guessing"
    without += " within strata" if "strata" in task else ""
    difference = f"the difference in {name} is {score(gain, signed=True)}"
    if not omics_add(task, scores):
        if verdict(gain) < 0:
            return f"The omics add nothing, and make predictions worse than {without}: {difference}."
        return f"The omics add nothing that can be told from chance over {without}: {difference}."
    test = f" (one-sided {p_equals(scores['omics_add_p'])})" if "omics_add_p" in scores else ""
    if verdict(gain) > 0:
        return f"The omics add {score(gain, signed=True)} in {name} over {without}{test}."
    change = "worse" if verdict(gain) < 0 else "not clearly better"
    return f"The omics add information over {without}{test}, but the {name} is {change}: {difference}."


def baseline_sentence(task: dict[str, Any], scores: dict[str, Any]) -> str:
    """How the method compares with the baseline. That overfits noise, so a lead counts only if the omics add."""
    if "baseline" not in scores["versus"]:
        return "The plain baseline was not scored, since it needs features that were not measured."
    gain = scores["versus"]["baseline"][task["primary"]]
    baseline = score(task["references"]["baseline"][task["primary"]])
    if verdict(gain) >= 0 and not omics_add(task, scores):
        return f"The plain baseline reached {baseline}."
    compared = {1: "beats", 0: "is not clearly different from", -1: "is worse than"}[verdict(gain)]
    return (
        f"That {compared} the plain baseline, which reached {baseline}; the difference is {score(gain, signed=True)}."
    )


def permutation_sentences(scores: dict[str, Any]) -> list[str]:
    """The result of the permutation test, if one was run."""
    if not (test := scores.get("permutation")):
        return []
    groups = f", and {p_equals(test['log_rank_p'])} for its risk groups" if "log_rank_p" in test else ""
    return [f"A permutation test with {test['permutations']:,} refits gives {p_equals(test['p'])}{groups}."]
