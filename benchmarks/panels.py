"""Panels of 30 features beside three usual selectors, on the same folds, with one set of settings for every cohort.

The selectors choose inside each training fold, and a ridge logistic or Cox model is fitted on their choice. The
panel's settings were chosen on the cohorts of `classes` and `many_classes`, and on none of `other_classes`.
"""

import resource
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lifelines import CoxPHFitter, NelsonAalenFitter
from lifelines.utils import concordance_index
from sklearn.feature_selection import RFE, f_classif, f_regression
from sklearn.linear_model import LogisticRegression

import omistrata
from benchmarks.accuracy import CLASSES, SURVIVAL
from benchmarks.measure import PAPER, cohort, fresh, main, run, simulated
from benchmarks.peers import load_cohort, standardised

SIZE = 30
SCREENED = 500  # by the F-test, before elimination or forward selection
PANEL = {"method": "panel", "size": SIZE}
OTHER_CLASSES = [  # cohort, target
    ("gbm_tcga_wide_160", "subtype"),
    ("crc_nanostring_181", "cms"),
    ("crc_tcga_92", "cms"),
    ("glioma_freije_85", "subtype"),
    ("glioma_phillips_77", "subtype"),
    ("brca_duke_158", "er"),
    ("brca_unc_124", "er"),
    ("glioma_508", "idh_codel"),
    ("rosmap_351", "diagnosis"),
]


def logistic():
    return LogisticRegression(C=0.1, max_iter=300)


def forward(x, y):
    """Greedy least squares on the class indicators."""
    x, left, chosen = x - x.mean(axis=0), np.eye(y.max() + 1)[y], []
    for _ in range(SIZE):
        squares = (x * x).sum(axis=0) + 1e-3 * len(x)
        chosen.append((np.square(x.T @ left).sum(axis=1) / squares).argmax())
        column = x[:, chosen[-1]]
        x = x - np.outer(column, column @ x / (column @ column))
    return chosen


def plain_classes(x, y, held):
    warnings.simplefilter("ignore")
    x = np.nan_to_num(standardised(x, ~held))
    x = x[:, np.argsort(-np.nan_to_num(f_classif(x[~held], y[~held])[0]))[:SCREENED]]
    train = x[~held], y[~held]
    chosen = {
        "F-test": np.arange(SIZE),
        "elimination": RFE(logistic(), n_features_to_select=SIZE, step=0.05).fit(*train).get_support(),
        "forward": forward(*train),
    }
    return {
        name: (logistic().fit(train[0][:, best], train[1]).predict(x[held][:, best]) == y[held]).sum() / len(y)
        for name, best in chosen.items()
    }


def plain_survival(x, table, held):
    """The features that best follow the martingale residuals, and age."""
    warnings.simplefilter("ignore")
    x, time, event = np.nan_to_num(standardised(x, ~held)), table["os_days"], table["os_event"]
    hazard = NelsonAalenFitter().fit(time[~held], event[~held]).cumulative_hazard_at_times(time[~held]).to_numpy()
    best = np.argsort(-np.nan_to_num(f_regression(x[~held], event[~held] - hazard)[0]))[:SIZE]
    data = table[["os_days", "os_event"]].assign(age=table["age"].fillna(table["age"][~held].mean()))
    data = data.assign(**{f"x{at}": x[:, at] for at in best})
    model = CoxPHFitter(penalizer=np.r_[0.01, np.full(SIZE, 0.5)]).fit(data[~held], "os_days", "os_event")
    return {"univariate": concordance_index(time[held], -model.predict_partial_hazard(data[held]), event[held]) / 5}


def log_cpm_if_counts(x):
    if np.nanmin(x) < 0 or np.nanmax(x) < 1000:
        return x
    return np.log2(1 + x * (1e6 / np.maximum(np.nansum(x, axis=1, keepdims=True), 1)))


