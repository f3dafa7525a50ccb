"""What a study reads and what its run would cost, without training anything."""

import tempfile
from collections.abc import Mapping
from typing import Any

from omistrata.cohort.cohort import Cohort
from omistrata.pipelines.cohorts.patients import in_both
from omistrata.pipelines.cohorts.study_data import StudyData, pooled_folders
from omistrata.pipelines.experiment import Experiment, ModelSpec, build_experiment, check_clinical
from omistrata.pipelines.gene_sets import link_gene_sets
from omistrata.pipelines.ingest import open_inputs, write_all
from omistrata.pipelines.outputs import describe_cohort
from omistrata.pipelines.training.rounds import ROUND_BYTES, split_bytes
from omistrata.preprocessing.completeness import measure_missingness
from omistrata.progress import Progress
from omistrata.storage import files
from omistrata.study.schema import Study

LIBRARIES_BYTES = 0.9e9


def check(study: files.Location | Mapping[str, Any] | Study, *, quiet: bool = True) -> dict[str, Any]:
    """Read and validate everything as `run` would. The shards go to a temporary folder.

    Parameters
    ----------
    study : str, path, mapping or Study
        A study file, or its content.
    quiet : bool
        Whether to hide the progress of reading.

    Returns
    -------
    dict
        The cohort ("patients", "omics", "overlap", "notes", "genes_matched"), its "tasks", the "external" cohorts,
        the number of "splits", and estimates of the run's "shard_bytes" and "memory_bytes".

    Raises
    ------
    InputError
        If the study or its files cannot be used.
    """
    study = Study.read(study)
    tables, sources = open_inputs(study)
    check_clinical(study, tables)
    with tempfile.TemporaryDirectory(prefix="omistrata-") as folder:
        shards = write_all(sources, folder, Progress(quiet=quiet))
        data = StudyData.of(study, shards, tables, pooled_folders(study, sources, folder))
        experiment = build_experiment(study, data)
        external = {name: _describe_external(one, experiment, study) for name, one in data.external.items()}
        gene_sets = link_gene_sets(study, experiment.cohort)
        cohort = describe_cohort(experiment.cohort, {})
        omics = {name: described | _describe_values(name, experiment) for name, described in cohort["omics"].items()}
    tasks = {name: _describe_task(experiment.of_task(name)[0]) for name in study.tasks}
    described = {"omics": omics, "genes_matched": gene_sets.matched, "tasks": tasks, "external": external}
    return cohort | described | _cost(experiment)


def _describe_external(cohort: Cohort, experiment: Experiment, study: Study) -> dict[str, Any]:
    """Each task's outcome is read, so that a fault in it shows now."""
    labelled = {}
    for name, task in study.tasks.items():
        if all(map(cohort.clinical.find, [*task.scored_columns, *task.where])):
            unstratified = task.model_copy(update={"classes": None, "strata": []})
            labelled[name] = int(unstratified.read_labels(cohort).known.sum())
    return {
        "patients": len(cohort.samples),
        "omics": list(cohort.modalities),
        "training_patients": int(in_both(cohort, experiment.cohort).sum()),
        "tasks": labelled,
    }


def _describe_values(name: str, experiment: Experiment) -> dict[str, Any]:
    view = experiment.view_factories[name].view(experiment.final)
    missingness = measure_missingness(view.omics, view.columns)
    return vars(view.normalisation) | {"samples": len(view.omics.samples)} | vars(missingness)


def _describe_task(spec: ModelSpec) -> dict[str, Any]:
    notes = [
        f"covariate {name}: {'numbers' if values.dtype.kind == 'f' else 'categories'}"
        for name, values in spec.covariates.items()
    ]
    return {
        "type": spec.params.type.name,
        "patients": int(spec.labels.known.sum()),
        "notes": spec.labels.notes + notes,
        **spec.params.type.counts(spec.labels.of_known),
    }


def _cost(experiment: Experiment) -> dict[str, Any]:
    per_split = split_bytes(experiment, experiment.specs)
    per_round = min((len(experiment.splits) + 1) * per_split, max(per_split, ROUND_BYTES))
    matrices = [modality.omics for modality in experiment.cohort.modalities.values()]
    return {
        "splits": len(experiment.splits),
        "shard_bytes": sum(4 * omics.n_features * len(omics.samples) for omics in matrices),
        "memory_bytes": LIBRARIES_BYTES + per_round,
    }
