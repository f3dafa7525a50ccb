"""What a study reads and what its run would cost, without training anything."""

import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from omistrata.pipelines.experiment import Experiment, check_clinical, resolve
from omistrata.pipelines.gene_sets import link_gene_sets
from omistrata.pipelines.ingest import open_inputs, write_all
from omistrata.pipelines.outputs import describe_cohort
from omistrata.pipelines.training.rounds import ROUND_BYTES, split_bytes
from omistrata.progress import Progress
from omistrata.storage import files
from omistrata.storage.matrix import OmicsMatrix
from omistrata.study.schema import Study
from omistrata.threads import cores, in_order

LIBRARIES_BYTES = 0.9e9


def check(study: files.Location | Mapping[str, Any] | Study, *, quiet: bool = True) -> dict[str, Any]:
    """Read and validate everything as `run` would. The shards go to a temporary folder."""
    study = Study.read(study)
    clinical, sources = open_inputs(study)
    check_clinical(study, clinical)
    with tempfile.TemporaryDirectory(prefix="omistrata-") as folder:
        experiment = resolve(study, write_all(sources, folder, Progress(quiet=quiet)), clinical)
        found: dict[str, Any] = describe_cohort(experiment.cohort, {}) | {
            "genes_matched": link_gene_sets(study, experiment.cohort).matched
        }
        for name, view_factory in experiment.view_factories.items():
            omics, view = view_factory.modality.omics, view_factory.view(experiment.final)
            found["omics"][name] |= (
                vars(view.normalisation) | {"samples": len(omics.samples)} | _gaps(omics, view.columns)
            )
    tasks = {}
    for name, task in study.tasks.items():
        spec = experiment.of_task(name)[0]
        notes = [
            f"covariate {one}: {'numbers' if x.dtype.kind == 'f' else 'categories'}"
            for one, x in spec.covariates.items()
        ]
        tasks[name] = {
            "type": task.type,
            "patients": int(spec.labels.known.sum()),
            "notes": spec.labels.notes + notes,
        }
        tasks[name] |= task.task_type.counts(spec.labels.of_known)
    return found | {"tasks": tasks} | _cost(experiment)


def _gaps(omics: OmicsMatrix, columns: np.ndarray) -> dict[str, Any]:
    def count(index: int) -> list[int]:
        block = omics.block(index).take(columns, axis=1)
        return [int(np.isnan(block).sum()), int((~(np.fmax.reduce(block, 1) > np.fmin.reduce(block, 1))).sum())]

    missing, constant = np.sum(list(in_order(count, omics.blocks, cores())), axis=0).tolist()
    return {"missing": missing / omics.n_features / len(columns), "constant": constant}


def _cost(experiment: Experiment) -> dict[str, Any]:
    fits, one = len(experiment.splits) + 1, split_bytes(experiment, experiment.specs)
    shards = sum(
        4 * modality.omics.n_features * len(modality.omics.samples)
        for modality in experiment.cohort.modalities.values()
    )
    return {
        "splits": len(experiment.splits),
        "shard_bytes": shards,
        "memory_bytes": LIBRARIES_BYTES + min(fits * one, max(one, ROUND_BYTES)),
    }
