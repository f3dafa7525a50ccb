"""Models applied to another cohort on another platform, beside the usual recipes; and pooled cohorts."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from lifelines.utils import concordance_index
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score
from sklearn.svm import SVC

import omistrata
from benchmarks.measure import fresh, main
from omistrata.readers.gene_ids import read_gene_ids

NO_SUBTYPES = {"Normal", "Normal-like", "claudin-low"}
COLUMNS = {"brca_616": {"subtype": "pam50"}}
DUKE, UNC, STANFORD = BREAST = "brca_duke_158", "brca_unc_124", "brca_stanford_115"
FREIJE, PHILLIPS, WIDE = "glioma_freije_85", "glioma_phillips_77", "gbm_tcga_wide_160"
FURTHER_PAIRS = [
    (UNC, STANFORD, "er"),
    (STANFORD, DUKE, "er"),
    (STANFORD, UNC, "er"),
    (UNC, "brca_616", "subtype"),
    ("brca_104", UNC, "subtype"),
    (WIDE, PHILLIPS, "subtype"),
    ("gbm_213", FREIJE, "subtype"),
    (FREIJE, PHILLIPS, "subtype"),
    (FREIJE, WIDE, "subtype"),
    (PHILLIPS, "gbm_213", "subtype"),
]
SURVIVAL = {"type": "survival", "time": "os_days", "event": "os_event"}


def entry(options, name, target=None, **keys):
    folder = options.data / "cohorts" / name
    columns = {column: own for column, own in COLUMNS.get(name, {}).items() if column == target}
    return {"omics": {"rna": folder / "rna.tsv.gz"}, "clinical": folder / "clinical.tsv", "columns": columns} | keys


def run(options, cohorts, tasks, **keys):
    study = {"cohorts": cohorts, "tasks": tasks, "gene_ids": options.data / "annotation/hgnc.tsv.gz", "explain": False}
    return omistrata.run(study | {"validation": {"folds": 2}} | keys, fresh(options, "transfer"), engine="local")


@cache
def load(data, name):
    """Patients × genes, with counts as log CPM, and the clinical table."""
    rna = pd.read_csv(data / "cohorts" / name / "rna.tsv.gz", sep="\t", index_col=0)
    rna = rna.groupby(read_gene_ids(str(data / "annotation/hgnc.tsv.gz")).rename(list(rna.index.astype(str)))).mean()
    if rna.min().min() >= 0 and rna.max().max() > 100:
        rna = np.log2(1 + 1e6 * rna / rna.sum())
    clinical = pd.read_csv(data / "cohorts" / name / "clinical.tsv", sep="\t", index_col=0)
    clinical = clinical.rename(columns={own: column for column, own in COLUMNS.get(name, {}).items()})
    patients = clinical.index.intersection(rna.columns)
    return rna[patients].T.fillna(rna.mean(axis=1)), clinical.loc[patients]


def recipes(train, test):
    """Each usual way of bringing two matrices to one scale."""
    positions = (test.rank(method="first").to_numpy() - 0.5) / len(test)
    quantiles = np.array([np.quantile(train[gene], positions[:, at]) for at, gene in enumerate(train)]).T
    return {
        "as is": (train, test),
        "ranks": (train.rank(axis=1), test.rank(axis=1)),
        "z-scores": tuple((one - one.mean()) / (one.std() + 1e-9) for one in (train, test)),
        "FSQN": (train, pd.DataFrame(quantiles, test.index, test.columns)),
    }


def ridge_cox(x, time, event, penalty=1.0):
    left, singular, right = np.linalg.svd(x / np.sqrt(x.shape[1]), full_matrices=False)
    scores, at_risk = left * singular, (time[None] >= time[event, None]).astype(float)

    def loss(weights):
        risk = scores @ weights
        totals = at_risk @ np.exp(risk)
        slope = np.exp(risk) * (at_risk.T @ (1 / totals)) - event
        return np.log(totals).sum() - risk[
            event
        ].sum() + penalty * weights @ weights / 2, scores.T @ slope + penalty * weights

    return right.T @ minimize(loss, np.zeros(len(singular)), jac=True, method="L-BFGS-B").x


def baselines(options, source, other, target, classes):
    (train, known), (test, truth) = load(options.data, source), load(options.data, other)
    genes = train.columns.intersection(test.columns)
    rows, scored = (
        one[target].isin(classes) if classes else one.os_days.gt(0) & one.os_event.notna() for one in (known, truth)
    )
    known, truth, found = known[rows], truth[scored], {}
    for name, (x, new) in recipes(train.loc[rows, genes], test.loc[scored, genes]).items():
        x, new = (((one - x.mean()) / (x.std() + 1e-9)).clip(-5, 5).to_numpy() for one in (x, new))
        if not classes:
            risk = new @ ridge_cox(x, known.os_days.to_numpy(), known.os_event.to_numpy(bool))
            found[name] = concordance_index(truth.os_days, -risk, truth.os_event)
            continue
        models = {name: LogisticRegression(C=0.01, class_weight="balanced", max_iter=1000)}
        models |= {"FSQN and SVM": SVC(kernel="linear", class_weight="balanced")} if name == "FSQN" else {}
        for label, model in models.items():
            found[label] = balanced_accuracy_score(truth[target], model.fit(x, known[target]).predict(new))
    return found


def compare(options, listed):
    rows = {}
    for source, other, target in listed:
        classes, task, score = None, SURVIVAL, "c_index"
        if target != "os":
            held = [set(load(options.data, name)[1][target].dropna()) for name in (source, other)]
            classes, score = sorted(held[0] & held[1] - NO_SUBTYPES), "balanced_accuracy"
            task = {"type": "classification", "target": target, "classes": classes, "calls": "balanced"}
        ways = ("cohort", "sample", "auto")
        external = {way: entry(options, other, target, role="external", align=way) for way in ways}
        results = run(options, {"train": entry(options, source, target)} | external, {"task": task})
        found = results.metrics["tasks"]["task"]["external"]
        rows[score, f"{source} > {other}, {target}"] = {
            way: found[way]["methods"]["auto"][score]["value"] for way in ways
        } | baselines(options, source, other, target, classes)
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string(), table.groupby(level=0).mean().round(3).to_string(), sep="\n")


def pairs(options):
    listed = pd.read_csv(options.data / "cohorts/baselines-transfer.tsv", sep="\t")
    compare(options, listed[["train", "test", "target"]].to_numpy())


def further_pairs(options):
    compare(options, FURTHER_PAIRS)


def pooled(options):
    cohorts = {name: entry(options, name) for name in BREAST}
    for align in ("none", "auto"):
        results = run(options, cohorts, {"groups": {"type": "clustering"}}, align=align)
        placed = results.table("groups", "embeddings")
        print(
            f"align {align}: adjusted Rand index with cohort {adjusted_rand_score(placed.cohort, placed.cluster):.3f}"
        )
    task = {"er": {"type": "classification", "target": "er", "calls": "balanced"}}
    for third in BREAST:
        others = [name for name in BREAST if name != third]
        for training in ([others[0]], [others[1]], others):
            listed = {name: cohorts[name] for name in training} | {third: cohorts[third] | {"role": "external"}}
            scores = run(options, listed, task).metrics["tasks"]["er"]["external"][third]["methods"]["auto"]
            found = ", ".join(f"{name} {scores[name]['value']:.3f}" for name in ("balanced_accuracy", "auc"))
            print(f"{' and '.join(training)} > {third}: {found}", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    main(__doc__, pairs, further_pairs, pooled)
