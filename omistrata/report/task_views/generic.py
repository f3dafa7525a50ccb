"""The figures and sentences that suit any type of task. The other views override what they can say better."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import polars as pl

from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod

MOST_POINTS = 2000  # of a scatter plot
METHOD_DESCRIPTIONS = {
    "auto": "late fusion of penalised linear models, on all and on selected features of each omics, and boosted trees "
    "(Ke et al., 2017), pooled by non-negative weights that were fitted on inner folds",
    "caem-gbdt": "one encoder for each omics, with its latent features and reconstructions given to a head, after "
    "CAEM-GBDT (2024)",
    "ae-tensor": "one encoder for each omics, a CP decomposition of their latent features, and a head on its factors, "
    "after Braytee et al. (2024)",
    "stacking": "base classifiers under a meta-network trained on their out-of-fold probabilities, after "
    "Ameen et al. (2025)",
    "panel": "a linear score on a few features, which were selected in each training set and calibrated on inner folds",
}


class TaskView:
    """How a type of task is shown. It relies only on what every task saves.

    Views import the modules that draw inside their methods, so that the terminal never loads matplotlib.

    Attributes
    ----------
    baseline : str
        The kind of penalised regression that the baseline is. Empty for a type that has none.
    method_descriptions : dict of str to str
        What each method does, for the Methods paragraph.
    biomarker_caveat : str
        Why the ranked features are not findings. Empty where they are tested against an outcome.
    """

    baseline: ClassVar[str] = "generalised linear"
    method_descriptions: ClassVar[dict[str, str]] = METHOD_DESCRIPTIONS
    biomarker_caveat: ClassVar[str] = ""

    def describe_counts(self, task: dict[str, Any]) -> str:
        """What `check` prints of a task's outcome, from the entries of `TaskType.counts` in `task`."""
        counts = {name: value for name, value in task.items() if isinstance(value, int) and name != "patients"}
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())

    def describe_method(self, method: str, scores: dict[str, Any]) -> str:
        """What the method of this kind, which has these `scores`, did."""
        return self.method_descriptions.get(method, method)

    def describe_outcome(self, method: SavedMethod) -> str:
        """What was predicted, in a few words."""
        return method.settings.get("target") or "the outcome"

    def findings(self, task: dict[str, Any], scores: dict[str, Any]) -> list[str]:
        """Sentences on what a method's `scores` show beyond the primary score. The terminal prints them too."""
        return []

    def headline(self, method: SavedMethod) -> list[str]:
        """The verdict, for a clinician. It opens the task, and the page."""
        task, scores = method.task, method.scores
        said = self.in_the_clinic(method)
        if "versus" not in scores:
            return said
        without = f"{wording.listed(task['covariates'])} alone" if task["covariates"] else "guessing"
        if not wording.omics_add(task, scores):
            return [f"The omics add nothing that was shown to improve on {without}.", *said]
        return [*said, f"The omics add to {without}."] if task["covariates"] else said

    def in_the_clinic(self, method: SavedMethod) -> list[str]:
        """What the predictions came to, without statistical terms where that is possible."""
        result = wording.primary_result(method.task, method.scores)
        return [f"The model predicted {self.describe_outcome(method)} with {result}."]

    def details(self, method: SavedMethod) -> list[str]:
        """What follows the headline: here, how much of the prediction the covariates are."""
        return covariate_sentences(method, "predicted", "prediction")

    def methods_text(self, task: dict[str, Any], settings: dict[str, Any]) -> list[str]:
        """Sentences for the Methods on this type's outcome, outputs and tests. `settings` are the task's keys."""
        return []

    def patients(self, method: SavedMethod) -> tuple[pl.DataFrame, str]:
        """The table of patients, whose first column is `patient`, and its caption."""
        table = method.held_out.drop("method", "repeat", strict=False).rename({"sample": "patient"})
        flat = table.select(pl.col("patient"), pl.exclude("patient")).select(~pl.selectors.nested())
        return flat, f"Predictions of {method.label}. {method.scope()}"

    def summary(self, method: SavedMethod) -> list[str]:
        """The evidence for the verdict."""
        task, scores = method.task, method.scores
        patients = f"{task['patients']:,} patients"
        result = wording.primary_result(task, scores)
        if "versus" not in scores:  # a task without an outcome has no references
            return [f"On {patients}, {method.label} reached {result}.", *self.findings(task, scores)]
        whom = "its own training" if task.get("training_patients") else method.whom
        return [
            wording.omics_sentence(task, scores),
            f"{method.label} predicted {self.describe_outcome(method)} for {patients}. "
            f"On {whom} patients it reached {result}.",
            wording.baseline_sentence(task, scores),
            *self.findings(task, scores),
            *wording.permutation_sentences(scores),
        ]

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        """Figures of the predictions, the key one first: here, `predicted` against `truth`, if both are numbers."""
        from omistrata.report.figures import performance

        table = method.held_out
        if all(name in table.columns and table[name].dtype.is_numeric() for name in ("truth", "predicted")):
            shown = table.gather_every(math.ceil(table.height / MOST_POINTS)).select("sample", "truth", "predicted")
            caption = f"Predictions against the true values, which agree on the dotted line. {method.scope()}"
            caption += f" Only a subset of {shown.height:,} of them is drawn." if shown.height < table.height else ""
            outcome = self.describe_outcome(method)
            yield Plot("agreement", caption, performance.scatter(shown, f"true {outcome}", "predicted"))

    def embedding_plots(self, method: SavedMethod, embeddings: pl.DataFrame) -> Iterator[Plot]:
        """The t-SNE of the method's `embeddings`: here, coloured by `truth` if the outcome has that column."""
        outcomes = method.task_tables["outcomes"]
        if "truth" in outcomes.columns:
            yield tsne_plot(embeddings, outcomes.select("sample", "truth"), "true outcome")
        else:
            yield tsne_plot(embeddings, embeddings.select("sample", everyone=pl.lit("patients")), "")


