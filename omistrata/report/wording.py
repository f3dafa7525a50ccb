"""Results in plain sentences."""

from typing import Any

Interval = dict[str, float | None]

NAMES = {
    "c_index": "C-index",
    "r2": "R²",
    "auc": "AUC",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "f1": "F1",
}
NAMES |= {"rmse": "RMSE", "mae": "MAE", "brier": "Brier score", "coverage": "coverage"}
METHODS = {
    "auto": "late fusion of linear and boosted-tree learners, pooled by weights fitted on inner folds",
    "caem-gbdt": "one encoder for each omics, with codes and reconstructions given to a head",
    "ae-tensor": "one encoder for each omics, a CP decomposition of the codes, and a head on its factors",
    "stacking": "base classifiers under a meta-network trained on their out-of-fold probabilities",
}
CLUSTERS = "Ward's clustering on the principal axes of all omics"


def score_name(key: str) -> str:
    return NAMES.get(key, key.replace("brier_", "Brier score at ").replace("_", " "))


def score(interval: Interval | None, signed: bool = False) -> str:
    if not interval or interval["value"] is None:
        return "–"
    value, low, high = (format(interval[end] or 0, "+.3f" if signed else ".3f") for end in ("value", "low", "high"))
    return value if interval["low"] is None else f"{value} ({low} to {high})"


def p_value(p: float | None) -> str:
    return "–" if p is None else "< 1e-15" if p < 1e-15 else f"{p:.2g}"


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
    added, gain = (scores["versus"][name][task["primary"]] for name in ("no omics", "baseline"))
    if omics_add(task, scores):
        return ["yes", score(added, True), score(gain, True)]
    return [
        "no, worse" if verdict(added) < 0 else "no",
        score(added, True),
        score(gain if verdict(gain) < 0 else None, True),
    ]


