"""Clustering by `auto`, beside k-means, SNF and NEMO; cohorts without clusters; and speed.

Needs the `benchmarks` extra. The peers start from 30 principal components of each standardised omics, and choose the k
with the largest eigengap times k. Scores are adjusted Rand indices against known groups.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import omistrata
from benchmarks import clustering_peers
from benchmarks.measure import cohort, main, measure, run, simulated, stages
from benchmarks.peers import load_cohort
from omistrata import OmicsClusterer

DEVELOPMENT = {
    "glioma_508": "idh_codel",
    "pancan_857": "cancer_group",
    "pancan_3089": "cancer_type",
    "gbm_213": "subtype",
    "brca_348": "pam50",
    "brca_616": "pam50",
    "crc_nanostring_181": "cms",
}
OTHERS = {
    "gbm_tcga_wide_160": "subtype",
    "glioma_freije_85": "subtype",
    "glioma_phillips_77": "subtype",
    "brca_unc_124": "subtype",
    "brca_104": "subtype",
    "crc_tcga_92": "cms",
    "bladderbatch_57": "cancer",
}
NULL_SIZES = (40, 60, 100, 100, 150, 200, 300, 500)  # patients


def compare(options, targets):
    rows = {}
    for name, target in targets.items():
        study = cohort(options, name, tasks={"found": {"type": "clustering"}}, explain=False, validation={"folds": 2})
        results = omistrata.run(study, options.work / f"discovery-{name}", engine="local", overwrite=True)
        labels = results.table("found", "cluster_labels").set_index("sample")
        chosen = results.table("found", "cluster_evidence").query("chosen")["k"].item()
        table, omics = load_cohort(study["clinical"], study["omics"].values())
        truth = table[target].dropna()
        k = truth.nunique()
        found = {("given", "auto"): labels[f"k_{k}"], ("chosen", "auto"): labels[f"k_{chosen}"]}
        found |= {key: pd.Series(one, table.index) for key, one in clustering_peers.all_labels(omics, k).items()}
        rows[name] = {key: adjusted_rand_score(truth, one[truth.index]) for key, one in found.items()}
        print(f"{name}: {k} groups; auto chose {chosen}", flush=True)
    scores = pd.DataFrame(rows).sort_index(ascending=[False, True])
    print(scores.assign(mean=scores.mean(axis=1)).T.round(3).to_string())


def development(options):
    compare(options, DEVELOPMENT)


def others(options):
    compare(options, OTHERS)


def null_cohorts(n_patients, random, n_features=300):
    """By kind, the omics of a cohort that has no clusters."""
    normal = random.standard_normal
    factors = normal((n_patients, 5)) * [1, 0.7, 0.5, 0.4, 0.3]
    gradient = random.uniform(-1.7, 1.7, (n_patients, 1))

    def features(latent):
        return latent @ normal((latent.shape[1], n_features)) + normal((n_patients, n_features))

    def proportions(latent):
        return 1 / (1 + np.exp(-1.5 * normal(n_features) - features(latent)))

    def calls():
        return (features(0.6 * factors) > 2 + 0.5 * normal(n_features)).astype(float)

    def counts():
        return random.poisson(
            np.exp(3 + 1.5 * normal(n_features) + features(factors) / 2 + normal((n_patients, 1)) / 2)
        )

    outlying = (np.arange(n_patients) < n_patients // 30)[:, None]
    burden = np.exp(-3.5 + normal((n_patients, 1)) + 0.7 * normal(n_features))
    return {
        "independent": [normal((n_patients, n_features))],
        "one factor": [features(factors[:, :1])],
        "three equal factors": [features(normal((n_patients, 3)))],
        "five shared factors": [features(factors), features(factors)],
        "skewed values": [np.exp(features(factors) / 2) - 1],
        "skewed factors": [features(random.exponential(size=(n_patients, 3)) * [1, 0.7, 0.5])],
        "heavy tails": [features(factors) / np.sqrt(random.chisquare(3, (n_patients, 1)) / 3)],
        "outliers": [features(factors) + 8 * outlying * normal((n_patients, n_features))],
        "counts": [counts()],
        "proportions": [proportions(factors)],
        "calls": [calls()],
        "mutation burden": [(random.random(burden.shape) < burden).astype(float)],
        "uniform gradient": [features(gradient)],
        "saturating gradient": [proportions(1.5 * gradient)],
        "counts, proportions and calls": [counts(), proportions(factors), calls()],
    }


def null(options):
    warnings.simplefilter("ignore")
    rows = []
    for seed, n_patients in enumerate(NULL_SIZES):
        cohorts = null_cohorts(n_patients, np.random.default_rng(2000 + seed))
        frames = {
            kind: {f"omics{at}": pd.DataFrame(x) for at, x in enumerate(omics)} for kind, omics in cohorts.items()
        }
        rows.append({kind: OmicsClusterer(random_state=seed).fit(X).n_clusters_ == 1 for kind, X in frames.items()})
    table = pd.DataFrame(rows)
    print(f"cohorts left in one cluster, of {len(table)}:\n{table.sum().to_string()}")
    print(f"all: {table.to_numpy().sum()} of {table.size}")


def speed(options):
    study = cohort(options, "pancan_3089", tasks={"found": {"type": "clustering"}})
    ours, results = run(options, study, "--engine", "local")
    print(f"a whole study: {ours} ({stages(results)})", flush=True)
    theirs = measure(sys.executable, "-m", "benchmarks.clustering_peers", study["clinical"], *study["omics"].values())
    seconds = float(theirs.output.split()[-1])
    print(f"snfpy's fusion alone: {seconds:.1f} s, which is {seconds / ours.seconds:.1f} times as long")


def scale(options):
    study = simulated(options, 20_000, {"rna": 1000, "methylation": 1000}) | {
        "tasks": {"found": {"type": "clustering"}}
    }
    measured, results = run(options, study, "--engine", "local")
    truth = pd.read_csv(study["clinical"]["path"][0], sep="\t", index_col=0)["subtype"]
    found = results.embeddings("found").set_index("sample")["cluster"]
    print(
        f"20,000 patients: {measured}; {found.nunique()} clusters, {adjusted_rand_score(truth[found.index], found):.3f}"
    )


if __name__ == "__main__":
    main(__doc__, development, others, null, speed, scale)
