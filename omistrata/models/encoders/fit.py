"""Fit an encoder of any kind."""

from typing import TYPE_CHECKING

import numpy as np

from omistrata.models.encoders.autoencoder import as_encoder, train_autoencoder
from omistrata.models.encoders.config import AUTOENCODERS, EncoderConfig, EncoderFit
from omistrata.models.encoders.mofa import fit_mofa
from omistrata.models.encoders.nmf import fit_nmf
from omistrata.models.hardware import CPU, Hardware
from omistrata.models.multi_omics_encoder import Encoder, MultiOmicsEncoder
from omistrata.models.training_set import PatientData
from omistrata.preprocessing.projection import LinearProjection

if TYPE_CHECKING:
    from omistrata.models.neural.training import Examples, Monitor


def fit_encoder(
    config: EncoderConfig,
    training: PatientData,
    variable: dict[str, np.ndarray],
    seed: int,
    hardware: Hardware = CPU,
    streamed: "Examples | None" = None,
    monitor: "Monitor | None" = None,
) -> EncoderFit:
    """Fit one encoder to the training patients who have its omics.

    Parameters
    ----------
    config : EncoderConfig
    training : PatientData
    variable : dict of str to ndarray of int
        For each omics, the indices of its `config.features` most variable features.
    seed : int
    hardware : Hardware
        Where an autoencoder trains.
    streamed : Examples, optional
        The batches of a dense autoencoder whose omics does not fit in memory.
    monitor : Monitor, optional
        Follows an autoencoder's training.

    Returns
    -------
    EncoderFit
    """
    if config.kind == "mofa":
        return EncoderFit(fit_mofa(config, training, variable, seed))
    name = config.omics[0]
    n_latents = config.widths[0][-1]
    data = training.omics[name].take(np.flatnonzero(training.omics[name].present))
    curves = []
    if config.kind in AUTOENCODERS:
        trained = train_autoencoder(config, data, seed, hardware, streamed, monitor)
        encoder = as_encoder(trained, config, data, variable[name], streamed=streamed is not None)
        curves = trained.curves
    elif config.kind == "nmf":
        encoder = fit_nmf(name, data, variable[name], n_latents, seed)
    elif config.kind == "pca":
        leading = np.eye(data.n_components, min(n_latents, data.n_components), dtype=np.float32)
        encoder = Encoder(LinearProjection(name, weights=leading, on_components=True))
    else:
        encoder = Encoder(LinearProjection(name, variable[name]), latent=False)
    return EncoderFit(MultiOmicsEncoder([encoder]), curves)
