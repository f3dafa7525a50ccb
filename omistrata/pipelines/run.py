"""A whole study, from its files to its folder of results."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from omistrata.actors.choice import check_engine_name, check_resources, open_engine
from omistrata.errors import InputError
from omistrata.pipelines import outputs
from omistrata.pipelines.experiment import build_experiment, check_clinical
from omistrata.pipelines.gene_sets import link_gene_sets
from omistrata.pipelines.ingest import input_files, open_inputs, shards_in_use, write_all
from omistrata.pipelines.permutation import permutation_test
from omistrata.pipelines.results import Results, load
from omistrata.pipelines.run_identity import RunIdentity
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.rounds import train
from omistrata.progress import Progress
from omistrata.storage import files, leases, shard_store
from omistrata.storage.cache import Cache
from omistrata.storage.run_folder import RunFolder
from omistrata.study.schema import Study
from omistrata.threads import one_core_each


def run(
    study: files.Location | Mapping[str, Any] | Study,
    out: files.Location,
    *,
    engine: str = "auto",
    ray_address: str | None = None,
    overwrite: bool = False,
    quiet: bool = True,
) -> Results:
    """Validate every method of every task, fit the final models, and write all of it to `out`.

    Calling it again resumes, or returns at once if the run is finished.

    Parameters
    ----------
    study : str, path, mapping or Study
        A study file, or its content.
    out : str or path
        The folder of the results, which may be an ``s3://`` address.
    engine : {"auto", "local", "ray"}
        Where the work runs. "auto" uses Ray where there is a cluster, where the study's `resources` need it, or
        where there are enough networks to repay starting it.
    ray_address : str, optional
        The cluster to join. By default, that of ``RAY_ADDRESS``.
    overwrite : bool
        Whether to replace a different run in `out`. Work that still applies is reused.
    quiet : bool
        Whether to hide the progress of the stages.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        If the study, its files or `out` cannot be used.
    """
    check_engine_name(engine, ray_address)
    study = Study.read(study)
    out = files.absolute(out)
    progress = Progress(quiet=quiet)
    provenance = outputs.provenance()
    with progress.stage("read"):
        files.check_reachable(out)
        clinical, sources = open_inputs(study)
        check_clinical(study, clinical)
        identity = RunIdentity.of(study, sources)
        folder = RunFolder(out, identity.key, overwrite, input_files(study), continues=identity.matches)
        cache = Cache(f"{out}/cache")
        if folder.inspect():
            progress.say(f"{out} already holds this run.")
            with suppress(InputError):  # a finished run may be read-only
                _remove_drafts(folder, cache)
            return load(out)
        check_resources(engine, ray_address, study.resources)

    with shards_in_use(sources, out):
        shards = write_all(sources, out, progress)
        with one_core_each():
            experiment = build_experiment(study, shards, clinical)
            gene_sets = link_gene_sets(study, experiment.cohort)

            with open_engine(
                engine, ray_address, study.resources, cache, experiment.n_networks, progress.say
            ) as opened:
                started = provenance | outputs.describe_setup(identity, experiment, opened)
                folder.claim(_timed(started, progress))
                runner = Runner(opened, cache, progress)
                trained = train(experiment, runner, study.explain)
                permutations = permutation_test(experiment, trained.held_out, study.validation.permutations, runner)
            manifest = started | {"results": {"computed": runner.computed, "reused": runner.reused}}

            with progress.stage("evaluate"):
                tasks = {
                    task: outputs.task_results(task, experiment, trained, permutations, gene_sets)
                    for task in study.tasks
                }
                cohort = outputs.describe_cohort(experiment.cohort, trained.exported.omics_references)
                cohort |= {"genes_matched": gene_sets.matched}
            with progress.stage("report"):
                result_files = outputs.result_files(_timed(manifest, progress), cohort, tasks)

        with progress.stage("save"):
            model_files = outputs.model_files(study, experiment, trained.exported)
            folder.publish(_timed(manifest, progress), result_files | model_files)
            cache.prune()
            shard_store.remove_superseded(f"{out}/shards", folder.inputs)
    _remove_drafts(folder, cache)
    return load(out)


def _timed(manifest: dict[str, Any], progress: Progress) -> dict[str, Any]:
    return manifest | {"stage_seconds": dict(progress.seconds)}


def _remove_drafts(folder: RunFolder, cache: Cache) -> None:
    """Half-written files are those of killed runs, unless another is under way."""
    if not leases.active_leases(store := f"{folder.uri}/shards"):
        folder.remove_drafts()
        cache.remove_drafts()
        shard_store.remove_drafts(store)
