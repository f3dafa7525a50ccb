"""CP against planted factors, TensorLy and TLViz."""

import numpy as np
import pytest
import tensorly
import tlviz
from tensorly.decomposition import parafac

from omistrata.models.tensor import corcondia, fit_cp


def planted_tensor(seed, noise):
    random = np.random.default_rng(seed)
    factors = [random.normal(size=(size, 3)) for size in (60, 5, 12)]
    return factors, tensorly.cp_to_tensor((None, factors)) + noise * random.normal(size=(60, 5, 12))


@pytest.mark.parametrize("seed", range(4))
def test_cp_recovers_planted_factors_despite_absent_slabs(seed):
    factors, tensor = planted_tensor(seed, 0.05)
    tensor[:10, 0], tensor[10:20, 3:] = np.nan, np.nan
    found = fit_cp(tensor, 3, 0.001, tolerance=1e-8)
    assert (
        tlviz.factor_tools.factor_match_score(
            (None, factors), (None, [found.patients, found.slabs, found.positions]), consider_weights=False
        )
        > 0.98
    )


def test_cp_matches_parafac_and_corcondia_matches_tlviz():
    _, tensor = planted_tensor(1, 0.7)
    found, theirs = fit_cp(tensor, 3, tolerance=1e-10), parafac(tensor, 3, n_iter_max=500, tol=1e-10)
    assert found.residual == pytest.approx(((tensorly.cp_to_tensor(theirs) - tensor) ** 2).mean(), rel=1e-3)
    for one in (found, fit_cp(tensor, 4, tolerance=1e-7)):
        even = tlviz.factor_tools.distribute_weights_evenly(
            (np.ones(one.slabs.shape[1]), [one.patients, one.slabs, one.positions])
        )
        assert corcondia(tensor, one) == pytest.approx(tlviz.model_evaluation.core_consistency(even, tensor), abs=0.01)
    assert (fit_cp(tensor, 3, 1.0).positions == 0).sum() > (found.positions == 0).sum()
