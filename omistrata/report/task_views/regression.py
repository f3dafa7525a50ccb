"""How a regression is shown."""

from omistrata.report.task_views.generic import TaskView


class RegressionView(TaskView):
    """The generic view already plots predicted against true values."""

    baseline = "linear"
