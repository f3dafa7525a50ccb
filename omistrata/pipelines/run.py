"""A whole study, from its files to its folder of results."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from omistrata.actors.choice import check_engine_name, check_resources, open_engine
from omistrata.actors.graph import Call, Deferred, Job
from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError
from omistrata.evaluation.task_results import TaskResults
from omistrata.explain.biomarkers import GeneSets
from omistrata.pipelines import outputs
from omistrata.pipelines.cohorts.external import find_training_patients, with_external_cohorts
from omistrata.pipelines.cohorts.study_data import StudyData, pooled_folders
from omistrata.pipelines.describing.study import describe_groups
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import Experiment, check_clinical
from omistrata.pipelines.ingest import input_files, open_inputs, shards_in_use
from omistrata.pipelines.permutation import permutation_test
from omistrata.pipelines.reading import read_study
from omistrata.pipelines.results import Results, load
from omistrata.pipelines.run_identity import RunIdentity
from omistrata.pipelines.training.rounds import train
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.progress import Progress
from omistrata.storage import files, leases, shard_store
from omistrata.storage.cache import Cache
from omistrata.storage.run_folder import RunFolder
from omistrata.study.fields import without_data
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
        A study file, or its content. There, data frames, AnnData and MuData may stand in the place of paths.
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
        tables, sources = open_inputs(study)
        check_clinical(study, tables)
        identity = RunIdentity.of(study, sources)
        study = without_data(study)
        folder = RunFolder(out, identity.key, overwrite, input_files(study), continues=identity.matches)
        cache = Cache(f"{out}/cache")
        if folder.inspect():
            progress.say(f"{out} already holds this run.")
            with suppress(InputError):  # a finished run may be read-only
                _remove_drafts(folder, cache)
            return load(out)
        check_resources(engine, ray_address, study.resources)

    starting = open_engine(engine, ray_address, study.resources, cache, _n_networks(study), progress.say)
    folders = pooled_folders(study, sources, out)
    pooled = [one for of_omics in folders.values() for one in of_omics.values()]
    with shards_in_use(sources, out, pooled), one_core_each(), starting as opened:
        runner = Runner(opened, cache, progress)
        experiment, data, gene_sets = read_study(study, tables, sources, folders, out, runner)
        manifest = provenance | outputs.describe_setup(identity, experiment, opened)
        folder.claim(_timed(manifest, progress))
        cohort, tasks, models = _analyse(study, experiment, data, gene_sets, runner)
        manifest |= {"results": {"computed": len(runner.computed), "reused": len(runner.reused)}}
        report = Call(outputs.result_files, _timed(manifest, progress), cohort, tasks)
        results = runner.persist(Job("report", "the report", report))
        publish = Call(_publish, folder, _timed(manifest, progress), [results, *models])
        runner.compute(Job("save", out, publish, kind="plain" if opened.is_distributed else "here"))
        cache.prune()
        shard_store.remove_superseded(f"{out}/shards", folder.inputs)
    _remove_drafts(folder, cache)
    return load(out)


def _n_networks(study: Study) -> int:
    """About how many autoencoders a run trains."""
    methods = [method for task in study.tasks.values() for method in task.methods]
    per_split = sum(len(method.omics or study.omics_entries) for method in methods if hasattr(method, "encoder"))
    return per_split * (
        1 + study.validation.repeats * (1 if study.validation.test_fraction else study.validation.folds)
    )


def _analyse(
    study: Study, experiment: Experiment, data: Deferred[StudyData], gene_sets: Deferred[GeneSets], runner: Runner
) -> tuple[Deferred[dict[str, Any]], dict[str, Deferred[TaskResults]], list[Deferred[dict[str, bytes]]]]:
    """Train, score and explain. Gives the cohort's description, each task's results, and the files of the models."""
    trained = train(experiment, runner, study.explain)
    described = Call(_describe, experiment.cohort, trained.exported.omics_references, gene_sets)
    scored = {task: outputs.task_results(task, experiment, trained, gene_sets) for task in study.tasks}
    cohort, tasks, models, held_out = runner.persist(
        (
            Job("evaluate", "the cohort", described),
            describe_groups(scored, study, experiment, trained, gene_sets),
            {task: outputs.model_files(task, study, experiment, data, trained.exported) for task in study.tasks},
            trained.held_out,
        )
    )
    permutations = permutation_test(experiment, held_out, study.validation.permutations, runner)
    trained_on = find_training_patients(study, data, experiment.cohort)
    tested: dict[str, Deferred[TaskResults]] = {}
    for task, results in tasks.items():
        by_method = {spec.label: found for spec, found in permutations.items() if spec.task == task}
        internal = Call(outputs.with_permutations, results, by_method)
        tested[task] = with_external_cohorts(internal, task, models[task], study, data, trained_on)
    return cohort, tested, [Call(outputs.within, f"tasks/{task}/model", saved) for task, saved in models.items()]


def _describe(cohort: Cohort, omics_references: dict[str, OmicsReference], gene_sets: GeneSets) -> dict[str, Any]:
    return outputs.describe_cohort(cohort, omics_references) | {"genes_matched": gene_sets.matched}


def _publish(folder: RunFolder, manifest: dict[str, Any], parts: list[dict[str, bytes]]) -> None:
    folder.publish(manifest, {name: data for part in parts for name, data in part.items()})


def _timed(manifest: dict[str, Any], progress: Progress) -> dict[str, Any]:
    return manifest | {"stage_seconds": dict(progress.seconds)}


def _remove_drafts(folder: RunFolder, cache: Cache) -> None:
    """Half-written files are those of killed runs, unless another is under way."""
    if not leases.active_leases(store := f"{folder.uri}/shards"):
        folder.remove_drafts()
        cache.remove_drafts()
        shard_store.remove_drafts(store)
