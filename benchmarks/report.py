"""The report at 336,000 features and 20,000 patients: `python -m benchmarks.report RUN PAGE` blows a run up."""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import omistrata
from omistrata.report.page import draw
from omistrata.report.saved_run import SavedRun

FEATURES, PATIENTS = 336_000, 20_000
PER_PATIENT = ("predictions", "references", "outcomes", "embeddings", "silhouettes")
random = np.random.default_rng(0)


def blown_up(name, table, n_patients, names):
    """Copies with ids of their own and jittered numbers, which compress no better than real ones."""
    if name in PER_PATIENT:
        copies = [
            table.with_columns(pl.col("sample") + f"-{copy:02}" * bool(copy))
            for copy in range(-(-PATIENTS // n_patients))
        ]
        copies[1:] = [copy.drop("tsne_1", "tsne_2", strict=False) for copy in copies[1:]]
        table = pl.concat(copies, how="diagonal")
        return table.with_columns(pl.selectors.float() * pl.Series(random.uniform(0.9, 1, table.height)))
    if name in ("biomarkers", "markers"):
        parts = table.partition_by(pl.selectors.by_name("method", "group", require_all=False))
        rows = [np.sort(random.integers(part.height, size=FEATURES)) for part in parts]
        return pl.concat(
            part[at].with_columns(omics=pl.lit("methylation"), feature=names.shuffle()) for part, at in zip(parts, rows)
        )
    return table


if __name__ == "__main__":
    run, page = omistrata.load(sys.argv[1]), Path(sys.argv[2])
    names = pl.Series([f"cg{number:08}" for number in random.choice(27_000_000, FEATURES, replace=False)])
    tables = {}
    for task, scores in run.metrics["tasks"].items():
        files = Path(run.folder, "tasks", task).glob("*.parquet")
        tables[task] = {one.stem: blown_up(one.stem, pl.read_parquet(one), scores["patients"], names) for one in files}
        scores["patients"] = tables[task]["outcomes"].height
    started = time.process_time()
    page.write_bytes(draw(SavedRun(run.manifest, run.metrics, tables))["report.html"])
    print(f"{page.stat().st_size / 1e6:.1f} MB, drawn in {time.process_time() - started:.1f} CPU-seconds")
