"""k-means, SNF and NEMO. Nothing here imports omistrata. As a script, it prints the seconds of SNF's fusion."""

import sys
import time

import numpy as np
import snf
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.utils import check_array

from benchmarks.peers import load_cohort, standardised

MOST_CLUSTERS = 30

# snfpy passes a keyword that scikit-learn has since renamed
snf.compute.check_array = lambda x, force_all_finite=True, **keys: check_array(
    x, ensure_all_finite=force_all_finite, **keys
)


def components(x):
    """Thirty of them, with a total variance of 1, and zeros for patients who lack the omics. Counts are logged."""
    present = ~np.isnan(x).all(axis=1)
    if np.nanmin(x) >= 0 and np.nanmax(x) > 100:
        x = np.log2(1 + 1e6 * x / np.maximum(np.nansum(x, axis=1, keepdims=True), 1))
    z = np.nan_to_num(standardised(x, present))
    scores = PCA(30, random_state=0).fit(z[present]).transform(z) * present[:, None]
    return scores / np.sqrt(scores[present].var(axis=0).sum())


def snf_graph(omics):
    affinities = snf.make_affinity(omics, normalize=False)
    return snf.snf(affinities) if len(affinities) > 1 else affinities[0]


def nemo_graph(omics, metric):
    """Rappoport and Shamir (2019): relative similarities to n / 6 neighbours, averaged over the omics of a pair."""
    total, count = np.zeros((2, len(omics[0]), len(omics[0])))
    for x in omics:
        rows = np.flatnonzero(x.any(axis=1))
        distances, n_neighbours = cdist(x[rows], x[rows], metric), len(rows) // 6
        furthest = np.sort(distances, axis=1)[:, [n_neighbours]]
        near = (distances <= furthest) & ~np.eye(len(rows), dtype=bool)
        mean = (distances * near).sum(axis=1, keepdims=True) / near.sum(axis=1, keepdims=True)
        variance = (mean + mean.T + distances) / 3 + 1e-12
        relative = normalize(near * np.exp(-distances / (2 * variance)) / np.sqrt(variance), "l1")
        total[np.ix_(rows, rows)] += relative + relative.T
        count[np.ix_(rows, rows)] += 1
    return total / np.maximum(count, 1)


def k_means(x, k):
    return KMeans(k, n_init=10, random_state=0).fit_predict(x)


def spectral(graph, k):
    """The labels with k given, and with k chosen."""
    graph = graph - np.diag(graph.diagonal())
    scale, most = (graph.sum(axis=1) + 1e-12) ** -0.5, min(MOST_CLUSTERS, len(graph) // 5)
    values, vectors = linalg.eigh(-graph * scale * scale[:, None], subset_by_index=(0, most))
    chosen = 2 + (np.diff(values)[1:] * np.arange(2, most + 1)).argmax()
    return {how: k_means(normalize(vectors[:, :count]), count) for how, count in (("given", k), ("chosen", chosen))}


def all_labels(omics, k):
    """By whether k was "given" or "chosen", and the peer's name."""
    omics = [components(x) for x in omics]
    graphs = {
        "SNF": snf_graph(omics),
        "NEMO": nemo_graph(omics, "sqeuclidean"),
        "NEMO, cosine": nemo_graph(omics, "cosine"),
    }
    found = {(how, name): labels for name, graph in graphs.items() for how, labels in spectral(graph, k).items()}
    return found | {("given", "k-means"): k_means(np.hstack(omics), k)}


if __name__ == "__main__":
    matrices = snf.make_affinity([components(x) for x in load_cohort(sys.argv[1], sys.argv[2:])[1]], normalize=False)
    start = time.perf_counter()
    snf.snf(matrices)
    print(time.perf_counter() - start)
