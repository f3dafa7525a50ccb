"""Speed, as ratios to a peer that runs in the same call."""

import sys
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl

import omistrata
from benchmarks.measure import OMISTRATA, PAPER, cohort, fresh, main, measure, peer, run, saved, simulated, stages
from omistrata.actors.local import LocalEngine
from omistrata.models.encoders import EncoderConfig, train_autoencoder
from omistrata.models.training_set import ModalityData
from omistrata.pipelines.execution.runner import Runner
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.sample_space import GramMatrix
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.threads import one_core_each
from omistrata.tune_spaces.networks import AUTOENCODER_SCHEDULES

SURVIVAL = {"risk": {"type": "survival", "time": "os_days", "event": "os_event", "covariates": ["age"]}}


def sample_space_fit(values, all_axes):
    """Scaling, the Gram matrix, its eigenvectors and ten epochs."""
    count, start = values.shape[1], time.perf_counter()
    view = SplitView(
        InMemoryMatrix([""] * count, [""] * len(values), values),
        np.arange(count),
        count,
        Normalisation("beta", "none", "feature"),
    )
    vars(view.omics)["key"] = ""  # shards come with their hash
    with one_core_each():
        frame = Runner(LocalEngine()).scan("project", {0: (view, GramMatrix())})[0]
        axes = len(frame.variance) if all_axes else frame.n_components(len(values))
        held = ModalityData(
            len(values),
            "beta",
            np.ones(count, bool),
            frame.coordinates,
            frame.squares,
            axes,
            np.empty(0, int),
            np.empty((count, 0)),
        )
        with patch.dict(AUTOENCODER_SCHEDULES, sae=replace(AUTOENCODER_SCHEDULES["sae"], patience=10)):
            trained = train_autoencoder(EncoderConfig(("methylation",), "sae", ((1024, 512, 256),), epochs=10), held, 0)
    assert len(trained.curves) == 10, "it stopped early"
    return time.perf_counter() - start, axes


def paper_size(options):
    study = simulated(options, 616, PAPER)
    values = np.ascontiguousarray(omistrata.read_omics(study["omics"]["methylation"]["path"]).values[:, :431])
    np.save(options.work / "x.npy", values.T)
    sample_space_fit(values[:1000], False)  # imports
    fits = [sorted(sample_space_fit(values, all_axes) for _ in range(3))[1] for all_axes in (False, True)]
    del values
    plain = peer("plain_fit", options.work / "x.npy")
    unit = float(plain.output.split()[-1])
    print(f"plain PyTorch fit: {unit:.1f} s, {plain.gigabytes:.1f} GB")
    for seconds, axes in fits:
        print(f"sample-space fit on {axes} axes: {seconds:.2f} s, {unit / seconds:.0f}x")
    everything = {"subtype": ["auto", "caem-gbdt", "ae-tensor", "stacking"], "risk": ["auto", "ae-tensor"]}
    for label, methods in (("default study", {}), ("all methods", everything)):
        tasks = {name: task | {"methods": methods.get(name, ["auto"])} for name, task in study["tasks"].items()}
        measured, results = run(options, study | {"tasks": tasks}, "--engine", "local", out=label)
        spent = results.manifest["stage_seconds"]
        extra = sum(spent[stage] for stage in ("explain", "attribute", "map", "report"))
        print(f"{label}: {measured}, {measured.seconds / unit:.2f} plain fits\n  {stages(results)}")
        print(f"  explanations and report add {extra / (measured.seconds - extra):.0%}")
        planted = set(
            pl.read_csv(study["clinical"]["path"][0].replace("clinical", "markers"), separator="\t")["feature"]
        )
        for task, found in results.metrics["tasks"].items():
            for method, top in results.biomarkers(task).groupby("method", sort=False):
                score = found["methods"][method][found["primary"].removeprefix("balanced_")]["value"]
                print(
                    f"  {task}, {method}: {score:.3f}; {top['feature'][:50].isin(planted).mean():.0%} of the "
                    "top 50 are planted"
                )


