"""The study that `omistrata demo` runs."""

from typing import Any

from omistrata.datasets.simulate import simulate
from omistrata.study.schema import Study

OMICS = {"rna": 400, "methylation": 300, "mirna": 100}


def demo_study(out: str) -> dict[str, Any]:
    """Write two small cohorts under `out`, and return a study that runs every method on them.

    The external cohort has only RNA, from another platform.
    """
    discovery = Study.read(simulate(f"{out}/cohort", 240, OMICS)).model_dump(exclude_defaults=True)
    other = Study.read(simulate(f"{out}/external", 120, {"rna": OMICS["rna"]}, seed=1, platform=1))
    cohorts = {
        "discovery": {"omics": discovery["omics"], "clinical": discovery["clinical"]},
        "validation": {"role": "external", "omics": other.omics, "clinical": other.clinical},
    }
    panel = {"method": "panel", "size": 12, "omics": ["rna"]}
    published = [
        {"method": name, "trials": 1, "inner_folds": 2} for name in ("caem-gbdt", "stacking")
    ]  # short searches
    tasks = {
        "subtype": discovery["tasks"]["subtype"] | {"methods": ["auto", panel, *published]},
        "risk": discovery["tasks"]["risk"] | {"methods": ["auto", "ae-tensor"], "times": [1095]},
        "clusters": {"type": "clustering"},
    }
    return {"cohorts": cohorts, "tasks": tasks, "gene_sets": [f"{out}/cohort/pathways.gmt"], "validation": {"folds": 3}}
