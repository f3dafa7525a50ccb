"""A whole study, from its files to its folder of results."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from omistrata import __version__
from omistrata.actors.choice import ENGINES, open_engine
from omistrata.errors import InputError, suggest
from omistrata.pipelines import outputs
from omistrata.pipelines.experiment import check_clinical, resolve
from omistrata.pipelines.gene_sets import link_gene_sets
from omistrata.pipelines.ingest import OmicsSource, input_files, open_inputs, shards_in_use, write_all
from omistrata.pipelines.permutation import permutation_test
from omistrata.pipelines.results import Results, load
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.rounds import train
from omistrata.progress import Progress
from omistrata.storage import files, leases, shard_store
from omistrata.storage.cache import Cache
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.run_folder import RunFolder
from omistrata.study.schema import Study
from omistrata.threads import one_core_each

RESOURCES_THAT_CHANGE_RESULTS = {"mixed_precision", "replicas"}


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

    Calling it again resumes, or returns at once if the run is finished. `overwrite` lets it replace a
    different run. Bad input raises `omistrata.InputError`.
    """
    if engine not in ENGINES or (engine == "local" and ray_address):
        raise InputError(
            "The local engine takes no Ray address."
            if engine == "local"
            else f"{engine!r} is not an engine. {suggest(engine, ENGINES)}"
        )
    study, out, progress = Study.read(study), files.absolute(out), Progress(quiet=quiet)
    manifest = outputs.provenance() | {"study": study.model_dump(mode="json"), "stage_seconds": progress.seconds}
    with progress.stage("read"):
        files.check_reachable(out)
        clinical, sources = open_inputs(study)
        check_clinical(study, clinical)
        hashes = {uri: files.fingerprint(uri) for uri in _small_inputs(study)}
        manifest["inputs"] = {source.uri: source.fingerprint for source in sources.values()} | hashes
        key, inputs = _identity(study, sources, hashes), input_files(study)
        folder = RunFolder(out, key, overwrite, inputs, continues=partial(_is_of_study, study, manifest["inputs"]))
        cache = Cache(f"{out}/cache")
        if folder.inspect():
            progress.say(f"{out} already holds this run.")
            with suppress(InputError):  # a finished run may be read-only
                _remove_drafts(folder, cache)
            return load(out)
    with shards_in_use(sources, out):
        shards = write_all(sources, out, progress)
        with one_core_each():
            experiment = resolve(study, shards, clinical)
            gene_sets = link_gene_sets(study, experiment.cohort)
            networks = sum(len(spec.omics) for spec in experiment.specs if hasattr(spec.method, "encoder")) * (
                len(experiment.splits) + 1
            )
            with open_engine(engine, ray_address, study.resources, cache, networks, progress.say) as chosen:
                manifest |= {"engine": chosen.name, "hardware": vars(chosen.hardware), "splits": len(experiment.splits)}
                folder.claim(manifest)
                runner = Runner(chosen, cache, progress)
                trained_results = train(experiment, runner, study.explain)
                tested = (
                    permutation_test(experiment, trained_results.held_out, study.validation.permutations, runner)
                    if study.validation.permutations
                    else {}
                )
            manifest["results"] = {"computed": runner.computed, "reused": runner.reused}
            with progress.stage("evaluate"):
                tasks = {
                    task: outputs.task_evidence(task, experiment, trained_results, gene_sets) for task in study.tasks
                }
                for spec, p_values in tested.items():
                    tasks[spec.task].metrics["methods"][spec.label]["permutation"] = p_values
                cohort = outputs.describe_cohort(experiment.cohort, trained_results.exported.omics_references) | {
                    "genes_matched": gene_sets.matched
                }
            with progress.stage("report"):
                written = outputs.result_files(manifest, cohort, tasks)
        with progress.stage("save"):
            for task in study.tasks:
                written |= outputs.model_files(task, study, experiment, trained_results)
            folder.publish(manifest, written)
            cache.prune()
            shard_store.remove_superseded(f"{out}/shards", inputs)
    _remove_drafts(folder, cache)
    return load(out)


def _remove_drafts(folder: RunFolder, cache: Cache) -> None:
    """Half-written files are those of killed runs, unless another is under way."""
    if not leases.living(store := f"{folder.uri}/shards"):
        folder.remove_drafts()
        cache.remove_drafts()
        shard_store.remove_drafts(store)


def _small_inputs(study: Study) -> list[str]:
    beside = [uri for entry in study.omics.values() for uri in (entry.lengths, entry.genes) if uri]
    return [*(study.clinical.path if study.clinical else ()), *beside, *study.gene_sets]


def _identity(study: Study, sources: dict[str, OmicsSource], hashes: dict[str, str]) -> str:
    """What makes a run the run it is: its settings, with each file's content in the place of its address."""
    settings = study.model_dump()
    for name, entry in settings["omics"].items():
        entry["path"] = sources[name].key
        entry["sequenced"] = None  # its content is part of that key
        entry["lengths"], entry["genes"] = hashes.get(entry["lengths"]), hashes.get(entry["genes"])
    if study.clinical:
        settings["clinical"]["path"] = [hashes[uri] for uri in study.clinical.path]
    settings["gene_sets"] = [(uri.rsplit("/", 1)[-1], hashes[uri]) for uri in study.gene_sets]  # tables show the name
    settings["resources"] = study.resources.model_dump(include=RESOURCES_THAT_CHANGE_RESULTS)
    return digest_bytes(repr((__version__, settings)).encode())


def _is_of_study(study: Study, fingerprints: dict[str, str], manifest: dict[str, Any]) -> bool:
    try:
        earlier = Study.read(manifest.get("study", {}))
    except InputError:
        return False
    return earlier.model_dump_json() == study.model_dump_json() and manifest.get("inputs") == fingerprints
