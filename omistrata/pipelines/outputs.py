"""Everything that a run found, as the files of its folder."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from omistrata import __version__
from omistrata.actors.engine import Engine
from omistrata.cohort.cohort import Cohort
from omistrata.evaluation.task_results import TaskResults, evaluate_task
from omistrata.explain.biomarkers import GeneSets, biomarker_tables
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.run_identity import RunIdentity
from omistrata.pipelines.training.export import ExportedModels
from omistrata.pipelines.training.rounds import TrainingResults
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.report.page import draw
from omistrata.report.saved_run import SavedRun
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
    """The part of a manifest that says when the work began, and with which versions of the libraries."""
    versions = {"omistrata": __version__} | {name: metadata.version(name) for name in LIBRARIES}
    return {"started": datetime.now(UTC).isoformat(timespec="seconds"), "versions": versions}


def describe_setup(identity: RunIdentity, experiment: Experiment, engine: Engine) -> dict[str, Any]:
    """The part of a run's manifest that is known before training."""
    return {
        "study": identity.study.model_dump(mode="json"),
        "inputs": identity.fingerprints,
        "engine": engine.name,
        "hardware": vars(engine.hardware),
        "splits": len(experiment.splits),
    }


def describe_cohort(cohort: Cohort, omics_references: dict[str, OmicsReference]) -> dict[str, Any]:
    """The cohort's part of metrics.json. An omics that has a reference is listed with its normalisation."""
    omics = {}
    for name, modality in cohort.modalities.items():
        omics[name] = {
            "patients": int(modality.present.sum()),
            "features": modality.omics.n_features,
            **(vars(omics_references[name].normalisation) if name in omics_references else {}),
            "notes": [*modality.omics.notes, *modality.notes],
        }
    patterns = Counter(zip(*(modality.present.tolist() for modality in cohort.modalities.values())))
    overlap = [
        {"omics": list(compress(omics, pattern)), "patients": count} for pattern, count in patterns.most_common()
    ]
    return {"patients": len(cohort.samples), "omics": omics, "overlap": overlap, "notes": cohort.notes}


def task_results(
    task: str,
    experiment: Experiment,
    trained: TrainingResults,
    permutations: dict[ModelSpec, dict[str, float]],
    gene_sets: GeneSets,
) -> TaskResults:
    """Score a task's models, and gather the tables of their fits, embeddings and biomarkers.

    Parameters
    ----------
    task : str
    experiment : Experiment
    trained : TrainingResults
    permutations : dict
        From `permutation_test`.
    gene_sets : GeneSets

    Returns
    -------
    TaskResults
    """
    specs = experiment.of_task(task)
    requested = [spec for spec in specs if spec.requested]
    scored = evaluate_task(
        experiment.scored_cohort(specs[0]),
        {spec.label: trained.held_out[spec] for spec in requested},
        {spec.label: trained.held_out[spec] for spec in specs if not spec.requested},
    )
    methods = dict(scored.metrics["methods"])
    tables = []
    for spec in requested:
        if spec in permutations:
            methods[spec.label] = methods[spec.label] | {"permutation": permutations[spec]}
        for name, rows in trained.tables.get(spec, {}).items():
            tables.append((name, pl.DataFrame(rows, infer_schema_length=None)))
        tables.append(("embeddings", _embedding_table(spec.label, experiment.cohort.samples, trained.embeddings[spec])))
        if spec in trained.importances:
            tables += biomarker_tables(
                spec.label,
                supervised=spec.params.type.supervised,
                importances=trained.importances[spec],
                omics_add=methods[spec.label].get("omics_add", False),
                cohort=experiment.cohort,
                gene_sets=gene_sets,
            ).items()
    return replace(scored, metrics=scored.metrics | {"methods": methods}).with_tables(tables)


def model_files(study: Study, experiment: Experiment, exported: ExportedModels) -> dict[str, bytes]:
    """The saved models of every task, by their paths in the run's folder."""
    contents = {}
    for task in study.tasks:
        specs = [spec for spec in experiment.of_task(task) if spec in exported.models]
        models = {spec.label: exported.models[spec] for spec in specs}
        for name, data in saved_model_files(
            _model_header(task, study, specs), exported.omics_references, models
        ).items():
            contents[f"tasks/{task}/model/{name}"] = data
    return contents


def result_files(manifest: dict[str, Any], cohort: dict[str, Any], tasks: dict[str, TaskResults]) -> dict[str, bytes]:
    """The metrics, the tables and the report, by their paths in the run's folder."""
    metrics = {"cohort": cohort, "tasks": {name: results.metrics for name, results in tasks.items()}}
    tables = {
        task: {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in results.tables.items()}
        for task, results in tasks.items()
    }
    table_files = {
        f"tasks/{task}/{name}.parquet": table_bytes(table)
        for task, by_name in tables.items()
        for name, table in by_name.items()
    }
    return table_files | {"metrics.json": files.json_bytes(metrics)} | draw(SavedRun(manifest, metrics, tables))


def _embedding_table(label: str, samples: list[str], embedding: dict[str, np.ndarray]) -> pl.DataFrame:
    columns: dict[str, Any] = {"sample": samples, "method": label}
    for name, values in embedding.items():
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}_{number}": column.astype(np.float32) for number, column in enumerate(values.T, 1)}
    return pl.DataFrame(columns, nan_to_null=True)


def _model_header(task: str, study: Study, specs: list[ModelSpec]) -> dict[str, Any]:
    covariates = specs[0].covariates
    return {
        "task": task,
        "settings": study.tasks[task].model_dump(mode="json", exclude={"methods"}, exclude_defaults=True),
        "samples": study.samples,
        "covariates": {
            name: "number" if values.dtype.kind == "f" else "category" for name, values in covariates.items()
        },
        "methods": {spec.label: spec.omics for spec in specs if spec.requested},
        "omics": {
            name: entry.model_dump(include={"value", "modality"}, exclude_none=True)
            for name, entry in study.omics.items()
        },
    }
