"""How the evaluation of a clustering is shown."""

from collections.abc import Iterator

import polars as pl

from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.task_views.generic import TaskView


class AssignmentView(TaskView):
    """New patients in a frozen model's clusters. `omistrata.report.groups` says the rest."""

    def headline(self, method: SavedMethod) -> list[str]:
        return [f"{method.label} assigned {method.task['patients']:,} patients to its clusters."]

    def summary(self, method: SavedMethod) -> list[str]:
        return []

    def patients(self, method: SavedMethod) -> tuple[pl.DataFrame, str]:
        frame = method.held_out.select(pl.col("sample").alias("patient"), pl.col("^(cluster|confidence)$"))
        return frame, f"The cluster to which {method.label} assigned each patient."

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        yield from ()
