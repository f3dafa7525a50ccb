"""What the report and the terminal show for each type of task. A type without an entry gets the generic view."""

from typing import Any

from omistrata.report.task_views.assignment import AssignmentView
from omistrata.report.task_views.classification import ClassificationView
from omistrata.report.task_views.clustering import ClusteringView
from omistrata.report.task_views.generic import TaskView
from omistrata.report.task_views.regression import RegressionView
from omistrata.report.task_views.survival import SurvivalView

TASK_VIEWS: dict[str, TaskView] = {
    "classification": ClassificationView(),
    "regression": RegressionView(),
    "survival": SurvivalView(),
    "clustering": ClusteringView(),
}


def view_of(task_type: str) -> TaskView:
    """The view for a task's `type`.

    Examples
    --------
    >>> view_of("survival").describe_counts({"events": 1200})
    '1,200 events'
    """
    return TASK_VIEWS.get(task_type, TaskView())


def view_for(task: dict[str, Any]) -> TaskView:
    """The view for a task's part of metrics.json, which may be from a run or from an evaluation."""
    assigned = any("reproducibility" in scores for scores in task["methods"].values())
    return AssignmentView() if assigned else view_of(task["type"])
