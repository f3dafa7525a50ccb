"""How the evaluation of a clustering is shown."""

from collections.abc import Iterator

from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.task_views.generic import TaskView


class AssignmentView(TaskView):
    """New patients in a frozen model's clusters. `omistrata.report.groups` says the rest."""

    def headline(self, method: SavedMethod) -> list[str]:
        return [f"{method.label} assigned {method.task['patients']:,} patients to its clusters."]

    def summary(self, method: SavedMethod) -> list[str]:
        return []

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        yield from ()
