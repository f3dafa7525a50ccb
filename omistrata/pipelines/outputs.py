"""Everything that a run found, as the files of its folder."""

from collections import Counter
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import numpy as np
import polars as pl

from omistrata import __version__
from omistrata.cohort.cohort import Cohort
from omistrata.evaluation.task_results import TaskResults, evaluate_task
from omistrata.explain.biomarkers import GeneSets, biomarker_tables
from omistrata.pipelines.experiment import Experiment
from omistrata.pipelines.training.rounds import TrainingResults
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.report.page import SavedRun, draw
from omistrata.storage import files
from omistrata.storage.result_tables import table_bytes
from omistrata.storage.saved_model import saved_model_files
from omistrata.study.schema import Study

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


def describe_cohort(cohort: Cohort, omics_references: dict[str, OmicsReference]) -> dict[str, Any]:
    omics = {
        name: {"patients": int(modality.present.sum()), "features": modality.omics.n_features}
        | (vars(omics_references[name].normalisation) if name in omics_references else {})
        | {"notes": [*modality.omics.notes, *modality.notes]}
        for name, modality in cohort.modalities.items()
    }
    patterns = Counter(zip(*(modality.present.tolist() for modality in cohort.modalities.values())))
    overlap = [
        {"omics": [name for name, has in zip(omics, row) if has], "patients": count}
        for row, count in patterns.most_common()
    ]
    return {"patients": len(cohort.samples), "omics": omics, "overlap": overlap, "notes": cohort.notes}


def task_evidence(
    task: str, experiment: Experiment, trained_results: TrainingResults, gene_sets: GeneSets
) -> TaskResults:
    specs, cohort = experiment.of_task(task), experiment.cohort
    methods, references = (
        {e.label: trained_results.held_out[e] for e in specs if e.requested == wanted} for wanted in (True, False)
    )
    evidence, tables = evaluate_task(experiment.scored_cohort(specs[0]), methods, references), []
    for spec in (spec for spec in specs if spec.requested):
        for name, rows in trained_results.tables.get(spec, {}).items():
            tables.append((name, pl.DataFrame(rows, infer_schema_length=None)))
        columns: dict[str, Any] = {"sample": cohort.samples, "method": spec.label}
        for name, part in trained_results.embeddings[spec].items():
            columns |= (
                {name: part}
                if part.ndim == 1
                else {f"{name}_{at}": x.astype(np.float32) for at, x in enumerate(part.T, 1)}
            )
        tables.append(("embeddings", pl.DataFrame(columns, nan_to_null=True)))
        if spec in trained_results.accumulators:
            omics_add = evidence.metrics["methods"][spec.label].get("omics_add", False)
            for name, table in biomarker_tables(
                spec.label,
                spec.params.type.supervised,
                trained_results.accumulators[spec],
                omics_add,
                cohort,
                gene_sets,
            ).items():
                tables.append((name, table))
    return evidence.with_tables(tables)


def model_files(task: str, study: Study, experiment: Experiment, trained_results: TrainingResults) -> dict[str, bytes]:
    specs = [spec for spec in experiment.of_task(task) if spec in trained_results.exported.models]
    about = {
        "task": task,
        "settings": study.tasks[task].model_dump(mode="json", exclude={"methods"}, exclude_defaults=True),
        "samples": study.samples,
        "covariates": {
            name: "number" if x.dtype.kind == "f" else "category" for name, x in specs[0].covariates.items()
        },
        "methods": {spec.label: spec.omics for spec in specs if spec.requested},
        "omics": {
            name: entry.model_dump(include={"value", "modality"}, exclude_none=True)
            for name, entry in study.omics.items()
        },
    }
    found = saved_model_files(
        about,
        trained_results.exported.omics_references,
        {spec.label: trained_results.exported.models[spec] for spec in specs},
    )
    return {f"tasks/{task}/model/{name}": data for name, data in found.items()}


def result_files(manifest: dict[str, Any], cohort: dict[str, Any], tasks: dict[str, TaskResults]) -> dict[str, bytes]:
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
    return outputs | {"metrics.json": files.json_bytes(metrics)} | draw(SavedRun(manifest, metrics, tables))
