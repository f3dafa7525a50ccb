"""The report's Methods, which a paper can quote."""

from collections.abc import Iterable, Iterator
from typing import Any

from omistrata.report import wording
from omistrata.report.saved_run import SavedRun
from omistrata.report.task_views import view_for, view_of

OPTIONS = ("size", "encoder", "attention", "head", "latent", "solver", "epochs", "balance", "inner_folds", "omics")
ALIGNMENTS = {
    "cohort": "by standardising each feature within that cohort and smoothing on the training principal components",
    "sample": "by regressing each sample on the training profile and smoothing on the training principal components",
}
TRANSFORMS = {
    "none": "not transformed",
    "cpm": "as log₂(1 + counts per million)",
    "tpm": "as log₂(1 + transcripts per million)",
    "log": "as log₂(1 + value)",
}
MILLION = 1e6


def methods_text(saved: SavedRun) -> list[tuple[str, str]]:
    """What a run or an evaluation did, as paragraphs with their headings."""
    manifest, metrics = saved.manifest, saved.metrics
    if "evaluates" in manifest:
        applied = (
            f"The frozen models in {manifest['evaluates']} were applied to {metrics['cohort']['patients']:,} patients"
        )
        paragraphs = {
            "Data": [f"{applied}; nothing was refitted.", *_alignments("the cohort", metrics["tasks"].values())]
        }
    else:
        paragraphs = {"Data": _data(manifest["study"], metrics), "Validation": list(_validation(manifest))}
    paragraphs |= {f"Task {name}": list(_task(saved, name)) for name in metrics["tasks"]}
    paragraphs["Statistics"] = [*_statistics(metrics), *_descriptions(metrics)]
    paragraphs["Biomarkers and gene sets"] = list(_features(saved))
    versions = ", ".join(f"{name} {version}" for name, version in manifest["versions"].items() if name != "omistrata")
    seed = f" and the seed {manifest['study']['seed']}" if "seed" in manifest["study"] else ""
    software = (
        f"The analysis used omistrata {manifest['versions']['omistrata']}{seed}. Installed with it were {versions}."
    )
    return [(heading, " ".join(said)) for heading, said in (paragraphs | {"Software": [software]}).items() if said]


def _data(study: dict[str, Any], metrics: dict[str, Any]) -> list[str]:
    cohort = metrics["cohort"]
    omics = "; ".join(f"{name} ({_preparation(read)})" for name, read in cohort["omics"].items())
    return [
        f"{cohort['patients']:,} patients were analysed, with {omics}.",
        "Features were then standardised (counts and continuous values after an asinh transform about their median) "
        "and cut at ±5, and missing values set to the training mean. A patient who lacked an omics was predicted from "
        "the others.",
        *_cohorts(study, metrics),
    ]


def _preparation(read: dict[str, Any]) -> str:
    said = f"{read['features']:,} features in {read['patients']:,} patients"
    if "transform" not in read:  # no task reads it
        return said
    transform = TRANSFORMS.get(read["transform"], read["transform"])
    transform = transform.replace(
        "million", "million" if (size := read.get("library_size", MILLION)) == MILLION else f"{size:,.0f}"
    )
    return (
        f"{said}, {read['kind']} values, {transform}{', standardised in each sample' * (read['scaling'] == 'sample')}"
    )


def _task(saved: SavedRun, name: str) -> Iterator[str]:
    task, settings = saved.metrics["tasks"][name], saved.manifest["study"]["tasks"][name]
    view = view_for(task)
    chosen = f", chosen by {wording.listed(settings['where'])}" if settings.get("where") else ""
    yield f"This {task['type']} analysis had {task['patients']:,} patients{chosen}."
    yield from view.methods_text(task, settings)
    if task.get("covariates"):
        yield f"The covariates, {wording.listed(task['covariates'])}, were fitted first, and are in each prediction."
    elif view.baseline and task["references"]:
        yield "No covariates were used."
    yield from (_method(task, method) for method in settings.get("methods", []))
    if "baseline" in task["references"]:
        yield f"The baseline is ridge {view.baseline} regression on all features, added to any covariates."
    if scored := {cohort: one for cohort, one in task.get("external", {}).items() if "patients" in one}:
        sizes = [f"{one['patients']:,} patients of {cohort}" for cohort, one in scored.items()]
        yield f"External validation had {wording.listed(sizes)}."
    for label, scores in task["methods"].items():
        if test := scores.get("permutation"):
            yield f"The permutation test of {label} refitted it on {test['permutations']:,} shuffles of the outcome."


def _cohorts(study: dict[str, Any], metrics: dict[str, Any]) -> list[str]:
    cohorts = study.get("cohorts", {})
    training, external = ([name for name in cohorts if cohorts[name]["role"] == role] for role in ("train", "external"))
    sentences = []
    if len(training) > 1:
        sentences.append(f"The cohorts {wording.listed(training)} were pooled on the features that all cohorts share.")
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