def covariate_sentences(method: SavedMethod, column: str, noun: str) -> list[str]:
    """That the covariates are part of the `noun`, and the share of the variance of its `column` that they explain."""
    if not (covariates := method.task.get("covariates")):
        return []
    many = len(covariates) > 1
    said = f"The {noun} includes {wording.listed(covariates)}."
    if (share := covariate_share(method, column)) is not None:
        said += f" Without any omics, {'they account' if many else 'that accounts'} for {share:.0%} of its variance."
    return [said]


def covariate_share(method: SavedMethod, column: str) -> float | None:
    """R² of the held-out `column` on that of the covariates' own model, within folds and strata.

    None if that model's predictions were not saved, or the column is no number that varies.
    """
    alone, table = replace(method, label="no omics").table("references"), method.held_out
    if not alone.height or column not in alone or not table[column].dtype.is_numeric():
        return None
    first_repeat = alone.unique("sample", keep="first").select("sample", alone=column)
    within = [name for name in ("fold", "stratum") if name in table]
    both = pl.col(column, "alone")
    centred = table.join(first_repeat, "sample", maintain_order="left").select(both - both.mean().over(within))
    whole, part = centred.drop_nulls().to_numpy().T
    if whole @ whole < 1e-12:
        return None
    return max(float(whole @ part), 0) ** 2 / max(float((whole @ whole) * (part @ part)), 1e-24)


def tsne_plot(embeddings: pl.DataFrame, labels: pl.DataFrame, meaning: str) -> Plot:
    """The t-SNE of the patients, coloured by a label.

    Parameters
    ----------
    embeddings : polars.DataFrame
        With the columns `sample`, `tsne_1` and `tsne_2`.
    labels : polars.DataFrame
        `sample`, and one column to colour by.
    meaning : str
        What that column holds, for the caption.
    """
    from omistrata.report.figures import insight

    mapped = embeddings.select("sample", "tsne_1", "tsne_2").join(labels, "sample", maintain_order="left").drop_nulls()
    caption = "t-SNE of the final model's latent features" + (f", by {meaning}." if meaning else ".")
    if mapped.height < embeddings.height:
        caption += f" It shows a subset of {mapped.height:,} of the {embeddings.height:,} patients."
    return Plot("tsne", caption, insight.tsne(mapped, labels.columns[1]))
