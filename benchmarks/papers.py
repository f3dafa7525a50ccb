"""The three published methods on the papers' patients, and the checks that their numbers are honest."""

import numpy as np
import pandas as pd
import torch

import omistrata
from benchmarks.measure import cohort, fresh, main, simulated
from benchmarks.peers import dense_autoencoder
from omistrata.actors.local import LocalEngine
from omistrata.evaluation.predictions import repeats
from omistrata.evaluation.survival import statistics
from omistrata.models.encoders import EncoderConfig, train_autoencoder
from omistrata.models.hardware import Hardware
from omistrata.pipelines.cohorts.study_data import StudyData
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import build_experiment
from omistrata.pipelines.ingest import open_inputs, write_all
from omistrata.pipelines.permutation import shuffled
from omistrata.pipelines.training.features import fit_pcas, select_features
from omistrata.pipelines.training.plan import normalise_splits, plan_fits
from omistrata.pipelines.training.rounds import cross_validate
from omistrata.progress import Progress
from omistrata.report.wording import score
from omistrata.threads import one_core_each

RISK = {"type": "survival", "time": "os_days", "event": "os_event", "methods": ["ae-tensor"]}
SPLIT = {"validation": {"split_column": "paper_split"}}


def classify(target, method, **keys):
    return {"type": "classification", "target": target, "methods": [method]} | keys


def published(options):
    groups = {f"{count} groups": RISK | {"groups": count} for count in (2, 3)}
    cases = [
        ("gbm_213", {}, {"subtype": classify("subtype", "caem-gbdt")}),
        ("brca_104", {}, {"subtype": classify("subtype", "caem-gbdt")}),
        ("glioma_508", {}, {"risk": RISK}),
        ("glioma_508", SPLIT, {"risk": RISK} | groups),
        ("brca_616", {}, {"risk": RISK, "purity": classify("purity", "ae-tensor", threshold=0.7)}),
        (
            "brca_616",
            SPLIT,
            groups | {"capped": RISK | {"follow_up": 3000}, "purity": classify("purity", "ae-tensor", threshold=0.7)},
        ),
        ("pancan_857", {}, {"group": classify("cancer_group", "stacking")}),
    ]
    for name, keys, tasks in cases:
        results = omistrata.run(
            cohort(options, name, tasks=tasks, explain=False) | keys, fresh(options, "run"), engine="local"
        )
        for task, found in results.metrics["tasks"].items():
            (label, scores), primary = next(iter(found["methods"].items())), found["primary"].removeprefix("balanced_")
            more = (
                f"log-rank p {scores['log_rank']['p']:.2g}"
                if "log_rank" in scores
                else f"weighted F1 {score(scores['weighted_f1'])}"
            )
            members = {member: round(one[primary]["value"], 3) for member, one in scores.get("members", {}).items()}
            print(
                name,
                "paper split" if keys else "folds",
                task,
                label,
                score(scores[primary]),
                more,
                "baseline",
                score(found["references"]["baseline"][primary]),
                members or "",
                flush=True,
            )


def biomarkers(options):
    study = cohort(
        options,
        "brca_616",
        tasks={"pam50": classify("pam50", "auto")},
        gene_sets=sorted(map(str, options.data.glob("genesets/*"))),
    )
    results = omistrata.run(study, fresh(options, "biomarkers"))
    ranked, by_class = results.biomarkers("pam50"), results.table("pam50", "biomarkers_by_class")
    print(f"of {len(ranked):,} features, the first:", ranked["feature"].head(12).tolist())
    print("ERBB2's ranks:", (np.flatnonzero(ranked["feature"] == "ERBB2") + 1).tolist())
    print(by_class.groupby("output")["feature"].agg(lambda names: ", ".join(names[:5])))
    print(results.table("pam50", "enrichment").head(5)[["omics", "description", "fold_enrichment", "fdr"]])


def designed(options, study):
    study = omistrata.Study.read(study)
    tables, sources = open_inputs(study)
    shards = write_all(sources, str(fresh(options, "run")), Progress())
    return build_experiment(study, StudyData.of(study, shards, tables))


def variance(options):
    """Held-out variance explained in the first fold, at widths 512-256-128: sample space against plain dense."""
    rows = []
    for name in ("glioma_508", "gbm_213", "brca_348", "brca_616"):
        method = {"method": "ae-tensor", "solver": "dense"}
        design = designed(options, cohort(options, name, tasks={"risk": RISK | {"methods": [method]}}))
        runner = Runner(LocalEngine())
        (fold,) = normalise_splits(design, design.splits[:1], runner)
        (plan,) = plan_fits(design.specs[:1], [fit_pcas(fold, design.basis, Hardware())], design.groups)
        parts = runner.compute([select_features(plan).patients(rows) for rows in (fold.split.train, fold.split.test)])
        for omics in plan.omics:
            train, test = (part.omics[omics].take(np.flatnonzero(part.present[omics])) for part in parts)
            row = {"cohort": name, "omics": omics}
            for label, hardware in (("sample space", Hardware()), ("bfloat16", Hardware(mixed_precision=True))):
                trained = train_autoencoder(EncoderConfig((omics,), "sae", ((512, 256, 128),)), train, 0, hardware)
                module, gain = trained.module, trained.gain
                x = test.coordinates[:, : trained.settings["inputs"]]
                error = x - module.decode(module.encode(torch.tensor(x * gain))).numpy() / gain
                row[label] = ((x**2).sum() - (error**2).sum()) / test.squares.sum()
            module = train_autoencoder(EncoderConfig((omics,), "sae", ((512, 256, 128),), dense=True), train, 0).module
            error = test.values - module.decode(module.encode(torch.tensor(test.values))).numpy()
            row["dense solver"] = 1 - (error**2).sum() / test.squares.sum()
            fits = [dense_autoencoder(train.values, [512, 256, 128], epochs) for epochs in (30, 60)]
            errors = [((test.values - fit(torch.tensor(test.values)).detach().numpy()) ** 2).sum() for fit in fits]
            rows.append(row | {"plain PyTorch, best of 30 and 60 epochs": 1 - min(errors) / test.squares.sum()})
    print(pd.DataFrame(rows).round(3).to_string(index=False))


def null(options, draws=300):
    """How often p < 0.05 when outcomes are shuffled."""
    study = simulated(options, 250, {"rna": 200})
    method = {
        "method": "ae-tensor",
        "encoder": "pca",
        "search": {"factors": {"rank": 3, "penalty": 0.01}, "linear": {"penalty": 0.3}},
    }
    for label, scheme in (("five folds", {}), ("one split", {"test_fraction": 0.3})):
        design = designed(options, study | {"tasks": {"risk": RISK | {"methods": [method]}}, "validation": scheme})
        specs = [shuffled(design.specs[0], design, design.splits, draw) for draw in range(draws)]
        with one_core_each():
            runner = Runner(LocalEngine())
            held_out = runner.compute(cross_validate(design, specs, design.splits, runner))
        rows = []
        for spec, folds in held_out.items():
            (one,) = repeats(folds)
            truth, groups = spec.labels.outcome.take(one.rows), one.columns["risk_group"]
            cox = statistics.cox(truth, {"risk": {"": 1.0 * (groups == "high")}}, one.folds, ("risk",), check=False)
            rows.append(
                {
                    "reported log-rank": statistics.log_rank_by_fold(truth, groups, one.folds),
                    "pooled log-rank": statistics.log_rank(truth, groups)[1],
                    "reported Cox": cox[0]["p"] if cox else 1,
                }
            )
        print(label, (pd.DataFrame(rows) < 0.05).mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main(__doc__, published, biomarkers, variance, null)
