"""Clustering against scikit-learn."""

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestCentroid

from omistrata.models.clustering.hierarchical import ClusteringConfig, fit_clusters
from omistrata.models.clustering.nuisances import shared_by_batches


@pytest.mark.parametrize(
    ("distance", "linkage"), [("euclidean", "ward"), ("manhattan", "average"), ("cosine", "complete")]
)
def test_clusters_are_scikit_learns_and_numbered_by_size(distance, linkage):
    x = np.random.default_rng(0).normal(size=(80, 4))
    labels = fit_clusters(x, ClusteringConfig(4, distance, linkage)).labels
    assert adjusted_rand_score(labels, AgglomerativeClustering(4, metric=distance, linkage=linkage).fit_predict(x)) == 1
    assert (np.diff(np.bincount(labels)) <= 0).all()


def test_under_wards_linkage_a_new_patient_joins_the_nearest_centre():
    x, new = np.random.default_rng(0).normal(size=(2, 80, 4))
    model = fit_clusters(x, ClusteringConfig(4, "euclidean"))
    assert (model.assign(new) == NearestCentroid().fit(x, model.labels).predict(new)).all()


def test_a_direction_that_varies_in_only_one_batch_is_damped():
    scores = np.random.default_rng(0).normal(size=(400, 3))
    batches = np.repeat(["a", "b"], 200)
    scores[:200, 2] *= 10
    scores -= np.repeat([scores[:200].mean(axis=0), scores[200:].mean(axis=0)], 200, axis=0)
    assert np.abs(shared_by_batches(scores, batches) - np.diag([1, 1, 0])).max() < 0.1
    assert shared_by_batches(scores + np.where(batches == "a", 5, -5)[:, None], batches) is None