def _method(task: dict[str, Any], method: dict[str, Any]) -> str:
    label = method["name"] or method["method"]
    options = ", ".join(f"{key.replace('_', ' ')} {_option(method[key])}" for key in OPTIONS if method.get(key))
    description = view_of(task["type"]).describe_method(method["method"], task["methods"][label])
    return f"The method {label} is {description}{f' ({options})' if options else ''}."


def _option(value: Any) -> str:
    return wording.listed(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _descriptions(metrics: dict[str, Any]) -> list[str]:
    tasks = [one for task in metrics["tasks"].values() for one in (task, *task.get("external", {}).values())]
    described = [scores for task in tasks for scores in task.get("methods", {}).values()]
    sentences = []
    if any("reproducibility" in scores for scores in described):
        sentences.append(
            "A cluster counts as reproduced in an external cohort if its in-group proportion (Kapp and "
            "Tibshirani, 2007) exceeds that of Gaussian "
            "data with the same covariance, at a Benjamini-Hochberg FDR below 0.05."
        )
    if any("associations" in scores for scores in described):
        sentences.append(
            "Clinical columns played no part in clustering, and were then tested by chi-squared, Fisher's exact or "
            "Kruskal-Wallis tests, by permutation where cells were small, with Benjamini-Hochberg FDRs."
        )
    if any("events" in scores.get("log_rank", {}) for scores in described):
        sentences.append(
            "The clusters' survival was estimated by Kaplan-Meier curves (Kaplan and Meier, 1958), and compared by a "
            "log-rank test, with Cox hazard ratios (Cox, 1972) and their Wald intervals."
        )
    if any(task.get("markers") for task in metrics["tasks"].values()):
        sentences.append(
            "Markers compare each class or cluster with the rest by the larger p-value of Welch's and Student's "
            "t-tests, or by Fisher's exact test for binary features, with one Benjamini-Hochberg FDR over all."
        )
    return sentences


def _validation(manifest: dict[str, Any]) -> Iterator[str]:
    scheme, n_splits = manifest["study"]["validation"], manifest["splits"]
    if n_splits == 1:
        how = "one split into training and test patients"
    elif column := scheme["fold_column"] or scheme["site_column"]:
        how = f"holding out each of the {n_splits} values of {column} in turn"
    else:
        repeated = f", repeated {scheme['repeats']} times" if scheme["repeats"] > 1 else ""
        how = f"{n_splits // scheme['repeats']}-fold cross-validation, stratified by any outcomes{repeated}"
    yield f"Performance was estimated by {how}."
    if scheme.get("group_column"):
        yield f"Samples with one value of {scheme['group_column']} shared a fold, and were resampled together."
    yield "Transforms, scaling, feature selection, encoders and settings were fitted on training patients only."
    yield "The final models were fitted on all patients."


def _statistics(metrics: dict[str, Any]) -> Iterator[str]:
    methods = [scores for task in metrics["tasks"].values() for scores in task["methods"].values()]
    if all("reproducibility" in scores for scores in methods):  # an evaluated clustering has no intervals
        return
    yield (
        "Intervals of scores, and of their paired differences, are 95% percentile bootstrap intervals over patients, "
        "given the fitted models."
    )
    if any("omics_add" in scores for scores in methods):
        yield (
            "Bounded scores have Jeffreys' prior at their bounds. The omics were said to add if a score test of the "
            "held-out predictions, adjusted for any covariates, passed at a one-sided level of 0.025, and the primary "
            "score, or for classes either that or the log loss, improved on that without omics."
        )


def _features(saved: SavedRun) -> Iterator[str]:
    tables = [(name, table) for by_name in saved.tables.values() for name, table in by_name.items()]
    ranked = [table for name, table in tables if name == "biomarkers"]
    if ranked:
        yield (
            "A feature's importance is its mean absolute SHAP value (Lundberg and Lee, 2017) in up to 64 random "
            "held-out patients of each fold (24 for a model with encoders), or for a clustering, 64 of all patients."
        )
        if any(table["approximate"].any() for table in ranked):
            yield "For models with encoders these values are approximate, and passed back by integrated gradients."
    if any("finding" in table and table["fdr"].count() for table in ranked):
        yield (
            "Biomarkers are the features of a model whose omics add, and whose two-sided score test against the "
            "outcome, adjusted for any covariates, has an FDR (Benjamini and Hochberg, 1995) below 0.05."
        )
    if collections := [uri.rsplit("/", 1)[-1] for uri in saved.manifest["study"].get("gene_sets", [])]:
        yield f"Gene sets were those of {wording.listed(collections)}."
        if any("finding" in table for table in ranked):  # older runs had another test
            yield (
                "Those with 5 to 500 measured genes were tested among up to 200 leading genes of each omics, against "
                "measured genes of like abundance (after Young et al., 2010), by an exact one-sided "
                "Cochran-Mantel-Haenszel test with a Benjamini-Hochberg FDR."
            )
    if any(name == "embeddings" for name, _ in tables):
        yield "Maps of patients are by t-SNE (van der Maaten and Hinton, 2008), of at most 1,000 patients."
