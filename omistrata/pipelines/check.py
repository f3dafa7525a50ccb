"""What a study reads and what its run would cost, without training anything."""

import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from omistrata.models.matrix import Omics
from omistrata.pipelines.biomarkers import link_gene_sets
from omistrata.pipelines.design import Design, check_clinical, resolve
from omistrata.pipelines.evaluate import outcome_counts
from omistrata.pipelines.ingest import open_inputs, write_all
from omistrata.pipelines.outputs import describe_cohort
from omistrata.pipelines.training import ROUND_BYTES, split_bytes
from omistrata.progress import Progress
from omistrata.storage import files
from omistrata.study import Study
from omistrata.threads import cores, in_order

LIBRARIES_BYTES = 0.9e9


def check(study: files.Location | Mapping[str, Any] | Study, *, quiet: bool = True) -> dict[str, Any]:
    """Read and validate everything as `run` would. The shards go to a temporary folder."""
    study = Study.read(study)
    clinical, sources = open_inputs(study)
    check_clinical(study, clinical)
    with tempfile.TemporaryDirectory(prefix="omistrata-") as folder:
        design = resolve(study, write_all(sources, folder, Progress(quiet=quiet)), clinical)
        found: dict[str, Any] = describe_cohort(design.cohort, {}) | {
            "genes_matched": link_gene_sets(study, design.cohort).matched
        }
        for name, viewer in design.viewers.items():
            omics, view = viewer.layer.omics, viewer.view(design.final)
            found["omics"][name] |= (
                vars(view.preparation) | {"samples": len(omics.samples)} | _gaps(omics, view.columns)
            )
    tasks = {}
    for name, task in study.tasks.items():
        entry = design.of_task(name)[0]
        notes = [
            f"covariate {one}: {'numbers' if x.dtype.kind == 'f' else 'categories'}"
            for one, x in entry.covariates.items()
        ]
        tasks[name] = {
            "type": task.type,
            "patients": int(entry.labels.known.sum()),
            "notes": entry.labels.notes + notes,
        }
        tasks[name] |= outcome_counts(entry.labels.outcome.take(np.flatnonzero(entry.labels.known)))
    return found | {"tasks": tasks} | _cost(design)


def _gaps(omics: Omics, columns: np.ndarray) -> dict[str, Any]:
    def count(index: int) -> list[int]:
        block = omics.block(index).take(columns, axis=1)
        return [int(np.isnan(block).sum()), int((~(np.fmax.reduce(block, 1) > np.fmin.reduce(block, 1))).sum())]

    missing, constant = np.sum(list(in_order(count, omics.blocks, cores())), axis=0).tolist()
    return {"missing": missing / omics.width / len(columns), "constant": constant}


def _cost(design: Design) -> dict[str, Any]:
    fits, one = len(design.splits) + 1, split_bytes(design, design.entries)
    shards = sum(4 * layer.omics.width * len(layer.omics.samples) for layer in design.cohort.layers.values())
    return {
        "splits": len(design.splits),
        "shard_bytes": shards,
        "memory_bytes": LIBRARIES_BYTES + min(fits * one, max(one, ROUND_BYTES)),
    }
