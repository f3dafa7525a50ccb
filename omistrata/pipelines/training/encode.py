"""Fit every encoder that a method plans, and join each method's into a codebook."""

from omistrata.actors.engine import Job
from omistrata.models.encoders import AUTOENCODERS, EncoderConfig, EncoderFit, fit_encoder, join
from omistrata.models.hardware import Hardware
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.folds import FoldData, FoldFit
from omistrata.pipelines.training.tiles import tiled
from omistrata.preprocessing.aggregators import ProjectFeatures
from omistrata.preprocessing.projection import projections_of
from omistrata.seeds import derive
from omistrata.storage.records import digest

Curves = list[dict[str, object]]


def encode(fold_fits: list[FoldFit], runner: Runner) -> dict[FoldFit, tuple[MultiOmicsEncoder, Curves]]:
    """Encoders learn from all training patients, labelled or not, so tasks share them."""
    fold_fits = [fold_fit for fold_fit in fold_fits if fold_fit.encoder_configs]
    wanted = list(
        dict.fromkeys(
            (fold_fit.fold, encoder_config) for fold_fit in fold_fits for encoder_config in fold_fit.encoder_configs
        )
    )
    wanted.sort(key=lambda pair: repr(pair[1]))  # workers take turns, so each gets its share of every size
    with tiled(
        [(fold, encoder_config) for fold, encoder_config in wanted if fold.streams(encoder_config)], runner
    ) as streams:
        jobs = {pair: _job(*pair, runner.engine.hardware, streams.get(pair)) for pair in wanted}
        networks = {pair: job for pair, job in jobs.items() if pair[1].kind in AUTOENCODERS}
        fitted: dict[tuple[FoldData, EncoderConfig], EncoderFit] = runner.jobs("encode", networks, runner.engine.train)
    fitted |= runner.jobs("reduce", {pair: job for pair, job in jobs.items() if pair not in networks})
    _read_streamed({pair: fitted[pair] for pair in streams}, runner)
    joins = {}
    for fold_fit in fold_fits:
        fold, encodings = (
            fold_fit.fold,
            [fitted[fold_fit.fold, encoder_config] for encoder_config in fold_fit.encoder_configs],
        )
        chosen = {
            name: some
            for encoder_config in fold_fit.encoder_configs
            for name, some in fold.chosen(encoder_config).items()
        }
        arguments = (
            encodings,
            fold.patients(fold.split.train, fold_fit.features),
            chosen,
            fold_fit.spec.method.joint_attention,
            fold.seed,
        )
        joins[fold_fit] = Job(f"the codes of {fold_fit}", join, arguments)
    codebooks = runner.jobs("join", joins)
    return {
        fold_fit: (
            codebooks[fold_fit],
            [
                row
                for encoder_config in fold_fit.encoder_configs
                for row in fitted[fold_fit.fold, encoder_config].curves
            ],
        )
        for fold_fit in fold_fits
    }


def _job(fold: FoldData, encoder_config: EncoderConfig, hardware: Hardware, stream: object) -> Job:
    together = stream is not None and hardware.replicas > 1
    hardware = Hardware(hardware.device, hardware.mixed_precision, hardware.replicas if together else 1)
    patients, seed = (
        fold.patients(fold.split.train, fold.needed(encoder_config)),
        derive(fold.seed, encoder_config.omics),
    )
    name = f"the encoder of {', '.join(encoder_config.omics)}, fold {fold.split.fold}"
    return Job(
        name, fit_encoder, (encoder_config, patients, fold.chosen(encoder_config), seed, hardware, stream), together
    )


def _read_streamed(encodings: dict[tuple[FoldData, EncoderConfig], EncoderFit], runner: Runner) -> None:
    """A dense first layer over a whole omics is applied in one more pass."""
    requests = {
        (fold, projection.omics, digest(projection)): (
            fold.views[projection.omics],
            ProjectFeatures(projection.weights),
        )
        for (fold, _), encoding in encodings.items()
        for projection in projections_of(encoding)
        if projection.weights is not None
    }
    for (fold, name, key), values in runner.scan("apply", requests).items():
        fold.streamed.setdefault(name, {})[key] = values.astype("float32")
