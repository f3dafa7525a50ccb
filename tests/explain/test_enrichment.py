"""Enrichment against Fisher's test."""

import numpy as np
import pytest
from scipy import stats

from omistrata.explain.enrichment import GeneSetIndex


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
