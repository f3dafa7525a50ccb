"""Scaling, normalisation and sample-space PCA, against their definitions."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from omistrata.actors.local import LocalEngine
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.training.views import with_sample_statistics
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.feature_selection import GatherFeatures
from omistrata.preprocessing.normalisation import Normalisation, SampleRanges
from omistrata.preprocessing.sample_space import Covariance, GramMatrix, RangeFinder, _multiply, random_start
from omistrata.preprocessing.steps.scaling import Scaler
from omistrata.storage.matrix import InMemoryMatrix

seeds = st.integers(0, 10**6)


def view_of(values, training, kind="continuous", transform="none", **others):
    matrix = InMemoryMatrix([""] * values.shape[1], [""] * len(values), values.astype(np.float32))
    return SplitView(matrix, np.arange(values.shape[1]), training, Normalisation(kind, transform, "feature"), **others)


def request(view, aggregator):
    return Runner(LocalEngine()).scan("test", {0: (view, aggregator)})[0]


@given(seeds, st.sampled_from([12, 300, 20_000]))
def test_coordinates_keep_every_product_with_a_training_patient(seed, n_features):
    values = np.random.default_rng(seed).normal(size=(n_features, 40))
    values[::5, ::3] = np.nan
    view = view_of(values, 30)
    z, pca = (
        request(view, GatherFeatures(np.arange(n_features))),
        request(view, GramMatrix() if n_features > 30 else Covariance()),
    )
    assert np.allclose(pca.coordinates @ pca.coordinates[:30].T / n_features, z @ z[:30].T / n_features, atol=1e-3)
    assert np.allclose(z @ (z[:30].T @ pca.dual), pca.coordinates, atol=0.02)
    assert np.allclose(pca.squares, (z**2).sum(axis=1), rtol=1e-4)


def test_a_bounded_basis_finds_the_leading_components():
    random = np.random.default_rng(0)
    view = view_of(random.normal(size=(500, 4)) @ random.normal(size=(4, 300)) + random.normal(size=(500, 300)), 250)
    exact, bounded = (
        request(view, GramMatrix()),
        request(view, GramMatrix(request(view, RangeFinder(random_start(250, 24, 0))))),
    )
    assert bounded.coordinates.shape == (300, 24)
    assert np.allclose(bounded.variance[:4], exact.variance[:4], rtol=0.01)


@pytest.mark.parametrize(
    "device", ["cpu:0", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_products_through_pytorch_match(device):
    z = np.random.default_rng(0).normal(size=(200, 30)).astype(np.float32)
    assert np.allclose(_multiply(device, z.T, z[:, :20], z[:20]), _multiply("cpu", z.T, z[:, :20], z[:20]), atol=1e-2)


@given(seeds, st.sampled_from(["beta", "binary", "continuous"]), st.sampled_from(["feature", "minmax"]))
def test_scaling_is_finite_repeatable_and_zero_for_constants(seed, kind, scaling):
    values = np.random.default_rng(seed).random((6, 30), np.float32)
    values[0], values[1, :20], values[2, :20], values[3, 1:], values[4, 3] = np.nan, 0.3, np.nan, 0, 1e15
    scaler = Scaler.fit_scale(z := values.copy(), 20, Normalisation(kind, "none", scaling))
    assert np.isfinite(z).all() and not z[:3].any() and z[5].any()
    assert np.allclose(scaler.transform(values), z, atol=1e-5)


def test_tpm_follows_its_definition():
    random = np.random.default_rng(0)
    counts, lengths = random.poisson(300, (50, 8)).astype(float), random.uniform(500, 9000, 50).astype(np.float32)
    view = with_sample_statistics({0: view_of(counts, 8, "counts", "tpm", lengths=lengths)}, Runner(LocalEngine()))[0]
    per_kilobase = counts / (lengths[:, None] / 1000)
    found = view.normalisation.apply(view.omics.values, lengths, view.totals)
    assert np.allclose(2**found - 1, 1e6 * per_kilobase / per_kilobase.sum(axis=0), rtol=1e-4)
    assert Normalisation.choose(SampleRanges.of(counts), 20_000, "auto", "feature").transform == "cpm"
