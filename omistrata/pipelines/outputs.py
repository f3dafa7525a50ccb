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
from omistrata.actors.graph import Call, Deferred, Job
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.gene_ids import Aliases
from omistrata.evaluation.task_results import TaskResults, evaluate_task
from omistrata.explain.biomarkers import GeneSets, biomarker_tables
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.pipelines.cohorts.study_data import StudyData
from omistrata.pipelines.describing.panel_tables import panel_tables
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.run_identity import RunIdentity
from omistrata.pipelines.training.export import ExportedModels
from omistrata.pipelines.training.fit import TableRows
from omistrata.pipelines.training.rounds import TrainingResults
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.new_samples.signatures import public_signatures
from omistrata.report.page import draw
from omistrata.report.saved_run import SavedRun
from omistrata.storage import files
from omistrata.storage.result_tables import table_bytes
from omistrata.storage.saved_model import saved_model_files
from omistrata.storage.shards import Shards
from omistrata.study.cohorts import COHORT_COLUMN
from omistrata.study.inputs import PREPARING_KEYS
from omistrata.study.schema import Study
from omistrata.tasks.task_type import TaskType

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

NamedTables = list[tuple[str, pl.DataFrame]]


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
        "shards": {
            name: {"folder": modality.omics.folder, "key": modality.omics.key}
            for name, modality in experiment.cohort.modalities.items()
            if isinstance(modality.omics, Shards)
        },
    }


def describe_cohort(cohort: Cohort, omics_references: dict[str, OmicsReference]) -> dict[str, Any]:
    """The cohort's part of metrics.json. An omics that has a reference is listed with its normalisation."""
    omics = {}
    for name, modality in cohort.modalities.items():
        omics[name] = {
            "samples": len(modality.omics.samples),
            "patients": int(modality.present.sum()),
            "features": modality.omics.n_features,
            **(vars(omics_references[name].normalisation) if name in omics_references else {}),
            **({"batches_corrected": True} if name in omics_references and omics_references[name].batches else {}),
            "notes": [*modality.omics.notes, *modality.notes],
        }
    patterns = Counter(zip(*(modality.present.tolist() for modality in cohort.modalities.values())))
    overlap = [
        {"omics": list(compress(omics, pattern)), "patients": count} for pattern, count in patterns.most_common()
    ]
    return {"patients": len(cohort.samples), "omics": omics, "overlap": overlap, "notes": cohort.notes}


def task_results(
    task: str, experiment: Experiment, trained: TrainingResults, gene_sets: Deferred[GeneSets]
) -> Job[TaskResults]:
    """Score a task's models, and gather the tables of their fits, embeddings and biomarkers."""
    specs = experiment.of_task(task)
    requested = [spec for spec in specs if spec.requested]
    methods = {spec.label: trained.held_out[spec] for spec in requested}
    references = {spec.label: trained.held_out[spec] for spec in specs if not spec.requested}
    scores = Call(evaluate_task, experiment.scored_cohort(specs[0]), methods, references)
    scored = Job("evaluate", f"the scores of task {task}", scores)
    tables = [Job("evaluate", "the samples", Call(_sample_table, experiment.cohort))]
    for spec in requested:
        fits = (trained.tables[spec], trained.embeddings[spec], trained.importances.get(spec, []))
        call = Call(_method_tables, spec, experiment.cohort, scored, *fits, gene_sets)
        tables.append(Job("evaluate", f"the tables of {spec.label}", call))
        if references_of_panel := trained.exported.assay_references.get(spec):
            saved = (spec.label, trained.exported.models[spec], references_of_panel)
            call = Call(panel_tables, *saved, trained.tables[spec], Call(getattr, scored, "metrics"))
            tables.append(Job("evaluate", f"the formula of {spec.label}", call))
    return Job("evaluate", f"the results of task {task}", Call(_with_tables, specs[0].params.type, scored, tables))


def _sample_table(cohort: Cohort) -> NamedTables:
    """Which of each omics' samples stands for each patient."""
    parts = []
    for name, modality in cohort.modalities.items():
        used = pl.Series(modality.omics.samples)[modality.columns[modality.present]]
        patients = pl.Series(cohort.samples).filter(modality.present)
        parts.append(pl.DataFrame({"sample": patients, "omics": name, "id_in_omics": used}))
    return [("samples", pl.concat(parts))]


def _method_tables(
    spec: ModelSpec,
    cohort: Cohort,
    scored: TaskResults,
    rows_by_split: list[TableRows],
    embedding: dict[str, np.ndarray],
    importances: list[ImportanceAccumulator],
    gene_sets: GeneSets,
) -> NamedTables:
    tables = []
    for name in dict.fromkeys(name for by_name in rows_by_split for name in by_name):
        rows = [row for by_name in rows_by_split for row in by_name.get(name, ())]
        tables.append((name, _with_sample_ids(pl.DataFrame(rows, infer_schema_length=None), cohort)))
    tables.append(
        ("embeddings", _embedding_table(spec.label, [cohort.samples[row] for row in spec.embedded], embedding))
    )
    if importances and (spec.params.type.supervised or len(importances[0].outputs) > 1):  # one cluster has no markers
        tables += biomarker_tables(
            spec.label,
            supervised=spec.params.type.supervised,
            importances=sum(importances[1:], importances[0]),
            omics_add=scored.metrics["methods"][spec.label].get("omics_add", False),
            cohort=cohort,
            gene_sets=gene_sets,
        ).items()
    if reasons := [table for one in importances for table in one.reasons]:
        by_patient = pl.concat(reasons).select("patient", pl.lit(spec.label).alias("method"), pl.exclude("patient"))
        tables.append(("reasons", _with_sample_ids(by_patient, cohort)))
    return tables


