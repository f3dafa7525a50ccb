"""How a clustering is shown."""

from collections.abc import Iterator

import polars as pl

from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.task_views.generic import METHOD_DESCRIPTIONS, TaskView, tsne_plot


class ClusteringView(TaskView):
    """The clusters and their stability."""

    baseline = ""
    method_descriptions = METHOD_DESCRIPTIONS | {"auto": "Ward's clustering on the principal components of all omics"}
    biomarker_caveat = (
        "These features describe the clusters, and are not findings: the clusters came from the same data, so their "
        "p-values only rank them."
    )

    def summary(self, method: SavedMethod) -> list[str]:
        stability = wording.primary_result(method.task, method.scores)
        return [
            f"{method.label} put {method.task['patients']:,} patients into {len(method.scores['clusters'])} clusters.",
            f"Models that never saw a patient put them in that same cluster with {stability}.",
        ]

    def embedding_plots(self, method: SavedMethod, embeddings: pl.DataFrame) -> Iterator[Plot]:
        yield tsne_plot(embeddings, embeddings.select("sample", "cluster"), "cluster")
