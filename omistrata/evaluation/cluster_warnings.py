"""Whether something other than subtypes decided the clusters."""

from typing import Any

import numpy as np

from omistrata.models.clustering.nuisances import Nuisance

STRONG = 0.5  # an association, as Cramér's V or a correlation ratio
SURE = 0.001  # its p-value
UNSUPPORTED = 0.15  # of the variance that the clusters explain in the leading omics
ONE_ARM_CLUSTERS = 3  # loss, no change and gain


def nuisance_warnings(nuisances: list[Nuisance], rows: np.ndarray, clusters: np.ndarray) -> list[str]:
    """One for each nuisance that the `clusters` of the patients at `rows` follow."""
    found = [(nuisance, *nuisance.association(rows, clusters)) for nuisance in nuisances]
    return [
        f"The clusters follow {nuisance.name} (association {strength:.2f}, of at most 1). They may show that, and "
        "not subtypes."
        for nuisance, strength, p in found
        if strength >= STRONG and p < SURE
    ]


def omics_warnings(by_omics: list[dict[str, Any]], n_clusters: int) -> list[str]:
    """From the rows of `cluster_omics`: whether the clusters rest on one omics, or perhaps on one chromosome arm."""
    leading, *others = sorted(by_omics, key=lambda row: -row["explained"])
    one_arm = leading["copy_number"] and n_clusters <= ONE_ARM_CLUSTERS
    alone = all(row["explained"] < UNSUPPORTED * leading["explained"] for row in others)
    if not leading["explained"] or not alone or not (others or one_arm):
        return []
    text = f"The clusters rest on one {'narrow ' * leading['narrow']}omics, {leading['omics']}"
    text += ", and hardly show in the others." if others else "."
    return [text + " One chromosome arm may decide them: see whether their markers lie together." * one_arm]


def removal_notes(by_omics: list[dict[str, Any]]) -> list[str]:
    """What was removed from each omics, from the rows of `cluster_omics`."""
    return [
        f"before clustering, the directions of {row['omics']} that mostly follow {name} were removed, with any "
        "biology that goes with it"
        for row in by_omics
        for name in filter(None, row["removed"].split("; "))
    ]
