"""How many fits the adaptive search of GBDT needs to reach the inner loss of 40 random candidates.

A fit is one model of one inner fold. Both searches have the same space and inner folds, and start with the published
setting. Each cohort gives its first outer fold, encoded as `caem-gbdt` does by default.
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.measure import cohort, main
from benchmarks.papers import classify, designed
from omistrata.actors.local import LocalEngine
from omistrata.methods.caem_gbdt import CaemGbdt
from omistrata.models.heads.search import Candidate, try_head
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.training.encoders.search import search_candidates
from omistrata.pipelines.training.rounds import fit_round
from omistrata.threads import one_core_each

TARGETS = {
    "gbm_213": "subtype",
    "brca_104": "subtype",
    "brca_348": "pam50",
    "brca_616": "pam50",
    "glioma_508": "grade",
    "pancan_857": "cancer_type",
    "pancan_3089": "cancer_type",
}
MOST_PATIENTS = 700  # a larger training set, which only pancan_3089 has, is subsampled and encoded by PCA
METHOD = CaemGbdt(trials=40)
FITS = METHOD.trials * METHOD.inner_folds
SEEDS = 3  # of the adaptive search
POOL = 60  # random candidates that are fitted; each random search draws its own from them
RANDOM_SEARCHES = 2000


def encoded_fold(options, name):
    method = {"method": "caem-gbdt", "trials": 1} | ({"encoder": "pca"} if name == "pancan_3089" else {})
    design = designed(options, cohort(options, name, tasks={"task": classify(TARGETS[name], method)}))
    runner = Runner(LocalEngine())
    (fold_fit,) = fit_round(design, design.specs[:1], design.splits[:1], runner)
    search = runner.compute(search_candidates(fold_fit, fold_fit.encoders))
    return subsampled(search.encoded)


def subsampled(encoded):
    kept = np.sort(np.random.default_rng(0).permutation(len(encoded.x))[:MOST_PATIENTS])
    return replace(
        encoded,
        x=encoded.x[kept],
        outcome=encoded.outcome.take(kept),
        folds=[tuple(np.flatnonzero(np.isin(kept, rows)) for rows in fold) for fold in encoded.folds],
        offsets=[offset[kept] for offset in encoded.offsets],
    )


def best_so_far(trials):
    """After each fit, the least loss of the candidates that have finished. A search that ends early stays level."""
    losses = np.full(FITS, np.inf)
    for trial, fits in zip(trials, np.cumsum([len(trial.losses) for trial in trials])):
        if not trial.dropped:
            losses[fits - 1] = trial.loss
    return np.minimum.accumulate(losses)


def random_search(encoded, space):
    """The mean curve of many random searches, and the CPU seconds of one."""
    random, start = np.random.default_rng(0), time.process_time()
    pool = [try_head(encoded, Candidate("gbdt", space.sample(random))) for _ in range(POOL)]
    seconds = (time.process_time() - start) * METHOD.trials / POOL
    published = try_head(encoded, Candidate("gbdt", space.first))
    # Without replacement, so that each is distributed as a search of fresh candidates.
    draws = (random.permutation(POOL)[: METHOD.trials - 1] for _ in range(RANDOM_SEARCHES))
    return np.mean([best_so_far([published, *(pool[at] for at in draw)]) for draw in draws], axis=0), seconds


def adaptive_search(encoded, search):
    """The curve of each seed, and the mean fits and CPU seconds of one."""
    start = time.process_time()
    runs = [search.run(lambda candidate: try_head(encoded, candidate), seed) for seed in range(SEEDS)]
    fits = sum(len(trial.losses) for trials in runs for trial in trials)
    return np.array([best_so_far(trials) for trials in runs]), fits / SEEDS, (time.process_time() - start) / SEEDS


def fits_to_reach(curve, loss):
    return int(np.argmax(curve <= loss)) + 1 if curve[-1] <= loss else "never"


def gbdt(options):
    search, rows, random_curves, adaptive_curves = METHOD.part_search("gbdt"), [], [], []
    for name in TARGETS:
        with one_core_each():
            encoded = encoded_fold(options, name)
            random, random_seconds = random_search(encoded, search.space)
            by_seed, fits, seconds = adaptive_search(encoded, search)
        adaptive = by_seed.mean(axis=0)
        random_curves.append(random)
        adaptive_curves.append(by_seed)
        rows.append(
            {
                "cohort": name,
                "published": random[METHOD.inner_folds - 1],
                "random": random[-1],
                "adaptive at half": adaptive[FITS // 2 - 1],
                "adaptive": adaptive[-1],
                "fits to reach": fits_to_reach(adaptive, random[-1]),
                "fits in all": fits,
                "random s": random_seconds,
                "adaptive s": seconds,
            }
        )
        print(name, "is done", flush=True)
    print(pd.DataFrame(rows).round(4).to_string(index=False))
    random, by_seed = np.mean(random_curves, axis=0), np.mean(adaptive_curves, axis=0)
    curves = pd.DataFrame({"random": random, "adaptive": by_seed.mean(axis=0)}, pd.RangeIndex(1, FITS + 1, name="fits"))
    print("mean best loss so far", curves.loc[[3, *range(12, FITS + 1, 12)]].round(4).T.to_string(), sep="\n")
    print(
        f"random search's loss after {FITS} fits is reached after {fits_to_reach(by_seed.mean(axis=0), random[-1])};",
        f"by seed, {[fits_to_reach(curve, random[-1]) for curve in by_seed]}",
    )


if __name__ == "__main__":
    main(__doc__, gbdt)