def summary(task: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    """The first method is the one that was named beforehand, so the sentences are about it and not the best."""
    (label, scores), primary = next(iter(task["methods"].items())), task["primary"]
    patients, result = (
        f"{task['patients']:,} patients",
        f"{score_name(primary)} {score(scores[primary])}".replace("(", "(95% interval "),
    )
    if task["type"] == "clustering":
        return [
            f"{label} put {patients} into {len(scores['clusters'])} clusters.",
            f"Models that never saw a patient put them in that same cluster with {result}.",
        ]
    what = (
        f"survival ({', '.join(settings['time'])}; {task['events']:,} events)"
        if "events" in task
        else settings["target"]
    )
    what += f" ({len(task['classes'])} classes)" if "classes" in task else ""
    whom = "its own training" if task.get("training_patients") else "held-out"
    return [
        _omics_sentence(task, scores),
        f"{label} predicted {what} for {patients}. On {whom} patients it reached {result}.",
        *_baseline_sentence(task, scores),
        *groups_sentence(task, scores),
        *_permutation_sentence(scores),
    ]


def _p_equals(p: float) -> str:
    return f"p {'= ' * (p >= 1e-15)}{p_value(p)}"


def _omics_sentence(task: dict[str, Any], scores: dict[str, Any]) -> str:
    name, gain = score_name(task["primary"]), scores["versus"]["no omics"][task["primary"]]
    without = f"{', '.join(task['covariates'])} alone" if task["covariates"] else "guessing"
    difference = f"the difference in {name} is {score(gain, True)}"
    if not omics_add(task, scores):
        if verdict(gain) < 0:
            return f"The omics add nothing, and make predictions worse than {without}: {difference}."
        return f"The omics add nothing that can be told from chance over {without}: {difference}."
    test = f" (one-sided {_p_equals(scores['omics_add_p'])})" if "omics_add_p" in scores else ""
    if verdict(gain) > 0:
        return f"The omics add {score(gain, True)} in {name} over {without}{test}."
    change = "worse" if verdict(gain) < 0 else "not clearly better"
    return f"The omics add information over {without}{test}, but the {name} is {change}: {difference}."


def _baseline_sentence(task: dict[str, Any], scores: dict[str, Any]) -> list[str]:
    """The baseline overfits noise, so a lead over it means nothing unless the omics add."""
    gain, baseline = scores["versus"]["baseline"][task["primary"]], task["references"]["baseline"][task["primary"]]
    if verdict(gain) >= 0 and not omics_add(task, scores):
        return [f"The plain baseline reached {score(baseline)}."]
    compared = {1: "beats", 0: "is not clearly different from", -1: "is worse than"}[verdict(gain)]
    return [
        f"That {compared} the plain baseline, which reached {score(baseline)}; the difference is {score(gain, True)}."
    ]


def groups_sentence(task: dict[str, Any], scores: dict[str, Any]) -> list[str]:
    """Whether the risk groups differ beyond the covariates. Nothing, for a task without risk groups."""
    if "log_rank" not in scores:
        return []
    covariates = ", ".join(task["covariates"])
    if "groups_differ" in scores:
        differ, test = scores["groups_differ"], f"one-sided {_p_equals(scores['groups_differ_p'])}, test of trend"
    elif covariates:  # an older run, with only the unadjusted test
        return [f"Its risk groups were not tested with adjustment for {covariates}."]
    else:
        p = scores["log_rank"]["p"]
        differ, test = p < 0.05, f"{_p_equals(p)}, {scores['log_rank']['test']}"
    adjusted = f" after adjusting for {covariates}" if covariates else ""
    return [f"Its risk groups {'differ' if differ else 'do not clearly differ'} in survival{adjusted} ({test})."]


def _permutation_sentence(scores: dict[str, Any]) -> list[str]:
    if not (found := scores.get("permutation")):
        return []
    groups = f", and {_p_equals(found['log_rank_p'])} for its risk groups" if "log_rank_p" in found else ""
    return [f"A permutation test with {found['permutations']:,} refits gives {_p_equals(found['p'])}{groups}."]


def methods_paragraph(manifest: dict[str, Any], metrics: dict[str, Any]) -> str:
    cohort = metrics["cohort"]
    tested = any("omics_add" in scores for task in metrics["tasks"].values() for scores in task["methods"].values())
    study, version = manifest["study"], manifest["versions"]["omistrata"]
    intervals = (
        "Intervals are 95% bootstrap intervals over patients, given the fitted models, with Jeffreys' prior at the "
        "bounds of a score. Whether the omics add, and whether risk groups differ, was decided by score tests on "
        "held-out predictions, adjusted for any covariates, at a one-sided level of 0.025. Biomarkers are "
        "features whose adjusted score test "
        "has a Benjamini-Hochberg FDR below 0.05, where the omics add."
        if tested
        else "Intervals are 95% bootstrap intervals over patients, given the fitted models."
    )
    if "evaluates" in manifest:
        return (
            f"The frozen models in {manifest['evaluates']} were applied with omistrata {version}; nothing was "
            f"refitted. {intervals}"
        )
    scheme = study["validation"]
    column = scheme["fold_column"] or scheme["site_column"]
    design = f"{scheme['folds']}-fold cross-validation" + f", repeated {scheme['repeats']} times" * (
        scheme["repeats"] > 1
    )
    if manifest["splits"] == 1 or column:
        design = (
            "one train and test split"
            if manifest["splits"] == 1
            else f"holding out each of the {manifest['splits']} values of {column} in turn"
        )
    omics = "; ".join(
        f"{name}, {one['features']:,} features, {one['kind']} values, transform {one['transform']}, scaling "
        f"by {one['scaling']}"
        for name, one in cohort["omics"].items()
    )
    used = []
    for name, task in study["tasks"].items():
        for method in task["methods"]:
            keys = ("encoder", "attention", "head", "latent", "solver", "epochs", "balance", "inner_folds", "omics")
            options = ", ".join(f"{score_name(key)} {method[key]}" for key in keys if method.get(key))
            about = (
                CLUSTERS
                if (method["method"], task["type"]) == ("auto", "clustering")
                else METHODS.get(method["method"], method["method"])
            )
            used.append(f"For {name}, {method['name'] or method['method']} is {about} ({options}).")
    return (
        f"{cohort['patients']:,} patients were analysed with omistrata {version} and seed {study['seed']} ({omics}). "
        f"Performance was estimated by {design}. Transforms, scaling, feature selection, encoders and "
        "settings were fitted on "
        f"training patients only. {' '.join(used)} The baseline is penalised logistic, Cox or linear regression on all "
        f"features, added to any covariates. {intervals}"
    )