def ingest(options):
    path = simulated(options, 616, PAPER)["omics"]["methylation"]["path"]
    study = saved(options, {"omics": {"methylation": path}, "tasks": {"clusters": {"type": "clustering"}}})
    timed = (
        "import sys, time; from omistrata import ingest; t = time.time(); ingest(*sys.argv[1:]); print(time.time() - t)"
    )
    theirs, ours = peer("read_csv", path), measure(sys.executable, "-c", timed, study, fresh(options, "run"))
    command = measure(*OMISTRATA, "ingest", study, "--out", fresh(options, "run"))
    print(f"pandas.read_csv: {float(theirs.output):.1f} s; as a process {theirs}")
    print(f"omistrata.ingest: {float(ours.output):.1f} s, {float(theirs.output) / float(ours.output):.1f}x")
    print(f"omistrata ingest: {command}, {theirs.seconds / command.seconds:.1f}x")


def predict(options):
    if not (options.work / "default study" / "metrics.json").exists():
        run(options, simulated(options, 616, PAPER), out="default study")
    paths = {name: entry["path"] for name, entry in simulated(options, 100, PAPER, seed=1)["omics"].items()}
    given = [part for name, path in paths.items() for part in ("--omics", f"{name}={path}")]
    ours = measure(
        *OMISTRATA,
        "predict",
        options.work / "default study",
        "--task",
        "subtype",
        *given,
        "--out",
        options.work / "new.csv",
    )
    imports = measure(sys.executable, "-c", "import omistrata.cli.commands, omistrata.pipelines.predict, lightgbm")
    timed = (
        "import sys, time; from omistrata import read_omics; t = time.time(); [*map(read_omics, sys.argv[1:])]; "
        "print(time.time() - t)"
    )
    print(f"predict: {ours}, of which imports {imports.seconds:.1f} s")
    for reader, seconds in (
        ("pandas", peer("read_csv", *paths.values())),
        ("read_omics", measure(sys.executable, "-c", timed, *paths.values())),
    ):
        print(
            f"reading with {reader}: {float(seconds.output):.2f} s; predict takes "
            f"{(ours.seconds - imports.seconds) / float(seconds.output):.2f}x"
        )


def survival(options):
    wide = simulated(options, 508, {"methylation": 30_000, "rna": 20_000}, seed=3)
    wide |= {
        "omics": {name: entry["path"] for name, entry in wide["omics"].items()},
        "clinical": wide["clinical"]["path"][0],
    }
    for name, study in (("glioma_508", cohort(options, "glioma_508")), ("50,000 features", wide)):
        ours, results = run(options, study | {"tasks": SURVIVAL})
        theirs = peer("mofa", study["clinical"], *study["omics"].values(), limit=24 * ours.seconds)
        done = [float(line) for line in theirs.output.split()]
        seconds = theirs.seconds - 5 if theirs.stopped else done[-1]  # less its reading
        print(
            f"{name}: omistrata {ours}; mofapy2 {seconds:.0f} s for {len(done)} finished fits of 5; "
            f"{'over ' * theirs.stopped}{seconds / ours.seconds:.1f}x\n  {stages(results)}"
        )


def ray(options):
    study = simulated(options, 100, {"rna": 300})
    study["tasks"] = {
        "subtype": study["tasks"]["subtype"] | {"methods": [{"method": "caem-gbdt", "epochs": 2, "trials": 1}]}
    }
    local, on_ray, empty = (
        run(options, study, "--engine", "local")[0],
        run(options, study, "--engine", "ray"),
        peer("empty_ray_job"),
    )
    print(f"local {local.seconds:.1f} s, Ray {on_ray[0].seconds:.1f} s, an empty Ray job {empty.seconds:.1f} s")
    print(
        f"Ray's fixed cost is {(on_ray[0].seconds - local.seconds) / empty.seconds:.2f}x the empty job\n  "
        f"{stages(on_ray[1])}"
    )
    print(f"--help: {measure(*OMISTRATA, '--help').seconds:.2f} s")


if __name__ == "__main__":
    main(__doc__, paper_size, ingest, predict, survival, ray)
