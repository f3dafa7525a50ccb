"""The report's Methods paragraph, which a paper can quote."""

from collections.abc import Iterable
from typing import Any

from omistrata.report.task_views import view_of

OPTIONS = ("size", "encoder", "attention", "head", "latent", "solver", "epochs", "balance", "inner_folds", "omics")
ALIGNMENTS = {
    "cohort": "by standardising each feature within that cohort and smoothing on the training principal components",
    "sample": "by regressing each sample on the training profile and smoothing on the training principal components",
}


def methods_paragraph(manifest: dict[str, Any], metrics: dict[str, Any]) -> str:
    """What was done, from the content of a run's or an evaluation's manifest.json and metrics.json."""
    study, version = manifest["study"], manifest["versions"]["omistrata"]
    if "evaluates" in manifest:
        applied = f"The frozen models in {manifest['evaluates']} were applied with omistrata {version}"
        tests = _descriptions(metrics) or [_statistics(metrics)]  # a clustering has no intervals
        return " ".join(
            [f"{applied}; nothing was refitted.", *_alignments("the cohort", metrics["tasks"].values()), *tests]
        )
    cohort = metrics["cohort"]
    omics = "; ".join(
        f"{name}, {read['features']:,} features, {read['kind']} values, transform {read['transform']}, scaling "
        f"by {read['scaling']}"
        for name, read in cohort["omics"].items()
    )
    sentences = [
        f"{cohort['patients']:,} patients were analysed with omistrata {version} and seed {study['seed']} ({omics}).",
        f"Performance was estimated by {_validation(study['validation'], manifest['splits'])}.",
        "Transforms, scaling, feature selection, encoders and settings were fitted on training patients only.",
        *_cohorts(study, metrics),
    ]
    for name, task in study["tasks"].items():
        sentences += [_method(name, metrics["tasks"][name], method) for method in task["methods"]]
        if strata := " and ".join(task.get("strata", ())):
            sentences.append(f"For {name}, models, risk groups, scores and tests were stratified by {strata}.")
    sentences += _descriptions(metrics)
    baselines = dict.fromkeys(view_of(task["type"]).baseline for task in study["tasks"].values())
    if kinds := " or ".join(filter(None, baselines)):
        sentences.append(f"The baseline is penalised {kinds} regression on all features, added to any covariates.")
    return " ".join([*sentences, _statistics(metrics)])


def _cohorts(study: dict[str, Any], metrics: dict[str, Any]) -> list[str]:
    cohorts = study.get("cohorts", {})
    training, external = ([name for name in cohorts if cohorts[name]["role"] == role] for role in ("train", "external"))
    sentences = []
    if len(training) > 1:
        sentences.append(f"The cohorts {', '.join(training)} were pooled on the features that all cohorts share.")
    if corrected := [name for name, read in metrics["cohort"]["omics"].items() if read.get("batches_corrected")]:
        sentences.append(
            f"In {', '.join(corrected)}, each feature's mean and variance were equalised across cohorts or batches, "
            "from training patients and without the outcome."
        )
    if external:
        sentences.append(f"The final models were then scored, without refitting, in {', '.join(external)}.")
    for name in external:
        sentences += _alignments(name, [task["external"][name] for task in metrics["tasks"].values()])
    return sentences


def _alignments(cohort: str, tasks: Iterable[dict[str, Any]]) -> list[str]:
    aligned = {omics: way for task in tasks for omics, way in task.get("aligned", {}).items()}
    return [f"In {cohort}, {omics} was aligned without labels, {ALIGNMENTS[way]}." for omics, way in aligned.items()]


def _method(task_name: str, task: dict[str, Any], method: dict[str, Any]) -> str:
    label = method["name"] or method["method"]
    options = ", ".join(f"{key.replace('_', ' ')} {method[key]}" for key in OPTIONS if method.get(key))
    description = view_of(task["type"]).describe_method(method["method"], task["methods"][label])
    return f"For {task_name}, {label} is {description} ({options})."


def _descriptions(metrics: dict[str, Any]) -> list[str]:
    tasks = [one for task in metrics["tasks"].values() for one in (task, *task.get("external", {}).values())]
    described = [scores for task in tasks for scores in task.get("methods", {}).values()]
    sentences = []
    if any("reproducibility" in scores for scores in described):
        sentences.append(
            "A cluster counts as reproduced in an external cohort if its in-group proportion exceeds that of Gaussian "
            "data with the same covariance, at a Benjamini-Hochberg FDR below 0.05."
        )
    if any("associations" in scores for scores in described):
        sentences.append(
            "Clinical columns played no part in clustering, and were then tested by chi-squared, Fisher's exact or "
            "Kruskal-Wallis tests, by permutation where cells were small, with Benjamini-Hochberg FDRs."
        )
    if any(task.get("markers") for task in metrics["tasks"].values()):
        sentences.append(
            "Markers compare each class or cluster with the rest by the larger p-value of Welch's and Student's "
            "t-tests, or by Fisher's exact test for binary features, with one Benjamini-Hochberg FDR over all."
        )
    return sentences


def _validation(scheme: dict[str, Any], n_splits: int) -> str:
    if n_splits == 1:
        return "one train and test split"
    if column := scheme["fold_column"] or scheme["site_column"]:
        return f"holding out each of the {n_splits} values of {column} in turn"
    repeated = f", repeated {scheme['repeats']} times" if scheme["repeats"] > 1 else ""
    return f"{scheme['folds']}-fold cross-validation{repeated}"


def _statistics(metrics: dict[str, Any]) -> str:
    intervals = "Intervals are 95% bootstrap intervals over patients, given the fitted models"
    if not any("omics_add" in scores for task in metrics["tasks"].values() for scores in task["methods"].values()):
        return f"{intervals}."
    return (
        f"{intervals}, with Jeffreys' prior at the bounds of a score. Whether the omics add, and whether risk groups "
        "differ, was decided by score tests on held-out predictions, adjusted for any covariates, at a one-sided "
        "level of 0.025. Biomarkers are features whose adjusted score test has a Benjamini-Hochberg FDR below 0.05, "
        "where the omics add."
    )
