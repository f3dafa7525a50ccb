"""How a classification is shown."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.task_views.generic import TaskView

SURE = 0.8  # the probability of a confident call, for a method without prediction sets


class ClassificationView(TaskView):
    """The confusion matrix, ROC curves and calibration."""

    baseline = "logistic"

    def describe_counts(self, task: dict[str, Any]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in task["classes"].items())

    def describe_outcome(self, method: SavedMethod) -> str:
        return f"{method.settings['target']} ({len(method.task['classes'])} classes)"

    def in_the_clinic(self, method: SavedMethod) -> list[str]:
        matrix = np.array(method.scores["confusion"])
        right, count = int(matrix.trace()), int(matrix.sum())
        repeat = ", in the first repeat" if "repeat" in method.table("predictions") else ""
        return [
            f"The model called {method.settings['target']} correctly in {right:,} of {count:,} {method.whom} patients "
            f"({wording.percent(right, count)}){repeat}."
        ]

    def details(self, method: SavedMethod) -> list[str]:
        matrix, names = np.array(method.scores["confusion"]), list(method.task["classes"])
        sizes, said = matrix.sum(axis=1), []
        weakest = int(np.where(sizes > 0, matrix.diagonal() / np.maximum(sizes, 1), np.inf).argmin())
        if (right := matrix[weakest, weakest]) < sizes[weakest]:
            mistaken = names[np.where(np.arange(len(names)) == weakest, -1, matrix[weakest]).argmax()]
            said.append(
                f"Sensitivity is lowest for {names[weakest]}: {right:,} of {sizes[weakest]:,} "
                f"({wording.percent(right, sizes[weakest])}), and the commonest wrong call for it is {mistaken}."
            )
        if "prediction_set" in (table := method.held_out) and table["prediction_set"].count():
            uncertain = table.select(_has_several().sum()).item()
            covered = table.select(pl.col("prediction_set").list.contains(pl.col("truth")).sum()).item()
            said.append(
                f"The prediction set held the true class in {wording.percent(covered, table.height)} of patients, and "
                f"more than one class in {wording.percent(uncertain, table.height)}."
            )
        return said + super().details(method)

    def methods_text(self, task: dict[str, Any], settings: dict[str, Any]) -> list[str]:
        cut = "" if settings.get("threshold") is None else f", cut at {settings['threshold']:g}"
        call = "the likeliest class" + (" had all been equally common" if settings.get("calls") == "balanced" else "")
        said = [f"The outcome was {settings['target']}{cut} ({self.describe_counts(task)}), and the call was {call}."]
        if with_sets := [label for label, scores in task["methods"].items() if "coverage" in scores]:
            said.append(
                f"Prediction sets of {wording.listed(with_sets)} are conformal (Sadinle et al., 2019), with a "
                f"threshold for each class set on inner folds for a coverage of {settings.get('coverage', 0.9):.0%}."
            )
        return said

    def patients(self, method: SavedMethod) -> tuple[pl.DataFrame, str]:
        table = method.held_out
        classes = [name.removeprefix("p_") for name in table.columns if name.startswith("p_")]
        of_call = pl.coalesce(pl.when(pl.col("predicted") == name).then(pl.col(f"p_{name}")) for name in classes)
        wrong = pl.col("predicted") != pl.col("truth")
        columns: dict[str, Any] = {"patient": "sample", "truth": "truth", "call": "predicted", "probability": of_call}
        columns["result"] = pl.when(wrong).then(pl.lit("misclassified")).otherwise(pl.lit("correct"))
        caption = f"Calls of {method.label} with their probabilities, the misclassified first. {method.scope()}"
        if "prediction_set" in table and table["prediction_set"].count():
            columns["prediction set"] = pl.col("prediction_set").list.join(", ")
            uncertain = _has_several() | (of_call < 0.5)
            caption += " A call is uncertain if its prediction set has several classes, or its probability is under ½."
        else:
            uncertain = of_call < SURE
            caption += f" A call is uncertain if its probability is under {SURE}."
        columns["certainty"] = pl.when(uncertain).then(pl.lit("uncertain")).otherwise(pl.lit("confident"))
        return table.sort(~wrong, of_call, maintain_order=True).select(**columns), caption

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        from omistrata.report.figures import performance

        table, classes, scope = method.held_out, list(method.task["classes"]), method.scope()
        caption = f"Calls of {method.label} against the true classes, shaded by their share of the row. {scope}"
        yield Plot("confusion", caption, performance.confusion(method.scores["confusion"], classes))
        caption = f"ROC curves of each class against the rest, with their AUC. {scope}"
        caption += " The AUC is over all repeats." if "repeat" in method.table("predictions") else ""
        yield Plot("roc", caption, performance.roc(table, method.scores["per_class"]))
        caption = f"Calibration: well-calibrated probabilities lie on the dotted line. {scope}"
        yield Plot("calibration", caption, performance.calibration(table, classes))


def _has_several() -> pl.Expr:
    return pl.col("prediction_set").list.len() > 1