def _with_sample_ids(table: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """A fit knows a `patient` only by their position in the cohort."""
    if "patient" not in table.columns:
        return table
    return table.with_columns(patient=pl.Series(cohort.samples)[table["patient"]]).rename({"patient": "sample"})


def _with_tables(task_type: TaskType, scored: TaskResults, by_method: list[NamedTables]) -> TaskResults:
    return task_type.conclude(scored.with_tables([table for tables in by_method for table in tables]))


def with_permutations(results: TaskResults, by_method: dict[str, dict[str, float]]) -> TaskResults:
    """A task's results, with what `permutation_test` found for some of its methods."""
    methods = dict(results.metrics["methods"])
    for label, found in by_method.items():
        methods[label] = methods[label] | {"permutation": found}
    return replace(results, metrics=results.metrics | {"methods": methods})


def model_files(
    task: str, study: Study, experiment: Experiment, data: Deferred[StudyData], exported: ExportedModels
) -> Job[dict[str, bytes]]:
    """The files of a task's saved models, by name."""
    specs = [spec for spec in experiment.of_task(task) if spec in exported.models]
    models = {spec.label: exported.models[spec] for spec in specs}
    header = model_header(task, study, experiment.cohort, specs, exported)
    contents = Call(saved_model_files, header, exported.references_for(specs), models, Call(_aliases, data))
    return Job("export", f"the models of task {task}", contents)


def _aliases(data: StudyData) -> dict[str, Aliases]:
    return {name: omics.aliases for name, omics in data.omics.items() if omics.aliases}


def within(folder: str, contents: dict[str, bytes]) -> dict[str, bytes]:
    """Files by their paths, from files by their names in `folder`."""
    return {f"{folder}/{name}": data for name, data in contents.items()}


def result_files(manifest: dict[str, Any], cohort: dict[str, Any], tasks: dict[str, TaskResults]) -> dict[str, bytes]:
    """The metrics, the tables and the report, by their paths in the run's folder."""
    metrics = {"cohort": cohort, "tasks": {name: results.metrics for name, results in tasks.items()}}
    tables = {
        task: {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in results.tables.items()}
        for task, results in tasks.items()
    }
    if manifest["study"].get("cohorts"):
        tables = {task: {name: _by_cohort(one) for name, one in by_name.items()} for task, by_name in tables.items()}
    table_files = {
        f"tasks/{task}/{name}.parquet": table_bytes(table)
        for task, by_name in tables.items()
        for name, table in by_name.items()
    }
    return table_files | {"metrics.json": files.json_bytes(metrics)} | draw(SavedRun(manifest, metrics, tables))


def _by_cohort(table: pl.DataFrame) -> pl.DataFrame:
    """A table of patients with each id, as `sample_id` made it, split into `cohort` and `sample`."""
    if "sample" not in table.columns:
        return table
    ids = table["sample"].str.splitn("/", 2).struct.rename_fields([COHORT_COLUMN, "sample"]).struct.unnest()
    return ids.hstack(table.drop(ids.columns, strict=False))


def _embedding_table(label: str, samples: list[str], embedding: dict[str, np.ndarray]) -> pl.DataFrame:
    columns: dict[str, Any] = {"sample": samples, "method": label}
    for name, values in embedding.items():
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}_{number}": column.astype(np.float32) for number, column in enumerate(values.T, 1)}
    return pl.DataFrame(columns, nan_to_null=True)


def model_header(
    task: str, study: Study, cohort: Cohort, specs: list[ModelSpec], exported: ExportedModels
) -> dict[str, Any]:
    """What `model.json` says of a task's saved models. Its "options" are those with which they would be refitted."""
    covariates = specs[0].covariates
    has_batches = study.cohorts or study.validation.batch_column
    return {
        "task": task,
        "settings": study.tasks[task].model_dump(mode="json", exclude={"methods"}, exclude_defaults=True),
        "samples": study.samples,
        "align": study.align if study.align == "sample" or not has_batches else None,
        "all_within_where": all(other.where == study.tasks[task].where for other in study.tasks.values()),
        "patients": sorted(set(public_signatures(cohort)) - {""}),
        "covariates": {
            name: "number" if values.dtype.kind == "f" else "category" for name, values in covariates.items()
        },
        "methods": {spec.label: exported.omics_of(spec) for spec in specs if spec.requested},
        "omics": {
            name: entry.model_dump(include={"value", "modality"}, exclude_none=True)
            for name, entry in study.omics_entries.items()
        },
        "options": {
            "methods": {
                one.label: {"method": one.method} | one.model_dump(mode="json", exclude_defaults=True)
                for one in study.tasks[task].methods
            },
            "omics": {
                name: entry.model_dump(include=set(PREPARING_KEYS) - {"genes"}, exclude_defaults=True)
                for name, entry in study.omics_entries.items()
            },
            "gene_ids": study.gene_ids,
            "seed": study.seed,
        },
    }
