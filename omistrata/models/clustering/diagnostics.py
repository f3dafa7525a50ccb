"""The tables by which a reader judges the clusters of the final fit."""

from typing import Any

import numpy as np

from omistrata.models.clustering.assignment import joined
from omistrata.models.clustering.discovery import Discovery
from omistrata.models.clustering.graph import Spectrum, fused_graph
from omistrata.models.clustering.null import ClusterTest
from omistrata.models.clustering.scores import COPY_NUMBER, OmicsScores, breadth
from omistrata.tune_spaces.discovery import CONSENSUS_DRAWS, CONSENSUS_PATIENTS, CONSENSUS_SHARE

Rows = list[dict[str, Any]]


def diagnostic_tables(found: Discovery, test: ClusterTest, k: int, patients: np.ndarray) -> dict[str, Rows]:
    """The rows of each table, by its name.

    Parameters
    ----------
    found : Discovery
    test : ClusterTest
    k : int
        The number of clusters that was chosen or given.
    patients : ndarray of int, of shape (n_patients,)
        Positions in the cohort, for the column `patient`.

    Returns
    -------
    dict of str to list of dict
    """
    x = joined(found.omics)
    counts = sorted({k, *range(1, found.most_clusters + 1)})
    labels = {count: found.discriminant(count).scores(x).argmax(axis=1) for count in counts}
    widths = {count: silhouettes(found.omics, labels[count]) for count in counts}
    verdict = {"has_clusters": test.has_clusters, "p": test.p, "graph_p": test.graph_p, "gap_p": test.gap_p}
    tables: dict[str, Rows] = {
        "cluster_test": [verdict | {"patients": test.patients}],
        "cluster_evidence": [_evidence(found, test, count, widths[count]) | {"chosen": count == k} for count in counts],
        "cluster_labels": [
            {"patient": int(patient)} | {f"k_{count}": str(labels[count][row] + 1) for count in counts}
            for row, patient in enumerate(patients)
        ],
        "cluster_omics": _by_omics(found, labels[k]),
    }
    if labels[k].any():
        members = [{"patient": int(patient), "cluster": str(label + 1)} for patient, label in zip(patients, labels[k])]
        shown = np.random.default_rng(found.seed).permutation(found.in_graph)[:CONSENSUS_PATIENTS]
        shown = shown[np.lexsort((-widths[k][shown], labels[k][shown]))]
        shares = consensus([one.take(shown) for one in found.omics], k, found.seed)
        tables["silhouettes"] = [member | {"silhouette": float(width)} for member, width in zip(members, widths[k])]
        tables["consensus"] = [members[row] | {"consensus": share.tolist()} for row, share in zip(shown, shares)]
    return tables


def silhouettes(omics: list[OmicsScores], labels: np.ndarray) -> np.ndarray:
    """Each patient's silhouette width, by cosine distance averaged over the omics that two patients share.

    Mean cosines need only each cluster's sum, so no matrix of all pairs is formed.
    """
    members = np.eye(labels.max() + 1)[labels]
    distances, weights = np.zeros((2, *members.shape))
    for one in omics:
        directions = one.directions
        pairs = one.present[:, None] * (one.present @ members)
        distances += one.weight * (pairs - directions @ (directions.T @ members))
        weights += one.weight * (pairs - one.present[:, None] * members)
    means = np.where(weights > 0, distances / np.maximum(weights, 1e-12), np.inf)
    own, nearest = means[members > 0], np.where(members > 0, np.inf, means).min(axis=1)
    defined = np.isfinite(own + nearest)
    own, nearest = np.where(defined, own, 1), np.where(defined, nearest, 1)
    return (nearest - own) / np.maximum(np.maximum(own, nearest), 1e-12)


def consensus(omics: list[OmicsScores], k: int, seed: int) -> np.ndarray:
    """Of the subsamples that hold two patients, the share that put them in one cluster (Monti et al., 2003)."""
    random, size = np.random.default_rng(seed), len(omics[0].present)
    together, drawn = np.zeros((2, size, size))
    for _ in range(CONSENSUS_DRAWS):
        rows = random.permutation(size)[: round(CONSENSUS_SHARE * size)]
        labels = Spectrum.of(fused_graph([one.take(rows) for one in omics]), k).labels(k, seed, n_starts=2)
        together[np.ix_(rows, rows)] += labels[:, None] == labels
        drawn[np.ix_(rows, rows)] += 1
    return (together / np.maximum(drawn, 1)).round(2)


def _evidence(found: Discovery, test: ClusterTest, k: int, widths: np.ndarray) -> dict[str, Any]:
    row: dict[str, Any] = {"k": k}
    if k <= len(test.eigenvalues):
        null = test.null[:, k - 1]
        row |= {"eigenvalue": float(test.eigenvalues[k - 1]), "null_mean": float(null.mean())}
        row |= {"null_sd": float(null.std(ddof=1)), "p": float(test.p_by_k[k - 1]) if k > 1 else None}
    gaps = found.gap_scores(test)
    return row | {
        "gap_score": float(gaps[k - 1]) if 1 < k <= len(gaps) else None,
        "silhouette": float(widths.mean()) if k > 1 else None,
    }


def _by_omics(found: Discovery, labels: np.ndarray) -> Rows:
    return [
        {
            "omics": projection.omics,
            "weight": one.weight,
            "explained": _explained(one.directions[one.present], labels[one.present]),
            "narrow": breadth(projection.omics, found.patients.omics[projection.omics].n_features) < 1,
            "copy_number": bool(COPY_NUMBER.search(projection.omics)),
            "removed": "; ".join(fitted.removed),
        }
        for projection, one, fitted in zip(found.projections, found.omics, found.fitted)
    ]


def _explained(x: np.ndarray, labels: np.ndarray) -> float:
    """The adjusted share of the variance that lies between clusters."""
    clusters = np.unique(labels)
    within = sum(x[labels == cluster].var(axis=0).sum() * (labels == cluster).sum() for cluster in clusters)
    total = x.var(axis=0).sum() * len(x) / max(len(x) - 1, 1)
    return max(0.0, float(1 - within / max(len(x) - len(clusters), 1) / total)) if total > 1e-9 else 0.0
