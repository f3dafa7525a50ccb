"""Fit every encoder that a method lists, and join each method's into one multi-omics encoder."""

from dataclasses import replace
from typing import Any

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.actors.monitor import JobMonitor
from omistrata.models.encoders import AUTOENCODERS, EncoderConfig, EncoderFit, fit_encoder, join
from omistrata.models.hardware import CPU
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.training.encoders.tiles import Tiles
from omistrata.pipelines.training.folds import FittedEncoders, FoldData, FoldFit, Streamed
from omistrata.preprocessing.aggregators import ProjectFeatures
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.projection import projections_of
from omistrata.seeds import derive
from omistrata.storage.records import digest


def fit_encoders(fold_fit: FoldFit, runner: Runner) -> FoldFit:
    """A model, with its `encoders` if it has any. They learn from all training patients, so tasks share them."""
    if not fold_fit.encoder_configs:
        return fold_fit
    fold = fold_fit.fold
    fits = {config: _fit(fold, config, runner) for config in fold_fit.encoder_configs}
    streamed: Streamed = {
        config.omics[0]: _apply_first_layer(fold, config, fit) for config, fit in fits.items() if fold.streams(config)
    }
    variable = {name: features for config in fits for name, features in fold.most_variable(config).items()}
    patients = fold.patients(fold.split.train, fold_fit.features, streamed)
    joined = Call(join, list(fits.values()), patients, variable, fold_fit.spec.method.joint_attention, fold.seed)
    model = Job("join", f"the codes of {fold_fit}", joined, stored=True)
    return replace(fold_fit, encoders=FittedEncoders(model, Call(_curves, list(fits.values())), streamed))


def _fit(fold: FoldData, config: EncoderConfig, runner: Runner) -> Job[EncoderFit]:
    name = f"the encoder of {', '.join(config.omics)}, fold {fold.split.fold}"
    patients = fold.patients(fold.split.train, fold.encoder_features(config))
    arguments = (config, patients, fold.most_variable(config), derive(fold.seed, config.omics))
    if config.kind not in AUTOENCODERS:
        return Job("reduce", name, Call(fit_encoder, *arguments, CPU), stored=True)
    streams = fold.streams(config)  # only such a network is worth a whole GPU, or several
    hardware = runner.engine.hardware if streams else replace(runner.engine.hardware, replicas=1)
    tiles = Tiles.write(fold.views[config.omics[0]], fold.seed, runner) if streams else None
    call = Call(fit_encoder, *arguments, hardware, tiles, Call(JobMonitor))
    return Job("encode", name, call, kind="network", stored=True, hardware=hardware, whole_gpu=streams)


def _apply_first_layer(fold: FoldData, config: EncoderConfig, fit: Job[EncoderFit]) -> Deferred[dict[str, np.ndarray]]:
    """A dense first layer over a whole omics is applied in one more pass."""
    return Aggregate("apply", fold.views[config.omics[0]], Call(_FirstLayer, fit), stored=True)


class _FirstLayer(ProjectFeatures):
    """Gives the layer's output under the digest of its projection, by which `ModalityData` finds it."""

    def __init__(self, fit: EncoderFit) -> None:
        (self._projection,) = projections_of(fit)
        assert self._projection.weights is not None
        super().__init__(self._projection.weights)

    def finalize(self, total: np.ndarray, view: SplitView) -> dict[str, np.ndarray]:
        return {digest(self._projection): total.astype(np.float32)}


def _curves(fits: list[EncoderFit]) -> list[dict[str, Any]]:
    return [row for fit in fits for row in fit.curves]
