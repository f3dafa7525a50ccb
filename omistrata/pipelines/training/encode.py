"""Fit every encoder that a method lists, and join each method's into one multi-omics encoder."""

from dataclasses import replace

from omistrata.actors.engine import Job
from omistrata.models.encoders import AUTOENCODERS, EncoderFit, fit_encoder, join
from omistrata.models.hardware import Hardware
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.folds import Features, FittedEncoders, FoldFit, Streamed, most_variable
from omistrata.pipelines.training.tiles import FoldEncoder, Tiles, tiled
from omistrata.preprocessing.aggregators import ProjectFeatures
from omistrata.preprocessing.projection import projections_of
from omistrata.seeds import derive
from omistrata.storage.records import digest


def fit_encoders(fold_fits: list[FoldFit], runner: Runner) -> list[FoldFit]:
    """Fit the encoders. They learn from all training patients, labelled or not, so tasks share them.

    Returns
    -------
    list of FoldFit
        In the same order, with `encoders` for the methods that have any.
    """
    needs = {
        fold_fit: [(fold_fit.fold, config) for config in fold_fit.encoder_configs]
        for fold_fit in fold_fits
        if fold_fit.encoder_configs
    }
    fits = _fit_each(list(dict.fromkeys(key for keys in needs.values() for key in keys)), runner)
    first_layers = _apply_streamed_layers(fits, runner)
    streamed = {fold_fit: _merged([first_layers[key] for key in keys]) for fold_fit, keys in needs.items()}
    joins = {
        fold_fit: _join_job(fold_fit, [fits[key] for key in keys], streamed[fold_fit])
        for fold_fit, keys in needs.items()
    }
    encoders = {}
    for fold_fit, model in runner.jobs("join", joins).items():
        curves = [row for key in needs[fold_fit] for row in fits[key].curves]
        encoders[fold_fit] = FittedEncoders(model, curves, streamed[fold_fit])
    return [replace(fold_fit, encoders=encoders.get(fold_fit)) for fold_fit in fold_fits]


def _fit_each(wanted: list[FoldEncoder], runner: Runner) -> dict[FoldEncoder, EncoderFit]:
    wanted = sorted(wanted, key=lambda key: repr(key[1]))  # workers take turns, so each gets its share of every size
    with tiled([(fold, config) for fold, config in wanted if fold.streams(config)], runner) as tiles:
        jobs = {key: _encoder_job(key, runner.engine.hardware, tiles.get(key)) for key in wanted}
        networks = {(fold, config): job for (fold, config), job in jobs.items() if config.kind in AUTOENCODERS}
        trained = runner.jobs("encode", networks, runner.engine.train)
    return trained | runner.jobs("reduce", {key: job for key, job in jobs.items() if key not in networks})


def _encoder_job(key: FoldEncoder, hardware: Hardware, tiles: Tiles | None) -> Job:
    fold, config = key
    if tiles is None:  # only a streamed network is worth several workers
        hardware = replace(hardware, replicas=1)
    patients = fold.patients(fold.split.train, fold.encoder_features(config, fold.by_variance))
    seed = derive(fold.seed, config.omics)
    arguments = (config, patients, most_variable(config, fold.by_variance), seed, hardware, tiles)
    return Job(f"the encoder of {', '.join(config.omics)}, fold {fold.split.fold}", fit_encoder, arguments)


def _apply_streamed_layers(fits: dict[FoldEncoder, EncoderFit], runner: Runner) -> dict[FoldEncoder, Streamed]:
    """A dense first layer over a whole omics is applied in one more pass."""
    requests = {}
    for (fold, config), fit in fits.items():
        for projection in projections_of(fit) if fold.streams(config) else ():
            if projection.weights is not None:
                request = fold.views[projection.omics], ProjectFeatures(projection.weights)
                requests[(fold, config), projection.omics, digest(projection)] = request
    outputs: dict[FoldEncoder, Streamed] = {key: {} for key in fits}
    for (key, name, projection_digest), values in runner.scan("apply", requests).items():
        outputs[key].setdefault(name, {})[projection_digest] = values.astype("float32")
    return outputs


def _merged(parts: list[Streamed]) -> Streamed:
    merged: Streamed = {}
    for part in parts:
        for name, outputs in part.items():
            merged[name] = merged.get(name, {}) | outputs
    return merged


def _join_job(fold_fit: FoldFit, fits: list[EncoderFit], streamed: Streamed) -> Job:
    fold = fold_fit.fold
    variable: Features = {}
    for config in fold_fit.encoder_configs:
        variable |= most_variable(config, fold.by_variance)
    patients = fold.patients(fold.split.train, fold_fit.features, streamed)
    arguments = (fits, patients, variable, fold_fit.spec.method.joint_attention, fold.seed)
    return Job(f"the codes of {fold_fit}", join, arguments)
