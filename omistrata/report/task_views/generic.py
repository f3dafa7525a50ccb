"""The figures and sentences that suit any type of task. The other views override what they can say better."""

from collections.abc import Iterator
from typing import Any, ClassVar

import polars as pl

from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod

METHOD_DESCRIPTIONS = {
    "auto": "late fusion of linear and boosted-tree learners, pooled by weights fitted on inner folds",
    "caem-gbdt": "one encoder for each omics, with its latent features and reconstructions given to a head",
    "ae-tensor": "one encoder for each omics, a CP decomposition of their latent features, and a head on its factors",
    "stacking": "base classifiers under a meta-network trained on their out-of-fold probabilities",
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

    def summary(self, method: SavedMethod) -> list[str]:
        """The sentences that head the report."""
        task, scores = method.task, method.scores
        patients = f"{task['patients']:,} patients"
        result = wording.primary_result(task, scores)
        if "versus" not in scores:  # a task without an outcome has no references
            return [f"On {patients}, {method.label} reached {result}.", *self.findings(task, scores)]
        whom = "its own training" if task.get("training_patients") else "held-out"
        return [
            wording.omics_sentence(task, scores),
            f"{method.label} predicted {self.describe_outcome(method)} for {patients}. "
            f"On {whom} patients it reached {result}.",
            wording.baseline_sentence(task, scores),
            *self.findings(task, scores),
            *wording.permutation_sentences(scores),
        ]

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        """Figures of the held-out predictions: here, `predicted` against `truth`, if both are numbers."""
        from omistrata.report import performance

        table = method.held_out()
        if all(name in table.columns and table[name].dtype.is_numeric() for name in ("truth", "predicted")):
            yield Plot("agreement", "Held-out predictions against the true values.", performance.agreement(table))

    def embedding_plots(self, method: SavedMethod, embeddings: pl.DataFrame) -> Iterator[Plot]:
        """The t-SNE of the method's `embeddings`: here, coloured by `truth` if the outcome has that column."""
        outcomes = method.task_tables["outcomes"]
        if "truth" in outcomes.columns:
            yield tsne_plot(embeddings, outcomes.select("sample", "truth"), "true outcome")
        else:
            yield tsne_plot(embeddings, embeddings.select("sample", everyone=pl.lit("patients")), "")


def tsne_plot(
    embeddings: pl.DataFrame, labels: pl.DataFrame, meaning: str, colours: dict[str, str] | None = None
) -> Plot:
    """The t-SNE of the patients, coloured by a label.

    Parameters
    ----------
    embeddings : polars.DataFrame
        With the columns `sample`, `tsne_1` and `tsne_2`.
    labels : polars.DataFrame
        `sample`, and one column to colour by.
    meaning : str
        What that column holds, for the caption.
    colours : dict of str to str, optional
        Each label's colour, in the legend's order.
    """
    from omistrata.report import insight

    table = embeddings.select("sample", "tsne_1", "tsne_2").join(labels, "sample", maintain_order="left")
    caption = "t-SNE of the final model's latent features" + (f", by {meaning}." if meaning else ".")
    return Plot("tsne", caption, insight.tsne(table, labels.columns[1], colours))
