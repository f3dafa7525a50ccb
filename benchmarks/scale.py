"""How time and memory grow with features, with patients and with workers."""

from benchmarks.measure import cohort, main, run, simulated, stages


def growth(options, sizes):
    seconds = []
    for patients, omics in sizes:
        measured, results = run(options, simulated(options, patients, omics), "--engine", "local")
        seconds.append(measured.seconds)
        print(f"{patients:,} patients × {omics}: {measured}\n  {stages(results)}", flush=True)
    print(f"time grows {seconds[1] / seconds[0]:.1f}x")


def features(options):
    growth(options, [(616, {"methylation": width}) for width in (61_600, 616_000)])


def patients(options):
    growth(options, [(count, {"rna": 20_000}) for count in (2000, 20_000)])


def bounded(options):
    study = cohort(
        options, "pancan_3089", tasks={"type": {"type": "classification", "target": "cancer_type"}}, explain=False
    )
    for label, basis in (("exact", {}), ("rank 512", {"exact_up_to": 1})):
        measured, results = run(options, study | {"basis": basis}, "--engine", "local")
        print(
            f"{label}: accuracy "
            f"{results.metrics['tasks']['type']['methods']['auto']['accuracy']['value']:.4f}, {measured}",
            flush=True,
        )


if __name__ == "__main__":
    main(__doc__, features, patients, bounded)
