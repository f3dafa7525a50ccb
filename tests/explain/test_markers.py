import numpy as np
import pytest
from scipy import stats

from omistrata.explain.biomarkers import GeneSets
from omistrata.explain.enrichment import GeneSetIndex
from omistrata.explain.markers.aggregator import CompareGroups
from omistrata.explain.markers.groups import MOST_SHOWN, Grouping
from omistrata.explain.markers.tables import MarkerTables
from omistrata.preprocessing.blocks import SplitView, map_blocks
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.storage import matrix
from omistrata.storage.matrix import InMemoryMatrix


def tables_of(values, groups, kind="continuous"):
    everyone = np.arange(len(groups))
    names = [f"g{number}" for number in range(len(values))]
    omics = InMemoryMatrix(list(map(str, everyone)), names, values.astype(np.float32))
    view = SplitView(omics, everyone, len(groups), Normalisation(kind, "none", "feature"))
    grouping = Grouping.of(everyone, groups, everyone)
    aggregator = CompareGroups.of([grouping], [True], everyone, with_abundance=True)
    ((total,),) = map_blocks([(view, [aggregator])], omics.blocks, map(omics.block, omics.blocks))
    (found,) = aggregator.finalize(total, view)
    return MarkerTables(grouping, {"rna": found}, {"rna": names}, {"rna": view.normalisation})


def scipy_p(inside, outside):
    return max(stats.ttest_ind(inside, outside, equal_var=e, nan_policy="omit").pvalue for e in (True, False))


GROUPS = np.repeat(["a", "b", "c"], [60, 31, 9])


def test_tests_agree_with_scipy_across_blocks_and_missing_values(monkeypatch):
    monkeypatch.setattr(matrix, "block_rows", lambda _: 7)
    rng = np.random.default_rng(0)
    values = (1000 + rng.normal(size=(30, 100)) * np.where(GROUPS == "b", 3, 1)).astype(np.float32)
    values[:10, GROUPS == "c"] += np.arange(10, dtype=np.float32)[:, None]
    values[::2][rng.random((15, 100)) < 0.2] = np.nan
    tables = tables_of(values, GROUPS)
    markers = tables.markers()
    assert markers.height == 90
    for row in markers.to_dicts():
        feature = values[int(row["feature"][1:])].astype(float)
        inside, outside = feature[row["group"] == GROUPS], feature[row["group"] != GROUPS]
        assert row["p"] == pytest.approx(scipy_p(inside, outside), rel=1e-3)
        assert row["difference"] == pytest.approx(np.nanmean(inside) - np.nanmean(outside), abs=1e-4)
        sizes = np.isfinite(inside).sum(), np.isfinite(outside).sum()
        t = stats.ttest_ind(inside, outside, nan_policy="omit").statistic
        assert row["effect_size"] == pytest.approx(t * np.sqrt(1 / sizes[0] + 1 / sizes[1]), abs=1e-4)
        assert row["patients"] == sizes[0]
    np.testing.assert_allclose(markers["fdr"], stats.false_discovery_control(markers["p"]))
    for row in tables.heatmap().to_dicts():
        np.testing.assert_array_equal(np.float32(row["values"]), values[int(row["feature"][1:])])
    assert {"g7", "g8", "g9"} <= set(tables.heatmap().filter(group="c")["feature"])


def test_mutations_get_fishers_exact_test():
    rng = np.random.default_rng(1)
    values = 1.0 * (rng.random((40, 100)) < rng.random((40, 1)) ** 2 + 0.3 * (GROUPS == "b"))
    values[::3][rng.random((14, 100)) < 0.1] = np.nan
    for row in tables_of(values, GROUPS, "binary").markers().to_dicts():
        feature, inside = values[int(row["feature"][1:])], row["group"] == GROUPS
        table = [[(feature[side] == value).sum() for value in (1, 0)] for side in (inside, ~inside)]
        assert row["p"] == pytest.approx(stats.fisher_exact(table).pvalue)
        assert row["mean"] == pytest.approx(np.nanmean(feature[inside]))


def test_features_that_cannot_be_tested_are_no_markers():
    values = np.array([np.full(100, 0.1), np.full(100, np.nan), np.where(GROUPS == "c", np.nan, np.arange(100) % 2)])
    markers = tables_of(np.vstack([values, 0.3 * (GROUPS == "c")]), GROUPS).markers().filter(group="c").sort("feature")
    assert markers["p"].to_list()[:3] == [1, 1, 1] and markers["p"][3] < 1e-20
    assert markers["effect_size"].is_finite().all()


def test_sparse_and_skewed_noise_gives_a_small_class_no_markers():
    rng = np.random.default_rng(2)
    groups, misled, found = np.repeat(["a", "b", "c"], [200, 91, 9]), 0, 0
    for _ in range(10):
        values = rng.lognormal(size=(1000, 300)) * (rng.random((1000, 300)) < rng.random((1000, 1)))
        found += (tables_of(values, groups).markers()["fdr"] < 0.05).any()
        welch = stats.ttest_ind(values[:, -9:], values[:, :-9], axis=1, equal_var=False).pvalue
        misled += (welch < 0.05 / 3000).any()
    assert found <= 1 and misled >= 8


def test_gene_sets_are_found_up_and_down_apart_and_not_among_random_markers():
    rng = np.random.default_rng(3)
    genes = np.array([f"g{number}" for number in range(600)])
    sets = [(f"set{number}", "", genes[20 * number : 20 * number + 20].tolist()) for number in range(30)]
    gene_sets = GeneSets({("rna", "sets.gmt"): GeneSetIndex.of([[gene] for gene in genes], sets)}, {})
    values = rng.normal(size=(600, 100))
    values[:20, GROUPS == "a"] += 2
    values[20:40, GROUPS == "a"] -= 2
    found = tables_of(values, GROUPS).enrichment(gene_sets).filter(group="a").head(2).sort("gene_set")
    assert found.select("gene_set", "direction").rows() == [("set0", "up"), ("set1", "down")]
    assert set(found["genes"][0]) == set(genes[:20]) and found["fdr"].max() < 1e-10
    shuffled = [tables_of(rng.permutation(values), GROUPS).enrichment(gene_sets) for _ in range(20)]
    assert sum((table["fdr"] < 0.05).any() for table in shuffled) <= 2


def test_a_heatmap_of_a_large_cohort_keeps_its_small_groups():
    everyone = np.arange(20000)
    shown = Grouping.of(everyone, np.repeat(["1", "2", "3"], [19000, 994, 6]), everyone).shown()
    assert len(shown.rows) <= MOST_SHOWN + 10 and np.bincount(shown.labels).tolist()[1:] == [49, 6]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_a_single_group_has_no_markers(kind):
    tables = tables_of(1.0 * (np.random.default_rng(4).random((5, 100)) < 0.3), np.full(100, "1"), kind)
    assert (tables.markers()["p"] == 1).all() and tables.heatmap().is_empty()
