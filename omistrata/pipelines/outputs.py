"""Everything that a run found, as the files of its folder."""

from collections import Counter
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import numpy as np
import polars as pl

from omistrata import __version__
from omistrata.models.export import Assay
from omistrata.pipelines.biomarkers import GeneSets, biomarker_tables
from omistrata.pipelines.cohort import Cohort
from omistrata.pipelines.design import Design
from omistrata.pipelines.evaluate import Evidence, Subjects, evaluate_task
from omistrata.pipelines.training import Findings
from omistrata.report.page import Saved, draw
from omistrata.storage import files
from omistrata.storage.bundle import bundle_files
from omistrata.storage.result_tables import table_bytes
from omistrata.study import Study

LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "torch",
    "ray",
    "polars",
    "pyarrow",
    "lifelines",
    "tensorly",
    "shap",
    "captum",
)


def provenance() -> dict[str, Any]:
    versions = {"omistrata": __version__} | {name: metadata.version(name) for name in LIBRARIES}
    return {"started": datetime.now(UTC).isoformat(timespec="seconds"), "versions": versions}


def describe_cohort(cohort: Cohort, assays: dict[str, Assay]) -> dict[str, Any]:
    omics = {
        name: {"patients": int(layer.present.sum()), "features": layer.omics.width}
        | (vars(assays[name].preparation) if name in assays else {})
        | {"notes": [*layer.omics.notes, *layer.notes]}
        for name, layer in cohort.layers.items()
    }
    patterns = Counter(zip(*(layer.present.tolist() for layer in cohort.layers.values())))
    overlap = [
        {"omics": [name for name, has in zip(omics, row) if has], "patients": count}
        for row, count in patterns.most_common()
    ]
    return {"patients": len(cohort.samples), "omics": omics, "overlap": overlap, "notes": cohort.notes}


def task_evidence(task: str, design: Design, findings: Findings, gene_sets: GeneSets) -> Evidence:
    entries, cohort = design.of_task(task), design.cohort
    subjects = Subjects(cohort.samples, entries[0].labels, entries[0].covariates, design.groups, design.seed)
    methods, references = (
        {e.label: findings.held_out[e] for e in entries if e.requested == wanted} for wanted in (True, False)
    )
    evidence = evaluate_task(subjects, methods, references)
    for entry in (entry for entry in entries if entry.requested):
        for name, rows in findings.tables.get(entry, {}).items():
            evidence.add(name, pl.DataFrame(rows, infer_schema_length=None))
        columns: dict[str, Any] = {"sample": cohort.samples, "method": entry.label}
        for name, part in findings.embeddings[entry].items():
            columns |= (
                {name: part}
                if part.ndim == 1
                else {f"{name}_{at}": x.astype(np.float32) for at, x in enumerate(part.T, 1)}
            )
        evidence.add("embeddings", pl.DataFrame(columns, nan_to_null=True))
        if entry in findings.tallies:
            omics_add = evidence.metrics["methods"][entry.label].get("omics_add", False)
            for name, table in biomarker_tables(entry, findings.tallies[entry], omics_add, cohort, gene_sets).items():
                evidence.add(name, table)
    return evidence


def model_files(task: str, study: Study, design: Design, findings: Findings) -> dict[str, bytes]:
    entries = [entry for entry in design.of_task(task) if entry in findings.exported.models]
    about = {
        "task": task,
        "settings": study.tasks[task].model_dump(mode="json", exclude={"methods"}, exclude_defaults=True),
        "samples": study.samples,
        "covariates": {
            name: "number" if x.dtype.kind == "f" else "category" for name, x in entries[0].covariates.items()
        },
        "methods": {entry.label: entry.omics for entry in entries if entry.requested},
        "omics": {
            name: entry.model_dump(include={"value", "modality"}, exclude_none=True)
            for name, entry in study.omics.items()
        },
    }
    found = bundle_files(
        about, findings.exported.assays, {entry.label: findings.exported.models[entry] for entry in entries}
    )
    return {f"tasks/{task}/model/{name}": data for name, data in found.items()}


def result_files(manifest: dict[str, Any], cohort: dict[str, Any], tasks: dict[str, Evidence]) -> dict[str, bytes]:
    """Metrics, tables and the report."""
    metrics = {"cohort": cohort, "tasks": {name: evidence.metrics for name, evidence in tasks.items()}}
    tables = {
        task: {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in evidence.tables.items()}
        for task, evidence in tasks.items()
    }
    outputs = {
        f"tasks/{task}/{name}.parquet": table_bytes(table)
        for task, some in tables.items()
        for name, table in some.items()
    }
    return outputs | {"metrics.json": files.json_bytes(metrics)} | draw(Saved(manifest, metrics, tables))
