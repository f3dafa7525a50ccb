"""Each piece against an independent reference, or a planted truth."""

import numpy as np
import pandas as pd
import pytest
import tensorly
import tlviz
import torch
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from scipy import stats
from sklearn import metrics as reference
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from tensorly.decomposition import parafac

from omistrata.actors.local import LocalEngine
from omistrata.evaluation import metrics
from omistrata.evaluation.splits import assign_folds
from omistrata.explain.enrichment import GeneSetIndex
from omistrata.models.heads import HEADS
from omistrata.models.heads.head import HeadData
from omistrata.models.heads.resampling import balance
from omistrata.models.linear import fit_ridge
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.views import complete
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.feature_selection import GatherFeatures
from omistrata.preprocessing.normalisation import Normalisation, SampleRanges
from omistrata.preprocessing.sample_space import Covariance, GramMatrix, RangeFinder, _multiply
from omistrata.preprocessing.scaling import fit_scale
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.tasks.classification import ClassLabels
from omistrata.tasks.survival import SurvivalTimes

seeds = st.integers(0, 10**6)


def view_of(values, training, kind="continuous", transform="none", **others):
    matrix = InMemoryMatrix([""] * values.shape[1], [""] * len(values), values.astype(np.float32))
    return SplitView(matrix, np.arange(values.shape[1]), training, Normalisation(kind, transform, "feature"), **others)


def request(view, aggregator):
    return Runner(LocalEngine()).scan("test", {0: (view, aggregator)})[0]


@given(seeds, st.sampled_from([12, 300, 20_000]))
def test_coordinates_keep_every_product_with_a_training_patient(seed, width):
    values = np.random.default_rng(seed).normal(size=(width, 40))
    values[::5, ::3] = np.nan
    view = view_of(values, 30)
    z, frame = (
        request(view, GatherFeatures(np.arange(width))),
        request(view, GramMatrix() if width > 30 else Covariance()),
    )
    assert np.allclose(frame.coordinates @ frame.coordinates[:30].T / width, z @ z[:30].T / width, atol=1e-3)
    assert np.allclose(z @ (z[:30].T @ frame.dual), frame.coordinates, atol=0.02)
    assert np.allclose(frame.squares, (z**2).sum(axis=1), rtol=1e-4)


def test_a_bounded_basis_finds_the_leading_axes():
    random = np.random.default_rng(0)
    view = view_of(random.normal(size=(500, 4)) @ random.normal(size=(4, 300)) + random.normal(size=(500, 300)), 250)
    exact, bounded = request(view, GramMatrix()), request(view, GramMatrix(request(view, RangeFinder(24, 0))))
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
    scaler = fit_scale(z := values.copy(), 20, Normalisation(kind, "none", scaling))
    assert np.isfinite(z).all() and not z[:3].any() and z[5].any()
    assert np.allclose(scaler.apply(values), z, atol=1e-5)


def test_tpm_follows_its_definition():
    random = np.random.default_rng(0)
    counts, lengths = random.poisson(300, (50, 8)).astype(float), random.uniform(500, 9000, 50).astype(np.float32)
    view = complete({0: view_of(counts, 8, "counts", "tpm", lengths=lengths)}, Runner(LocalEngine()))[0]
    per_kilobase = counts / (lengths[:, None] / 1000)
    found = view.normalisation.apply(view.omics.values, lengths, view.totals)
    assert np.allclose(2**found - 1, 1e6 * per_kilobase / per_kilobase.sum(axis=0), rtol=1e-4)
    assert Normalisation.choose(SampleRanges.of(counts), 20_000, "auto", "feature").transform == "cpm"


def planted_tensor(seed, noise):
    random = np.random.default_rng(seed)
    factors = [random.normal(size=(size, 3)) for size in (60, 5, 12)]
    return factors, tensorly.cp_to_tensor((None, factors)) + noise * random.normal(size=(60, 5, 12))


@pytest.mark.parametrize("seed", range(4))
def test_cp_recovers_planted_factors_despite_absent_slabs(seed):
    factors, tensor = planted_tensor(seed, 0.05)
    tensor[:10, 0], tensor[10:20, 3:] = np.nan, np.nan
    found = tensor.fit_cp(tensor, 3, 0.001, tolerance=1e-8)
    assert (
        tlviz.factor_tools.factor_match_score(
            (None, factors), (None, [found.patients, found.slabs, found.positions]), consider_weights=False
        )
        > 0.98
    )


def test_cp_matches_parafac_and_corcondia_matches_tlviz():
    _, tensor = planted_tensor(1, 0.7)
    found, theirs = tensor.fit_cp(tensor, 3, tolerance=1e-10), parafac(tensor, 3, n_iter_max=500, tol=1e-10)
    assert found.residual == pytest.approx(((tensorly.cp_to_tensor(theirs) - tensor) ** 2).mean(), rel=1e-3)
    for one in (found, tensor.fit_cp(tensor, 4, tolerance=1e-7)):
        even = tlviz.factor_tools.distribute_weights_evenly(
            (np.ones(one.slabs.shape[1]), [one.patients, one.slabs, one.positions])
        )
        assert tensor.corcondia(tensor, one) == pytest.approx(
            tlviz.model_evaluation.core_consistency(even, tensor), abs=0.01
        )
    assert (tensor.fit_cp(tensor, 3, 1.0).positions == 0).sum() > (found.positions == 0).sum()


