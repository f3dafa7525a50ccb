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

    def headline(self, method: SavedMethod) -> list[str]:
        scores, patients = method.scores, f"{method.task['patients']:,} patients"
        sizes = [entry["patients"] for entry in scores["clusters"].values()]
        if scores.get("has_clusters") is False:
            cut = f" They were cut into {len(sizes)} groups only because the study asks." if sizes[1:] else ""
            return [f"No evidence of clusters: the {patients} vary as one continuum would.{cut}"]
        verb = "fall into" if scores.get("has_clusters") else "were cut into"
        return [f"The {patients} {verb} {len(sizes)} clusters, of {min(sizes):,} to {max(sizes):,} patients."]

    def details(self, method: SavedMethod) -> list[str]:
        return []

    def summary(self, method: SavedMethod) -> list[str]:
        count, verdict = len(method.scores["clusters"]), self.findings(method.task, method.scores)
        if count == 1:
            return [*verdict, f"{method.label} left all {method.task['patients']:,} patients in one cluster."]
        return [*verdict, *_stability_sentences(method)]

    def methods_text(self, task: dict[str, Any], settings: dict[str, Any]) -> list[str]:
        said = [f"The number of clusters was set to {settings['groups']}."] if settings.get("groups") else []
        if any("has_clusters" in scores for scores in task["methods"].values()):
            said.append("The test for clusters has a level of 0.05.")
            said += [] if settings.get("groups") else ["If it passed, their number was chosen by the eigenvalue gap."]
        return [
            *said,
            "Each fold repeated the procedure and assigned its held-out patients; a cluster's stability is its Jaccard "
            "overlap with those assignments.",
        ]

    def patients(self, method: SavedMethod) -> tuple[pl.DataFrame, str]:
        table = method.table("embeddings").select("sample", "cluster")
        held_out = method.held_out.select("sample", pl.col("^confidence$"), held_out="cluster")
        for other in (held_out, method.table("silhouettes").select(pl.col("^(sample|silhouette)$"))):
            table = table.join(other, "sample", "left", maintain_order="left") if other.height else table
        agrees = pl.col("held_out") == pl.col("cluster")
        certainty = pl.when(agrees).then(pl.lit("stable")).when(~agrees).then(pl.lit("uncertain"))
        frame = table.sort(agrees, nulls_last=True, maintain_order=True).select(
            pl.col("sample").alias("patient"),
            "cluster",
            pl.col("held_out").alias("when held out"),
            pl.col("^(confidence|silhouette)$"),
            certainty=certainty,
        )
        repeat = " in the first repeat" if "repeat" in method.table("predictions") else ""
        caption = (
            f"Each patient's cluster in the final model of {method.label}, and when held out{repeat}. "
            "Where the two differ, the patient is uncertain, and comes first."
        )
        return frame, caption

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        from omistrata.report.figures import clusters

        embeddings = method.table("embeddings")
        yield tsne_plot(embeddings, embeddings.select("sample", "cluster"), "cluster")
        if (evidence := method.table("cluster_evidence")).height:
            caption = "The evidence for each k. Cohorts without clusters lie in the grey band; the dashed k was used."
            tested = method.table("cluster_test")["patients"][0]
            yield Plot("evidence", caption + _subset(tested, method), clusters.eigenvalues(evidence))
            caption = "If there are clusters, and their number is not given, the k with the best gap score is chosen."
            yield Plot("gaps", caption, clusters.gap_scores(evidence))
        if (consensus := method.table("consensus")).height:
            caption = "Consensus matrix: how often subsamples put two patients in one cluster."
            yield Plot("consensus", caption + _subset(consensus.height, method), clusters.consensus(consensus))
        if (widths := method.table("silhouettes")).height:
            caption = f"Silhouettes, with a mean of {widths['silhouette'].to_numpy().mean():.2f}."
            yield Plot("silhouettes", caption + _subset(widths.height, method), clusters.silhouettes(widths))

    def embedding_plots(self, method: SavedMethod, embeddings: pl.DataFrame) -> Iterator[Plot]:
        yield from ()  # the map is the key figure


def _subset(count: int, method: SavedMethod) -> str:
    everyone = method.task["patients"]
    return f" It shows a subset of {count:,} of the {everyone:,} patients." if count < everyone else ""


def _stability_sentences(method: SavedMethod) -> list[str]:
    result = wording.primary_result(method.task, method.scores)
    overlaps = {name: entry["jaccard"] for name, entry in method.scores["clusters"].items()}
    unstable = [name for name, overlap in overlaps.items() if overlap is not None and overlap < MIN_STABILITY]
    sentences = [f"Models that never saw a patient reproduce them with {result}."]
    if unstable:
        subject = f"Clusters {', '.join(unstable)} are" if len(unstable) > 1 else f"Cluster {unstable[0]} is"
        sentences.append(f"{subject} not stable (below {MIN_STABILITY}).")
    return sentences
