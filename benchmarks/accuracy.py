"""The default method beside plain baselines, on the same folds, with one set of settings for every cohort.

Each cohort is scored on its `fold` column, and on fresh splits: five for the small cohorts' classes and
for survival, and one for the others.
"""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from lightgbm import LGBMClassifier
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.svm import SVC

import omistrata
from benchmarks.measure import cohort, fresh, main
from benchmarks.peers import load_cohort, standardised

CLASSES = [  # cohort, target, fresh splits
    ("gbm_213", "subtype", 5),
    ("brca_104", "subtype", 5),
    ("brca_348", "pam50", 5),
    ("brca_616", "pam50", 1),
    ("glioma_508", "grade", 5),
    ("pancan_857", "cancer_type", 1),
    ("pancan_3089", "cancer_type", 0),
]
SURVIVAL = ["glioma_508", "brca_616", "gbm_213", "pancan_857"]


def boosted():
    return LGBMClassifier(
        n_estimators=100, num_leaves=8, colsample_bytree=0.15, min_child_samples=5, max_bin=31, n_jobs=1, verbose=-1
    )


def late_fusion_members(omics, y, train, test):
    def fitted(model, x):
        logs = np.full((len(test), y.max() + 1), -12.0)
        logs[:, np.unique(y[train])] = np.log(model.fit(x[train], y[train]).predict_proba(x[test]) + 1e-5)
        return logs

    def best(x, count):
        return x[:, np.argsort(-np.nan_to_num(f_classif(x[train], y[train])[0]))[:count]]

    linear = [fitted(LogisticRegression(C=0.05, tol=1e-3), part) for x in omics for part in (x, best(x, 200))]
    return np.array([*linear, fitted(boosted(), best(np.hstack(omics), 1000))])


def late_fusion(omics, y, train, test):
    """For each omics, logistic models on all features and on the best 200; trees on the best 1,000; pooled."""
    inner = [(train[a], train[b]) for a, b in KFold(4, shuffle=True, random_state=0).split(train)]
    held = np.concatenate([late_fusion_members(omics, y, *pair) for pair in inner], axis=1)
    truth = y[np.concatenate([unseen for _, unseen in inner])]

    def loss(weights):
        return -log_softmax(np.tensordot(weights, held, 1), axis=1)[np.arange(len(truth)), truth].mean()

    weights = minimize(loss, np.full(len(held), 1 / len(held)), bounds=[(0, None)] * len(held)).x
    return np.tensordot(weights, late_fusion_members(omics, y, train, test), 1).argmax(axis=1)


def plain_classes(omics, y, held):
    warnings.simplefilter("ignore")
    train, test = np.flatnonzero(~held), np.flatnonzero(held)
    omics = [np.nan_to_num(standardised(x, train)) for x in omics]
    x, found = np.hstack(omics), {"late fusion": late_fusion(omics, y, train, test)}
    models = {
        "logistic": LogisticRegression(),
        "forest": RandomForestClassifier(200, random_state=0),
        "LightGBM": boosted(),
    }
    found |= {name: model.fit(x[train], y[train]).predict(x[test]) for name, model in models.items()}
    squares = (x * x).sum(axis=1)
    kernel = np.exp((2 * x @ x[train].T - squares[:, None] - squares[train]) / squares[train].mean())
    found["SVM"] = SVC(C=10, kernel="precomputed").fit(kernel[train], y[train]).predict(kernel[test])
    return {name: (called == y[test]).sum() / len(y) for name, called in found.items()}


def plain_survival(omics, table, held):
    omics = [np.nan_to_num(standardised(x, ~held)) / np.sqrt(x.shape[1]) for x in omics]
    scores = PCA(15, random_state=0).fit(np.hstack(omics)[~held]).transform(np.hstack(omics))
    age, found = table[["os_days", "os_event"]].assign(age=table["age"].fillna(table["age"][~held].mean())), {}
    for name, data in {
        "age": age,
        "PCA and age": age.assign(**{f"pc{at}": x for at, x in enumerate(scores.T)}),
    }.items():
        risk = CoxPHFitter(penalizer=0.1).fit(data[~held], "os_days", "os_event").predict_partial_hazard(data[held])
        found[name] = concordance_index(data["os_days"][held], -risk, data["os_event"][held]) / 5
    return found


def compare(options, name, task, repeats, plain):
    """Rows of scores: the fold column, then the mean of the fresh splits."""
    study, rows, scores = cohort(options, name, tasks={"task": task}, explain=False), [], []
    table, omics = load_cohort(study["clinical"], study["omics"].values())
    for scheme in [study["validation"], {"repeats": repeats}][: 1 + (repeats > 0)]:
        results = omistrata.run(study | {"validation": scheme}, fresh(options, "run"), engine="local")
        found = results.metrics["tasks"]["task"]
        scores.append(found["methods"]["auto"] | {"patients": found["patients"]})
        rows_of = results.predictions("task")
        folds = rows_of.assign(repeat=rows_of.get("repeat", 1)).pivot(index="sample", columns="repeat", values="fold")
        at = table.index.get_indexer(folds.index)
        truth = pd.factorize(table[task["target"]].iloc[at])[0] if "target" in task else table.iloc[at]
        held = [(folds[repeat] == fold).to_numpy() for repeat in folds for fold in range(1, 6)]
        theirs = Parallel(options.workers)(delayed(plain)([x[at] for x in omics], truth, one) for one in held)
        rows.append(
            {"auto": scores[-1]["accuracy" if "target" in task else "c_index"]["value"]}
            | dict(pd.DataFrame(theirs).sum() / folds.shape[1])
        )
        print(name, scheme, {key: round(float(value), 3) for key, value in rows[-1].items()}, flush=True)
    return rows, scores[0]


def summarise(found):
    for at, label in enumerate(("fold column", "fresh splits")):
        print(
            f"mean, {label}:", pd.DataFrame([rows[at] for rows, _ in found if len(rows) > at]).mean().round(4).to_dict()
        )


def classes(options):
    found = [
        compare(options, name, {"type": "classification", "target": target}, repeats, plain_classes)
        for name, target, repeats in CLASSES
    ]
    summarise(found)
    for (name, *_), (_, scores) in zip(CLASSES, found):
        least = min((one["coverage"]["value"], label) for label, one in scores["per_class"].items())
        print(
            f"{name}: sets cover {scores['coverage']['value']:.3f}, size {scores['set_size']['value']:.2f}; "
            f"least covered {least[1]} {least[0]:.2f}"
        )
    sizes = [scores["patients"] for _, scores in found]
    print(
        "pooled:",
        {
            key: np.average([scores[key]["value"] for _, scores in found], weights=sizes).round(3)
            for key in ("coverage", "set_size")
        },
    )


def survival(options):
    task = {"type": "survival", "time": "os_days", "event": "os_event", "covariates": ["age"]}
    summarise([compare(options, name, task, 5, plain_survival) for name in SURVIVAL])


if __name__ == "__main__":
    main(__doc__, survival, classes)