def test_the_linear_solver_matches_scikit_learn_and_lifelines():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 4))
    x -= x.mean(axis=0)
    labels = (x[:, :3] + random.normal(size=(300, 3))).argmax(axis=1)
    ours = fit_ridge(x, ClassLabels(labels, ["a", "b", "c"]), 2.0, np.zeros(3))
    assert np.allclose(ours.weights.T, LogisticRegression(C=0.5, tol=1e-8).fit(x, labels).coef_, atol=2e-3)
    time, event = random.exponential(np.exp(-x[:, 0])), 1.0 * (random.random(300) < 0.7)
    theirs = CoxPHFitter().fit(pd.DataFrame(x).rename(columns=str).assign(time=time, event=event), "time", "event")
    assert np.allclose(
        fit_ridge(x, SurvivalTimes(time, event), 1e-9, np.zeros(1)).weights[:, 0], theirs.params_, atol=1e-3
    )


@given(seeds)
def test_weighted_scores_match_those_of_the_resampled_patients(seed):
    random = np.random.default_rng(seed)
    labels, proba = np.arange(90) % 3, random.dirichlet([1, 1, 1], 30)[random.integers(30, size=90)]
    weights = metrics.bootstrap_weights(np.arange(90) // 2, seed)[:2]
    given = weights, labels, proba, proba.argmax(axis=1)
    ours = metrics.classification(*given, metrics.by_class(*given))
    rows = np.repeat(np.arange(90), weights[1].astype(int))
    y, p = labels[rows], proba[rows]
    theirs = {
        "accuracy": reference.accuracy_score(y, p.argmax(1)),
        "balanced_accuracy": reference.balanced_accuracy_score(y, p.argmax(1)),
        "macro_f1": reference.f1_score(y, p.argmax(1), average="macro"),
        "weighted_f1": reference.f1_score(y, p.argmax(1), average="weighted"),
        "auc": reference.roc_auc_score(y, p, multi_class="ovr"),
        "brier": reference.brier_score_loss(y, p),
        "log_loss": reference.log_loss(y, p),
    }
    assert {name: ours[name][1] for name in theirs} == pytest.approx(theirs)
    truth, risk = SurvivalTimes(random.integers(1, 30, 90) * 1.0, 1.0 * (random.random(90) < 0.6)), proba[:, 0]
    expected = concordance_index(truth.time[rows], -risk[rows], truth.event[rows])
    assert metrics.concordance(weights, truth, risk, np.zeros(90))[1] == pytest.approx(expected)


@given(seeds, st.integers(2, 7))
def test_folds_are_even_and_keep_groups_whole(seed, count):
    random = np.random.default_rng(seed)
    strata, groups = random.choice(4, 100, p=[0.6, 0.3, 0.07, 0.03]), random.integers(40, size=100)
    assert np.ptp(pd.crosstab(assign_folds(strata, np.arange(100), count, seed), strata).to_numpy(), axis=0).max() <= 1
    folds = assign_folds(strata, groups, count, seed)
    assert len(set(folds)) == count and pd.Series(folds).groupby(groups).nunique().max() == 1


def sample_of(count):
    random = np.random.default_rng(0)
    x = random.normal(size=(count, 5)).astype(np.float32)
    return HeadData(x, ClassLabels(np.digitize(x[:, 0] + x[:, 1], [1, 2]), ["a", "b", "c"]), np.zeros((count, 3)), 0)


def test_a_stored_forest_is_scikit_learns():
    sample = sample_of(100)
    theirs = RandomForestClassifier(10, min_samples_leaf=2, max_samples=100, random_state=0).fit(
        sample.x, sample.classes.labels
    )
    assert np.allclose(
        HEADS["forest"](sample, {"trees": 10, "leaf": 2}).proba(sample.x + 0.1),
        theirs.predict_proba(sample.x + 0.1),
        atol=1e-6,
    )


def test_resampling_balances_classes():
    sample = sample_of(2000)
    assert set(balance(sample, "downsample").classes.counts) == {sample.classes.counts.min()}
    assert set(balance(sample, "smote").classes.counts) == {sample.classes.counts.max()}


def test_enrichment_is_fishers_test_and_probes_gain_nothing():
    random = np.random.default_rng(0)
    genes = [f"G{number}" for number in range(2000)]
    sets = [("many", "", genes[:200]), *((f"S{at}", "", genes[at::20]) for at in range(20))]

    def tested(probes):
        links = GeneSetIndex.of(
            [[gene] for at, gene in enumerate(genes) for _ in range(probes if at < 200 else 1)], sets
        )
        every = np.ones(len(links.features))
        return links.test(links.best_genes(random.random(len(every)), every > 0), every)

    assert sum(tested(40).p[0] < 0.05 for _ in range(30)) <= 3
    plain = tested(1)
    for both, size, p in zip(plain.overlap, [200] + [100] * 20, plain.p):
        cells = [[both, size - both], [200 - both, 2000 - size - 200 + both]]
        assert p == pytest.approx(stats.fisher_exact(cells, alternative="greater").pvalue)
