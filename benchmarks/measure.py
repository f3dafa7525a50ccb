"""Time a command and the memory of all its processes; make simulated cohorts once."""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

import omistrata

PAPER = {"methylation": 335_854, "rna": 20_155, "mirna": 823, "cnv": 69}
OMISTRATA = [sys.executable, "-m", "omistrata"]


def arguments(description, parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "omistrata-benchmarks")
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="holds cohorts/ and genesets/")
    parser.add_argument("--workers", type=int, default=2)
    return parser.parse_args()


def main(description, *parts):
    options = arguments(description, named := {part.__name__: part for part in parts})
    options.work.mkdir(parents=True, exist_ok=True)
    options.data = options.data.resolve()
    for name in options.parts:
        print(f"\n# {name}", flush=True)
        named[name](options)
        sys.stdout.flush()


@dataclass
class Measured:
    seconds: float
    gigabytes: float
    output: str
    stopped: bool

    def __str__(self):
        return f"{'over ' * self.stopped}{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def measure(*command, limit=None):
    """With `limit`, the command is stopped after that many seconds."""
    with tempfile.TemporaryFile("w+") as log:
        start, peak, stopped = time.perf_counter(), 0, False
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(True)]))
            if stopped := limit is not None and time.perf_counter() - start > limit:
                process.kill()
                break
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        log.seek(0)
        if process.wait() and not stopped:
            sys.exit(log.read())
        return Measured(seconds, peak / 1e9, log.read(), stopped)


def peer(function, *values, limit=None):
    """A function of benchmarks/peers.py, in a process of its own."""
    return measure(sys.executable, "-m", "benchmarks.peers", function, *values, limit=limit)


def simulated(options, patients, omics, seed=0):
    folder = options.work / "-".join(map(str, [patients, *omics.values(), seed]))
    if not (folder / "pathways.gmt").exists():
        omistrata.simulate(folder, patients, omics, seed)
    return omistrata.Study.read(folder / "study.yaml").model_dump(exclude_defaults=True)


def cohort(options, name, **keys):
    folder = options.data / "cohorts" / name
    omics = {path.name.split(".")[0]: str(path) for path in sorted(folder.glob("*.tsv.gz"))}
    return {"omics": omics, "clinical": str(folder / "clinical.tsv"), "validation": {"fold_column": "fold"}} | keys


def fresh(options, name):
    shutil.rmtree(options.work / name, ignore_errors=True)
    return options.work / name


def saved(options, study):
    (path := options.work / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return path


def run(options, study, *flags, out="run"):
    """A whole run through the command line, from nothing."""
    measured = measure(*OMISTRATA, "run", saved(options, study), "--out", fresh(options, out), *flags)
    return measured, omistrata.load(options.work / out)


def stages(results):
    return ", ".join(f"{name} {seconds:.1f}" for name, seconds in results.manifest["stage_seconds"].items())
