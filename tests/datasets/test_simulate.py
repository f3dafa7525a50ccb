"""The simulator plants what markers.tsv says, in every cohort alike."""

import numpy as np

import omistrata
from tests.conftest import table


def effects(folder):
    """Each feature's mean in subtype A, less that in the others."""
    rna, is_a = table(folder / "rna.tsv").T, table(folder / "clinical.tsv")["subtype"] == "A"
    return rna[is_a].mean() - rna[~is_a].mean()


def test_markers_have_the_same_effects_in_another_seeds_patients(tmp_path):
    for seed in (0, 1):
        omistrata.simulate(tmp_path / str(seed), 400, {"rna": 100}, seed)
    first, second = effects(tmp_path / "0"), effects(tmp_path / "1")
    markers = table(tmp_path / "0/markers.tsv")
    of_a = markers.loc[markers["role"] == "subtype A", "feature"]
    assert set(first.abs().nlargest(len(of_a)).index) == set(of_a)
    assert np.allclose(first[of_a], second[of_a], atol=0.5) and (first != second).all()


def test_values_suit_the_names_and_only_the_first_omics_is_complete(cohort):
    rna, methylation, mutation = (table(cohort / f"{name}.tsv") for name in ("rna", "methylation", "mutation"))
    assert set(np.unique(mutation)) == {0, 1} and methylation.stack().between(0, 1).all()
    assert rna.shape[1] == 120 > methylation.shape[1] > 100
