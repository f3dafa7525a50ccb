"""Pan-cancer survival with and without `strata`, on real outcomes and on outcomes shuffled within cancer type.

Shuffled outcomes still differ between the cancers, which the omics can tell apart. Only a stratified model
is then at chance.
"""

import time

import numpy as np
import pandas as pd

import omistrata
from benchmarks import measure
from omistrata.report.wording import score

SHUFFLES = {"pancan_857": 5, "pancan_3089": 2}
OUTCOME = ["os_days", "os_event"]


def compare(options, cohort, clinical, suffixes):
    """One study, with a task for each pair of outcome columns, with and without strata."""
    clinical.to_csv(path := options.work / "strata-clinical.tsv", sep="\t")
    tasks = {
        f"{label} {suffix}".strip(): {"type": "survival", "time": f"os_days{suffix}", "event": f"os_event{suffix}"}
        | keys
        for label, keys in (("pooled", {}), ("stratified", {"strata": ["cancer_type"]}))
        for suffix in suffixes
    }
    study = measure.cohort(options, cohort, clinical=str(path), tasks=tasks, explain=False)
    start = time.process_time()
    results = omistrata.run(study, measure.fresh(options, "run"), engine="local")
    print(f"\n{cohort}")
    by_label = {}
    for name, task in results.metrics["tasks"].items():
        auto, baseline = task["methods"]["auto"], task["references"]["baseline"]
        by_label.setdefault(name.split()[0], []).append(auto["c_index"]["value"])
        print(
            f"{name}: auto {score(auto['c_index'])}, baseline {score(baseline['c_index'])}, "
            f"omics add: {auto['omics_add']}, groups differ: {auto['groups_differ']}"
        )
    print(*(f"mean C-index, {label}: {np.mean(values):.3f}" for label, values in by_label.items()), sep="\n")
    print(f"{time.process_time() - start:.0f} CPU seconds")


def read_clinical(options, cohort):
    return pd.read_csv(options.data / "cohorts" / cohort / "clinical.tsv", sep="\t", index_col=0).dropna(subset=OUTCOME)


def shuffled(options):
    for cohort, count in SHUFFLES.items():
        clinical, random = read_clinical(options, cohort), np.random.default_rng(0)
        for number in range(count):
            source = clinical.index.to_series().groupby(clinical["cancer_type"]).transform(random.permutation)
            clinical[[f"{name}{number}" for name in OUTCOME]] = clinical.loc[source, OUTCOME].to_numpy()
        compare(options, cohort, clinical, [str(number) for number in range(count)])


def real(options):
    for cohort in SHUFFLES:
        compare(options, cohort, read_clinical(options, cohort), [""])


if __name__ == "__main__":
    measure.main(__doc__, shuffled, real)
