"""From a study's opened files to its `Experiment`, on the workers wherever they can read those files."""

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job, Kind
from omistrata.cohort.cohort import Cohort
from omistrata.explain.biomarkers import GeneSets
from omistrata.pipelines.cohorts.patients import Tables
from omistrata.pipelines.cohorts.study_data import Folders, StudyData
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import Experiment, build_experiment, eligible_patients
from omistrata.pipelines.gene_sets import link_gene_sets
from omistrata.pipelines.ingest import OmicsSource, input_files, write_all
from omistrata.pipelines.ingest_parts import shards_on_workers
from omistrata.preprocessing.replicates import Probe, copies_among, propose_sets
from omistrata.storage.shards import Shards
from omistrata.study.schema import Study


def read_study(
    study: Study, tables: Tables, sources: dict[str, OmicsSource], folders: Folders, out: str, runner: Runner
) -> tuple[Experiment, Deferred[StudyData], Deferred[GeneSets]]:
    """Write the shards under `out`, match them with the study, and link its gene sets to their features."""
    on_workers = runner.engine.is_distributed and runner.engine.can_read(input_files(study))
    kind: Kind = "plain" if on_workers else "here"
    here = {name: source for name, source in sources.items() if source.in_memory or not on_workers}
    shards: dict[str, Shards | Job[Shards]] = dict(write_all(here, out, runner.progress)) if here else {}
    shards |= {name: shards_on_workers(source, out, runner) for name, source in sources.items() if name not in here}
    data = Job("split", "the cohorts", Call(StudyData.of, study, shards, tables, folders), kind=kind)
    eligible = Job("split", "the cohort", Call(eligible_patients, study, data))
    copies = {name: _find_copies(eligible, name, runner.engine.workers) for name in study.omics_entries}
    experiment = Job("split", "the cohort", Call(build_experiment, study, data, copies))
    gene_sets = Job("split", "the gene sets", Call(link_gene_sets, study, eligible), kind=kind)
    experiment, data, gene_sets = runner.persist((experiment, data, gene_sets))
    return runner.compute(experiment), data, gene_sets


def _find_copies(cohort: Deferred[Cohort], omics: str, workers: int) -> Deferred[np.ndarray]:
    name = f"the copies in {omics}"
    probe = Job("split", name, Call(_probe, cohort, omics))
    shares = [Job("split", name, Call(propose_sets, probe, share, workers)) for share in range(workers)]
    return Job("split", name, Call(copies_among, probe, shares))


def _probe(cohort: Cohort, omics: str) -> Probe:
    modality = cohort.modalities[omics]
    return Probe.of(modality.omics, modality.columns[modality.present])
