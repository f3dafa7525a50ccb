"""The same studies on a machine's CPUs alone, and with its GPU."""

import numpy as np

from benchmarks.measure import main, run, simulated, stages

SETUPS = {
    "in-process, CPU": ("local", {"gpus": 0}),
    "in-process, GPU": ("local", {}),
    "Ray, CPU": ("ray", {"gpus": 0}),
    "Ray, GPU": ("ray", {}),
}


def compare(options, study, methods, setups=SETUPS):
    study |= {"tasks": {"subtype": study["tasks"]["subtype"] | {"methods": methods}}}
    first_on = {}
    for label, (engine, resources) in setups.items():
        measured, results = run(options, study | {"resources": resources}, "--engine", engine)
        proba = results.predictions("subtype").filter(regex="^p_").to_numpy()
        same = np.array_equal(proba, first_on.setdefault(results.manifest["hardware"]["device"], proba))
        scores = [round(one["accuracy"]["value"], 3) for one in results.metrics["tasks"]["subtype"]["methods"].values()]
        print(f"{label}: {measured.seconds:.1f} s, accuracy {scores}, as the first on this device: {same}")
        print(f"  {stages(results)}", flush=True)


def published(options):
    """Small networks, in sample space."""
    study = simulated(options, 616, {"methylation": 60_000, "rna": 20_155, "mirna": 823, "cnv": 69})
    compare(options, study, ["caem-gbdt", "ae-tensor"])


def dense(options):
    """Networks on all features, streamed."""
    study = simulated(options, 1000, {"rna": 60_000}) | {"validation": {"folds": 3}, "explain": False}
    method = {"method": "ae-tensor", "solver": "dense", "latent": 128, "epochs": 10, "head": "linear"}
    compare(options, study, [method], {label: setup for label, setup in SETUPS.items() if label != "Ray, CPU"})


def products(options):
    """The passes that multiply matrices."""
    compare(options, simulated(options, 6000, {"rna": 20_000}), ["auto"])


if __name__ == "__main__":
    main(__doc__, published, dense, products)
