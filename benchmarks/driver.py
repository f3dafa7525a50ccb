"""What the driver does while Ray runs a study, beside the whole of the same study in-process."""

import json
import sys

from benchmarks.measure import fresh, main, measure, saved, simulated

RUN = """
import json, resource, sys, omistrata
results = omistrata.run(*sys.argv[1:3], engine=sys.argv[3])
own = resource.getrusage(resource.RUSAGE_SELF)
print(json.dumps([own.ru_utime + own.ru_stime, own.ru_maxrss * 1024 / 1e9, results.manifest["stage_seconds"]]))
"""


def own_use(options, study, engine):
    """The CPU seconds and peak gigabytes of the process that calls `run`, without its children."""
    measured = measure(sys.executable, "-c", RUN, saved(options, study), fresh(options, "run"), engine)
    seconds, gigabytes, stages = json.loads(measured.output.splitlines()[-1])
    print(f"{engine}: {measured.seconds:.0f} s, of which {seconds:.1f} s of CPU and {gigabytes:.2f} GB in the caller")
    print("  " + ", ".join(f"{name} {spent:.1f}" for name, spent in stages.items()), flush=True)
    return seconds


def share(options):
    study = simulated(options, 10_000, {"rna": 20_000})
    on_ray, in_process = (own_use(options, study, engine) for engine in ("ray", "local"))
    print(f"the driver has {on_ray / in_process:.1%} of the in-process run's CPU time")


def features(options):
    for width in (61_600, 616_000):
        print(f"616 patients × {width:,} features")
        own_use(options, simulated(options, 616, {"methylation": width}), "ray")


if __name__ == "__main__":
    main(__doc__, share, features)
