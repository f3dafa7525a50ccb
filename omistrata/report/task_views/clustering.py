"""How a clustering is shown."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.task_views.generic import METHOD_DESCRIPTIONS, TaskView, tsne_plot
from omistrata.tune_spaces.discovery import MIN_STABILITY


class ClusteringView(TaskView):
    """The clusters and their stability."""

    baseline = ""
    method_descriptions = METHOD_DESCRIPTIONS | {
        "auto": "spectral clustering of the fused nearest-neighbour graphs of each omics' principal components, with a "
        "test against simulated cohorts of the same covariance and no clusters"
    }
    biomarker_caveat = (
        "These features describe the clusters, and are not findings: the clusters came from the same data, so their "
        "p-values only rank them."
    )

    def describe_method(self, method: str, scores: dict[str, Any]) -> str:
        if method == "auto" and "has_clusters" not in scores:  # an older run
            return "Ward's clustering on the principal components of all omics"
        return super().describe_method(method, scores)

    def findings(self, task: dict[str, Any], scores: dict[str, Any]) -> list[str]:
        if "clusters" not in scores:
            return []
        count = len(scores["clusters"])
        if "has_clusters" not in scores:
            return ["Whether there are clusters at all was not tested, and a continuum can be cut stably too."]
        test = wording.p_equals(scores["clusters_p"])
        if scores["has_clusters"]:
            return [f"The patients are more clustered than a continuum with their covariance ({test})."]
        forced = f" They were cut into {count} only because `groups` asks for it." if count > 1 else ""
        return [f"No evidence of clusters: a continuum with the same covariance fits these patients ({test}).{forced}"]

    def summary(self, method: SavedMethod) -> list[str]:
        clusters, verdict = method.scores["clusters"], self.findings(method.task, method.scores)
        patients = f"{method.task['patients']:,} patients"
        if len(clusters) == 1:
            result = [f"{method.label} left all {patients} in one cluster."]
        else:
            result = [f"{method.label} put {patients} into {len(clusters)} clusters.", *_stability_sentences(method)]
        return verdict + result if method.scores.get("has_clusters") is False else result + verdict

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        from omistrata.report import cluster_plots

        if (evidence := method.table("cluster_evidence")).height:
            caption = "The evidence for each k. Cohorts without clusters lie in the grey band; the dashed k was used."
            yield Plot("evidence", caption, cluster_plots.eigenvalues(evidence))
            caption = "If there are clusters, and `groups` is not given, the k with the best gap score is chosen."
            yield Plot("gaps", caption, cluster_plots.gap_scores(evidence))
        if (consensus := method.table("consensus")).height:
            caption = f"Consensus matrix of {consensus.height:,} patients: how often subsamples put two in one cluster."
            yield Plot("consensus", caption, cluster_plots.consensus(consensus))
        if (widths := method.table("silhouettes")).height:
            caption = f"Silhouettes, with a mean of {widths['silhouette'].to_numpy().mean():.2f}."
            yield Plot("silhouettes", caption, cluster_plots.silhouettes(widths))

    def embedding_plots(self, method: SavedMethod, embeddings: pl.DataFrame) -> Iterator[Plot]:
        yield tsne_plot(embeddings, embeddings.select("sample", "cluster"), "cluster")


def _stability_sentences(method: SavedMethod) -> list[str]:
    result = wording.primary_result(method.task, method.scores)
    overlaps = {name: entry["jaccard"] for name, entry in method.scores["clusters"].items()}
    unstable = [name for name, overlap in overlaps.items() if overlap is not None and overlap < MIN_STABILITY]
    sentences = [f"Models that never saw a patient reproduce them with {result}."]
    if unstable:
        subject = f"Clusters {', '.join(unstable)} are" if len(unstable) > 1 else f"Cluster {unstable[0]} is"
        sentences.append(f"{subject} not stable (below {MIN_STABILITY}).")
    return sentences
