"""The study that `omistrata demo` runs."""

from typing import Any

from omistrata.datasets.simulate import simulate
from omistrata.study.schema import Study


def demo_study(out: str) -> dict[str, Any]:
    """Write a small cohort under `out`, and return a study that runs every method on it."""
    study = Study.read(simulate(f"{out}/cohort", 240)).model_dump(exclude_defaults=True)
    study["tasks"]["subtype"]["methods"] = ["auto", "caem-gbdt", "stacking"]
    study["tasks"]["risk"] |= {"methods": ["auto", "ae-tensor"], "times": [1095]}
    study["tasks"]["clusters"] = {"type": "clustering"}
    return study | {"gene_sets": [f"{out}/cohort/pathways.gmt"], "validation": {"folds": 3}}
