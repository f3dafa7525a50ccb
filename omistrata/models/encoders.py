"""Fit an encoder to the training patients who have an omics. No encoder sees a label."""

import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from omistrata.models.hardware import CPU, Hardware
from omistrata.models.multi_omics_encoder import Encoder, FactorProjection, MultiOmicsEncoder
from omistrata.models.neural.network import Network
from omistrata.models.training_set import ModalityData, PatientData
from omistrata.preprocessing.projection import LinearProjection
from omistrata.storage.records import stored
from omistrata.threads import IMPORTING

if TYPE_CHECKING:
    from omistrata.models.neural.training import Examples

AUTOENCODERS = ("sae", "vae", "cae")
WORTH_A_WIDER_CODE = 0.01  # of the variance


@dataclass(frozen=True)
class EncoderConfig:
    """What to fit. Methods and tasks with equal plans share one fit."""

    omics: tuple[str, ...]  # one, except for MOFA
    kind: str  # an autoencoder, pca, nmf, mofa, or features
    widths: tuple[tuple[int, ...], ...]  # alternatives, smallest first; each ends in the code's size
    features: int = 0  # how many of the most variable features it reads, or reconstructs
    dense: bool = False
    attention: str | None = None
    dropout: float = 0.0
    epochs: int = 100
    stop_early: bool = True


@stored("encoder-fit", fields="encoder_model curves")
@dataclass
class EncoderFit:
    encoder_model: MultiOmicsEncoder
    curves: list[dict[str, Any]] = field(default_factory=list)


def fit_encoder(
    encoder_config: EncoderConfig,
    training: PatientData,
    variable: dict[str, np.ndarray],
    seed: int,
    hardware: Hardware = CPU,
    streamed: "Examples | None" = None,
) -> EncoderFit:
    """`variable` holds the features that the plan asked for. `streamed` feeds a dense fit too big to hold."""
    if encoder_config.kind == "mofa":
        return EncoderFit(_mofa(encoder_config, training, variable, seed))
    name, size = encoder_config.omics[0], encoder_config.widths[0][-1]
    held = training.omics[name].take(np.flatnonzero(training.omics[name].present))
    if encoder_config.kind in AUTOENCODERS:
        return _autoencoder(encoder_config, held, variable[name], seed, hardware, streamed)
    if encoder_config.kind == "nmf":
        return EncoderFit(MultiOmicsEncoder([_nmf(name, held, variable[name], size, seed)]))
    if encoder_config.kind == "pca":
        projection = LinearProjection(
            name, weights=np.eye(held.n_components, min(size, held.n_components), dtype=np.float32), on_components=True
        )
        return EncoderFit(MultiOmicsEncoder([Encoder(projection)]))
    return EncoderFit(MultiOmicsEncoder([Encoder(LinearProjection(name, variable[name]), latent=False)]))


def train_autoencoder(
    encoder_config: EncoderConfig,
    held: ModalityData,
    seed: int,
    hardware: Hardware = CPU,
    streamed: "Examples | None" = None,
) -> tuple[Any, dict[str, Any], float, list[dict[str, Any]]]:
    """The module with the best validation loss, its settings, the gain on its input, and every curve.

    Losses are shares of the omics' whole variance, so what lies outside the axes counts as unexplained.
    """
    with IMPORTING:
        import torch

        from omistrata.models.neural.training import InMemory, Schedule, build, train

    size, total = held.n_features if encoder_config.dense else held.n_components, max(float(held.squares.mean()), 1e-9)
    x = held.values if encoder_config.dense else held.coordinates[:, :size]
    inside = total if encoder_config.dense else max(float(np.einsum("ij,ij->", x, x)) / len(x), 1e-9)
    gain = 1.0 if encoder_config.dense else (size / inside) ** 0.5
    share = size / gain**2 / total
    schedule = Schedule(encoder_config.epochs, progress=5e-3 * inside * gain**2 / size)
    if encoder_config.kind == "cae":
        schedule = replace(schedule, rate=3e-3, decay=1e-4, patience=10)
    from_axes = (
        encoder_config.kind != "cae" and not encoder_config.dropout and streamed is None
    )  # dropout would undo that start
    if not from_axes:
        schedule = replace(schedule, least=80)
    if not encoder_config.stop_early:
        schedule = replace(schedule, patience=encoder_config.epochs)
    best: tuple[float, Any, dict[str, Any]] = np.inf, None, {}
    curves = []
    for widths in [widths for widths in encoder_config.widths if widths[-1] < size] or encoder_config.widths[:1]:
        settings: dict[str, Any] = {
            "kind": encoder_config.kind,
            "inputs": size,
            "outputs": size,
            "widths": list(widths),
        }
        settings |= {"dropout": encoder_config.dropout, "attention": encoder_config.attention}
        module = build("autoencoder", settings, seed)
        if from_axes:
            module.start_from(torch.from_numpy(_axes(held, encoder_config.dense)))
        losses = train(module, streamed or InMemory([x * np.float32(gain)], seed), schedule, seed, hardware)
        curve = np.array(losses) * share + (1 - inside / total)
        curves += [
            {
                "omics": encoder_config.omics[0],
                "latent": widths[-1],
                "epoch": epoch,
                "training": seen,
                "validation": unseen,
            }
            for epoch, (seen, unseen) in enumerate(curve.tolist(), 1)
        ]
        if not curve[:, 1].min() < best[0] - WORTH_A_WIDER_CODE and best[1] is not None:
            break
        best = curve[:, 1].min(), module, settings
    return best[1], best[2], gain, curves


