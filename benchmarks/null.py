"""How often default studies claim something where the omics say nothing. Each rate should be 5% or less.

A study has a classification, a regression and a survival task, which share its passes over the omics. In
every other study the outcomes depend on age and stage, which the tasks name as covariates. Settings are
the defaults. Only the report's t-SNE is skipped: it would take half of the time, and no claim rests on it.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binomtest

import omistrata

PATIENTS, GENES, SET_SIZE = 100, 300, 20
CLAIMS = ["omics add", "groups differ", "a biomarker", "a pathway"]
TASKS = {
    "classification": {"type": "classification", "target": "label"},
    "regression": {"type": "regression", "target": "value"},
    "survival": {"type": "survival", "time": "os_days", "event": "os_event"},
}
# For each real cohort: its omics, its label, the number that serves as a regression's target, and its covariates.
COHORTS = {
    "brca_616": ("mutation", "pam50", "purity", ["age", "stage"]),
    "glioma_508": ("rna", "idh_codel", "os_days", ["age", "sex"]),
}


@dataclass
class NullData:
    omics: dict[str, pd.DataFrame]  # patients × features
    clinical: pd.DataFrame
    covariates: list[str]
    gene_sets: list[list[str]] | Path


def simulated_clinical(random, informative):
    """Stage IV is rare, and some ages are missing. There are two or three classes, which may be uneven."""
    age, stage = random.normal(60, 10, PATIENTS), random.choice(4, PATIENTS, p=[0.25, 0.45, 0.25, 0.05])
    effect = informative * ((age - 60) / 12 + 0.5 * (stage - 1))
    latent, shares = effect + random.logistic(size=PATIENTS), [[0.5], [0.8], [0.5, 0.8]][random.integers(3)]
    death, last_seen = random.exponential(1000 * np.exp(-effect)), random.exponential(1500, PATIENTS)
    return pd.DataFrame(
        {
            "label": np.array(list("abc"))[np.searchsorted(np.quantile(latent, shares), latent)],
            "value": effect + random.standard_t(5, PATIENTS),
            "os_days": np.ceil(np.minimum(death, last_seen)),
            "os_event": (death <= last_seen).astype(int),
            "age": np.where(random.random(PATIENTS) < 0.03, np.nan, age),
            "stage": np.array(["I", "II", "III", "IV"])[stage],
        }
    )


def named(values):
    return pd.DataFrame(values).add_prefix("G")


def neighbours(count):
    """Gene sets of adjacent genes, which share a factor or a length."""
    return [[f"G{at}" for at in range(first, first + SET_SIZE)] for first in range(0, count, SET_SIZE)]


def gaussian(random, clinical):
    return {"rna": named(random.normal(size=(PATIENTS, GENES)))}


def correlated(random, clinical):
    """Each gene set follows one factor, and the first factor is age."""
    factors = random.normal(size=(PATIENTS, GENES // SET_SIZE))
    factors[:, 0] = (clinical["age"].fillna(60) - 60) / 10
    return {"rna": named(factors.repeat(SET_SIZE, axis=1) + random.normal(size=(PATIENTS, GENES)))}


def mutations(random, clinical):
    """Genes are in order of length, from a rate of 0.3% to one of 30%, and patients differ in burden."""
    rates = np.geomspace(0.003, 0.3, 2 * GENES) * random.lognormal(-0.1, 0.5, (PATIENTS, 1))
    return {"mutation": named((random.random(rates.shape) < rates).astype(int))}


def narrow(random, clinical):
    return gaussian(random, clinical) | {"panel": named(random.normal(size=(PATIENTS, 20)))}


SIMULATED = {make.__name__: make for make in (gaussian, correlated, mutations, narrow)}


def simulated(kind, random, adjusted):
    clinical = simulated_clinical(random, adjusted)
    omics = SIMULATED[kind](random, clinical)
    return NullData(omics, clinical, ["age", "stage"], neighbours(max(x.shape[1] for x in omics.values())))


def read_cohort(folder):
    omics, label, value, _ = COHORTS[folder.name]
    clinical = pd.read_csv(folder / "clinical.tsv", sep="\t", index_col=0)
    clinical = clinical.assign(label=clinical[label], value=clinical[value])
    clinical = clinical.dropna(subset=["label", "value", "os_days", "os_event"])
    common = clinical["label"].map(clinical["label"].value_counts(normalize=True)) > 0.15
    return pd.read_csv(folder / f"{omics}.tsv.gz", sep="\t", index_col=0).T, clinical[common]


def shuffled(name, random, data):
    """Some patients' real omics, with other patients' whole clinical rows."""
    omics, _, _, covariates = COHORTS[name]
    x, clinical = read_cohort(data / "cohorts" / name)
    x = x.sample(2 * PATIENTS, random_state=random).reset_index(drop=True)
    clinical = clinical.sample(len(x), random_state=random).reset_index(drop=True)
    return NullData({omics: x}, clinical, covariates, data / "genesets" / "go_cc.gmt.gz")


def write_study(folder, null, adjusted):
    for name, x in null.omics.items():
        x.rename(index="P{}".format).T.to_csv(folder / f"{name}.tsv", sep="\t", index_label="gene", float_format="%.5g")
    null.clinical.rename(index="P{}".format).to_csv(folder / "clinical.tsv", sep="\t", index_label="sample")
    gene_sets = null.gene_sets
    if isinstance(null.gene_sets, list):
        lines = ["\t".join([f"set{at}", f"set {at}", *genes]) + "\n" for at, genes in enumerate(null.gene_sets)]
        gene_sets = folder / "sets.gmt"
        gene_sets.write_text("".join(lines))
    return {
        "omics": {name: str(folder / f"{name}.tsv") for name in null.omics},
        "clinical": str(folder / "clinical.tsv"),
        "gene_sets": [str(gene_sets)],
        "tasks": {name: task | {"covariates": null.covariates if adjusted else []} for name, task in TASKS.items()},
    }


def claims(results, task):
    """A claim that a task cannot make is NaN."""
    scores, tables = results.metrics["tasks"][task]["methods"]["auto"], results.tables(task)
    made = [
        scores["omics_add"],
        scores.get("groups_differ", np.nan),
        "biomarkers" in tables and results.biomarkers(task)["finding"].any(),
        "enrichment" in tables and (results.table(task, "enrichment")["fdr"] < 0.05).any(),
    ]
    return dict(zip(CLAIMS, map(float, made)))


def one_study(number, kinds, options):
    kind, adjusted = kinds[number % len(kinds)], number // len(kinds) % 2 == 1
    random = np.random.default_rng([options.seed, number])
    null = simulated(kind, random, adjusted) if kind in SIMULATED else shuffled(kind, random, options.data)
    no_map = patch("sklearn.manifold.TSNE.fit_transform", lambda _, x: x[:, :2])
    with tempfile.TemporaryDirectory() as scratch, no_map:
        folder = Path(scratch)
        results = omistrata.run(write_study(folder, null, adjusted), folder / "run", engine="local")
        about = {"omics": kind, "covariates": "with" if adjusted else "without"}
        return [about | {"task": task} | claims(results, task) for task in TASKS]


def share(made):
    return f"{made.sum():.0f} of {made.count()}" if made.count() else "–"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="holds cohorts/ and genesets/")
    parser.add_argument("--workers", type=int, default=2)
    options, start = parser.parse_args(), time.perf_counter()
    options.data = options.data.resolve()
    real = [name for name in COHORTS if (options.data / "cohorts" / name).exists()]
    kinds = [*SIMULATED, *real, *SIMULATED]  # the real cohorts are the slowest, so they come round half as often
    studies = Parallel(options.workers)(delayed(one_study)(number, kinds, options) for number in range(options.studies))
    table = pd.DataFrame([row for rows in studies for row in rows])
    print(f"{options.studies} studies, {len(table)} tasks, {time.perf_counter() - start:.0f} s\n")
    for claim in CLAIMS:
        test = binomtest(int(table[claim].sum()), int(table[claim].count()))
        low, high = test.proportion_ci(method="wilson")
        print(f"{claim}: {share(table[claim])} tasks, {test.statistic:.1%} ({low:.1%} to {high:.1%})")
    for key in ("task", "covariates", "omics"):
        print("", table.groupby(key)[CLAIMS].agg(share).to_string(), sep="\n")


if __name__ == "__main__":
    main()
