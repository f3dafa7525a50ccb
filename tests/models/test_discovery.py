"""The parts of `auto`'s clustering, on arrays."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from omistrata.evaluation.cluster_warnings import nuisance_warnings
from omistrata.models.clustering import discovery
from omistrata.models.clustering.assignment import joined
from omistrata.models.clustering.diagnostics import silhouettes
from omistrata.models.clustering.discovery import Discovery
from omistrata.models.clustering.nuisances import Nuisance, nuisance_directions
from omistrata.models.clustering.scores import OmicsScores
from omistrata.models.clustering.stability import stability_by_cluster
from omistrata.models.training_set import ModalityData, PatientData


def discover(x):
    z = np.arcsinh((x - np.median(x, axis=0)) / (x.std(axis=0) + 1e-9))
    z = (z - z.mean(axis=0)) / (z.std(axis=0) + 1e-9)
    left, sizes, _ = np.linalg.svd(z, full_matrices=False)
    omics = ModalityData(x.shape[1], "", np.ones(len(x), bool), left * sizes, (z**2).sum(axis=1), 0, x[:0], x[:, :0])
    return Discovery.of(PatientData(len(x), {"rna": omics}), [], np.arange(len(x)), 0)


@pytest.mark.parametrize("kind", ["gaussian", "skewed", "heavy", "beta", "gradient", "outliers", "constant"])
def test_a_continuum_is_one_cluster(kind):
    random = np.random.default_rng(1)
    factors = random.uniform(-2, 2, (100, 1)) if kind == "gradient" else random.normal(size=(100, 3)) * [1, 0.7, 0.4]
    x = factors @ random.normal(size=(factors.shape[1], 150)) + random.normal(size=(100, 150))
    bent = {
        "skewed": np.exp(x / 2),
        "heavy": x / np.sqrt(random.chisquare(3, (100, 1))),
        "beta": 1 / (1 + np.exp(-x - random.normal(size=150))),
        "outliers": x + 8 * random.normal(size=x.shape) * (np.arange(100) < 3)[:, None],
        "constant": 0 * x,
    }
    found = discover(bent.get(kind, x))
    assert found.choose(found.test()) == 1


@pytest.mark.parametrize("n_patients, k, n_features", [(24, 2, 100), (60, 3, 100), (90, 3, 2), (900, 30, 100)])
def test_separate_clusters_are_counted_and_those_outside_the_graph_assigned(n_patients, k, n_features, monkeypatch):
    monkeypatch.setattr(discovery, "MOST_IN_GRAPH", 750)
    random, truth = np.random.default_rng(0), np.arange(n_patients) % k
    centres = random.normal(size=(k, n_features)) * (1.5 if n_features > 2 else 30)
    found = discover(centres[truth] + random.normal(size=(n_patients, n_features)))
    labels = found.discriminant(found.choose(found.test())).scores(joined(found.omics)).argmax(axis=1)
    assert adjusted_rand_score(truth, labels) == 1


def test_silhouettes_are_scikit_learns():
    random = np.random.default_rng(0)
    omics, labels = OmicsScores(random.normal(size=(50, 4)), np.ones(50, bool)), random.integers(3, size=50)
    assert np.allclose(silhouettes([omics], labels), silhouette_samples(omics.directions, labels, metric="cosine"))


def test_a_small_cluster_that_is_never_reproduced_halves_the_stability():
    final = np.arange(300) < 1
    assert stability_by_cluster(np.zeros(300, bool), final, np.ones((1, 300))).mean() < 0.5


@pytest.mark.parametrize("n_batches", [2, 10])
def test_an_unrelated_batch_is_neither_removed_nor_warned_of(n_batches):
    random, rows = np.random.default_rng(0), np.arange(60)
    for _ in range(20):
        values = random.integers(n_batches, size=60)
        batch = Nuisance("batch", values.astype(str), "category", [])
        scores = random.normal(size=(60, 30))
        assert not nuisance_directions(scores - scores.mean(axis=0), batch.basis(rows)).size
        assert not nuisance_warnings([batch], rows, random.integers(4, size=60))
        assert nuisance_warnings([batch], rows, values % 2)