def _axes(held: ModalityData, dense: bool) -> np.ndarray:
    """The principal axes, in the solver's own inputs."""
    if not dense:
        return np.eye(held.n_components, dtype=np.float32)
    axes = held.values.T @ held.coordinates[:, : held.n_components]
    return axes / (np.linalg.norm(axes, axis=0) + 1e-12)


def _autoencoder(
    encoder_config: EncoderConfig,
    held: ModalityData,
    features: np.ndarray,
    seed: int,
    hardware: Hardware,
    streamed: "Examples | None",
) -> EncoderFit:
    """The stored decoder gives `features` alone, and a dense first layer moves into the lens."""
    module, settings, gain, curves = train_autoencoder(encoder_config, held, seed, hardware, streamed)
    state = Network.of("autoencoder", settings, module).state
    if encoder_config.dense:
        weights = np.ascontiguousarray(state.pop("first.weight").T)
        projection, state["bias"] = (
            LinearProjection(encoder_config.omics[0], None if streamed else held.features, weights),
            state.pop("first.bias"),
        )
        last = {name: state[name][features] for name in ("last.weight", "last.bias")}
    else:
        projection = LinearProjection(
            encoder_config.omics[0], weights=gain * np.eye(held.n_components, dtype=np.float32), on_components=True
        )
        x = held.read(projection)
        axes = held.columns(features).T @ x / np.maximum(np.einsum("ij,ij->j", x, x), 1e-9)
        last = {name: axes @ state[name] for name in ("last.weight", "last.bias")}
    state |= last
    if not len(features):
        state = {name: value for name, value in state.items() if not name.startswith(("up.", "last."))}
    settings |= {"inputs": 0 if encoder_config.dense else settings["inputs"], "outputs": len(features)}
    return EncoderFit(MultiOmicsEncoder([Encoder(projection, Network("autoencoder", settings, state))]), curves)


def _nmf(name: str, held: ModalityData, features: np.ndarray, size: int, seed: int) -> Encoder:
    with IMPORTING:
        from sklearn.decomposition import NMF
        from sklearn.exceptions import ConvergenceWarning

    x = held.columns(features)
    low, size = x.min(axis=0), min(size, *x.shape)
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.decomposition._nmf")
    parts = NMF(size, init="nndsvda", tol=1e-2, random_state=seed).fit(x - low + 1e-6).components_
    parts /= np.linalg.norm(parts, axis=1, keepdims=True) + 1e-12
    network = Network("non-negative code", {"size": size}, {"gram": parts @ parts.T, "offset": -parts @ low})
    return Encoder(LinearProjection(name, features, parts.T.copy()), network)


def _mofa(
    encoder_config: EncoderConfig, training: PatientData, variable: dict[str, np.ndarray], seed: int
) -> MultiOmicsEncoder:
    """New patients get the posterior mean of their factors, given the fitted weights and noise."""
    with IMPORTING:
        from mofapy2.run.entry_point import entry_point

        from omistrata.models.global_state import seeded_and_silent

    views = [
        [np.where(held.present[:, None], held.columns(variable[name]).astype(float), np.nan)]
        for name, held in training.omics.items()
    ]
    with seeded_and_silent(seed):
        mofa = entry_point()
        mofa.set_data_options(scale_views=False, center_groups=True)
        mofa.set_data_matrix(views, likelihoods=["gaussian"] * len(views))
        mofa.set_model_options(factors=encoder_config.widths[0][-1], spikeslab_weights=False, ard_weights=True)
        mofa.set_train_options(iter=encoder_config.epochs, convergence_mode="fast", seed=seed + 1, quiet=True)
        mofa.build()
        mofa.run()
    nodes, encoders, loadings = mofa.model.nodes, [], []
    for name, weights, noise in zip(training.omics, nodes["W"].getExpectation(), nodes["Tau"].getExpectation()):
        root = np.sqrt(np.minimum(noise[0], 100))[:, None]
        basis, part = np.linalg.qr(root * weights)
        encoders.append(
            Encoder(LinearProjection(name, variable[name], (root * basis).astype(np.float32)), latent=False)
        )
        loadings.append(part)
    return MultiOmicsEncoder(encoders, factor_projection=FactorProjection(np.vstack(loadings), 1.0))


def join(
    encodings: list[EncoderFit],
    training: PatientData,
    variable: dict[str, np.ndarray],
    attention: str | None,
    seed: int,
) -> MultiOmicsEncoder:
    """One codebook from each omics' own. With `attention`, train CBAM on the joined codes."""
    encoders = [encoder for encoding in encodings for encoder in encoding.encoder_model.encoders]
    decoders = all(encoder.network and encoder.network.settings.get("outputs") for encoder in encoders)
    encoder_model = MultiOmicsEncoder(encoders, factor_projection=encodings[0].encoder_model.factor_projection)
    inputs = training.inputs(encoder_model)
    if attention and decoders:
        with IMPORTING:
            from omistrata.models.neural.training import InMemory, Schedule, build, train

        settings = {"omics": len(encoders), "attention": attention}
        module = build("joint attention", settings, seed)
        module.frozen = [encoder.network.module for encoder in encoders if encoder.network]
        targets = [training.omics[name].columns(variable[name]) for name in (e.projection.omics for e in encoders)]
        arrays = [np.stack(encoder_model.raw(inputs), 1), encoder_model.present(inputs).astype(np.float32), *targets]
        train(module, InMemory(arrays, seed), Schedule(15, rate=1e-2, patience=3), seed, CPU)
        encoder_model.joint = Network.of("joint attention", settings, module)
    encoder_model.reconstruct = decoders
    encoder_model.standardise(inputs, [training.omics[encoder.projection.omics].n_features for encoder in encoders])
    return encoder_model
