"""The one PCA, against scikit-learn's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from omistrata.preprocessing.new_samples.probabilistic_pca import Posterior, ProbabilisticPCA
from omistrata.preprocessing.pca import principal_components

seeds = st.integers(0, 10**6)


def centred(seed, shape):
    x = np.random.default_rng(seed).normal(size=shape)
    return x - x.mean(axis=0)


@given(seeds, st.sampled_from([(30, 8), (8, 30)]))
def test_components_and_their_signs_are_those_of_scikit_learn(seed, shape):
    x = centred(seed, shape)
    assert np.allclose(principal_components(x, 4), PCA(4, svd_solver="full").fit(x).components_.T, atol=1e-6)


def test_there_are_no_more_components_than_the_rank_and_at_least_one():
    assert principal_components(centred(0, (20, 2)) @ centred(1, (3, 9))[:2], 5).shape == (9, 2)
    assert principal_components(np.zeros((5, 3)), 2).tolist() == [[1], [0], [0]]


@given(seeds)
def test_imputed_features_are_the_conditional_means_of_a_gaussian(seed):
    z = centred(seed, (40, 12)).T
    model = ProbabilisticPCA.fit(z)
    missing = np.arange(12) < 4
    posterior = Posterior(model, missing[:, None])
    covariance = model.loadings @ model.loadings.T + posterior.noise * np.eye(12)
    expected = covariance[missing][:, ~missing] @ np.linalg.solve(covariance[~missing][:, ~missing], z[~missing, 0])
    assert np.allclose(model.loadings[missing] @ posterior.factors(z[:, :1])[0], expected)