def compare(options, name, task, scheme, plain):
    study = cohort(options, name, tasks={"task": task | {"methods": [PANEL]}}, explain=False, validation=scheme)
    results = omistrata.run(study, fresh(options, "panels"), engine="local")
    scores = results.metrics["tasks"]["task"]["methods"]["panel"]
    table, omics = load_cohort(study["clinical"], study["omics"].values())
    rows = results.predictions("task")
    folds = rows.assign(repeat=rows.get("repeat", 1)).pivot(index="sample", columns="repeat", values="fold")
    at = table.index.get_indexer(folds.index)
    truth = pd.factorize(table[task["target"]].iloc[at])[0] if "target" in task else table.iloc[at]
    x = np.hstack(list(map(log_cpm_if_counts, omics)))[at]
    held = [(folds[repeat] == fold).to_numpy() for repeat in folds for fold in range(1, 6)]
    theirs = pd.DataFrame(Parallel(options.workers)(delayed(plain)(x, truth, one) for one in held))
    found = {"panel": scores["accuracy" if "target" in task else "c_index"]["value"]}
    found |= dict(theirs.sum() / folds.shape[1])
    found |= {key: scores[key]["value"] for key in ("coverage", "calibration_error") if key in scores}
    print(name, scheme, {key: round(float(value), 3) for key, value in found.items()}, flush=True)
    return found


def summarise(found):
    print("mean:", pd.DataFrame(found).mean().round(4).to_dict())


def classification(target):
    return {"type": "classification", "target": target}


def classes(options):
    for scheme in ({"fold_column": "fold"}, {"repeats": 2}):
        summarise([compare(options, name, classification(to), scheme, plain_classes) for name, to, _ in CLASSES[:-1]])


def many_classes(options):
    compare(options, "pancan_3089", classification("cancer_type"), {"fold_column": "fold"}, plain_classes)


def other_classes(options):
    summarise([compare(options, name, classification(to), {}, plain_classes) for name, to in OTHER_CLASSES])


def survival(options):
    task = {"type": "survival", "time": "os_days", "event": "os_event", "covariates": ["age"]}
    summarise([compare(options, name, task, {"fold_column": "fold"}, plain_survival) for name in SURVIVAL])


def shuffled(options):
    """Twelve shuffles of each outcome of gbm_213. Chance is 0.25 in balanced accuracy, and 0.5 in the C-index."""
    study = cohort(options, "gbm_213", explain=False)
    clinical, random, tasks = pd.read_csv(study["clinical"], sep="\t"), np.random.default_rng(0), {}
    for number in range(12):
        for column, values in clinical[["subtype", "os_days", "os_event"]].sample(frac=1, random_state=random).items():
            clinical[f"{column}_{number}"] = values.to_numpy()
        times = {"type": "survival", "time": f"os_days_{number}", "event": f"os_event_{number}"}
        tasks[f"balanced_accuracy {number}"] = classification(f"subtype_{number}") | {"methods": [PANEL]}
        tasks[f"c_index {number}"] = times | {"methods": [PANEL]}
    clinical.to_csv(path := options.work / "shuffled.tsv", sep="\t", index=False)
    results = omistrata.run(study | {"clinical": str(path), "tasks": tasks}, fresh(options, "panels"), engine="local")
    rows = []
    for name, task in results.metrics["tasks"].items():
        score, scores = name.split()[0], task["methods"]["panel"]
        values = {"panel": scores[score]["value"], "no omics": task["references"]["no omics"][score]["value"]}
        rows.append({"score": score, "omics add": scores["omics_add"]} | values)
    print(
        pd.DataFrame(rows)
        .groupby("score")
        .agg({"panel": ["mean", "sem"], "no omics": "mean", "omics add": "sum"})
        .round(3)
    )


def speed(options):
    """The default study at the paper's size, without and with a panel in each task."""
    study = simulated(options, 616, PAPER)
    for added in ([], [PANEL], ["panel"]):
        tasks = {name: task | {"methods": ["auto", *added]} for name, task in study["tasks"].items()}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        measured, _ = run(options, study | {"tasks": tasks}, "--engine", "local", out="panels")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(["auto", *added], measured, f"{sum(after[:2]) - sum(before[:2]):.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main(__doc__, classes, many_classes, other_classes, survival, shuffled, speed)
