"""How a classification is shown."""

from collections.abc import Iterator
from typing import Any

from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.task_views.generic import TaskView


class ClassificationView(TaskView):
    """The confusion matrix, ROC curves and calibration."""

    baseline = "logistic"

    def describe_counts(self, task: dict[str, Any]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in task["classes"].items())

    def describe_outcome(self, method: SavedMethod) -> str:
        return f"{method.settings['target']} ({len(method.task['classes'])} classes)"

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        from omistrata.report import performance

        table, classes = method.held_out(), list(method.task["classes"])
        caption = "Held-out calls, shaded by their share of the true class."
        yield Plot("confusion", caption, performance.confusion(method.scores["confusion"], classes))
        caption = "ROC curves of each class against the rest, with their AUC."
        yield Plot("roc", caption, performance.roc(table, method.scores["per_class"]))
        caption = "Calibration: well-calibrated probabilities lie on the dotted line."
        yield Plot("calibration", caption, performance.calibration(table, classes))
