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
    sentences = [f"{label} predicted {what} for {patients}. On {whom} patients it reached {result}."]
    gain, baseline = scores["versus"]["baseline"][primary], task["references"]["baseline"][primary]
    compared = {1: "beats", 0: "is not clearly different from", -1: "is worse than"}[verdict(gain)]
    sentences.append(
        f"That {compared} the plain baseline, which reached {score(baseline)}; the difference is {score(gain, True)}."
    )
    added = scores["versus"]["no omics"]
    without = f"{', '.join(task['covariates'])} alone" if task["covariates"] else "guessing"
    if verdict(added[primary]) > 0:
        sentences.append(f"The omics add {score(added[primary], True)} over {without}.")
    elif "log_loss" in added and verdict(added["log_loss"]) < 0:
        sentences.append(f"The omics give better probabilities than {without}, but not clearly more right calls.")
    else:
        sentences.append(
            f"The omics add nothing that can be told from chance over {without}: the difference is "
            f"{score(added[primary], True)}."
        )
    if "log_rank" in scores:
        p = scores.get("permutation", {}).get("log_rank_p", scores["log_rank"]["p"])
        test = "permutation test" if "permutation" in scores else scores["log_rank"]["test"]
        sentences.append(
            f"Its risk groups {'differ' if p < 0.05 else 'do not clearly differ'} in survival (p "
            f"{'= ' * (p >= 1e-15)}{p_value(p)}, {test})."
        )
    return sentences


def methods_paragraph(manifest: dict[str, Any], cohort: dict[str, Any]) -> str:
    study, version = manifest["study"], manifest["versions"]["omistrata"]
    intervals = "Intervals are 95% bootstrap intervals over patients, given the fitted models."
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
