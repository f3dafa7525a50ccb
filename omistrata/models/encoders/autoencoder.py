"""Train an autoencoder on one omics: on its features (the dense solver), or on their principal components."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.encoders.config import EncoderConfig
from omistrata.models.hardware import CPU, Hardware
from omistrata.models.multi_omics_encoder import Encoder
from omistrata.models.neural.network import Network
from omistrata.models.training_set import ModalityData
from omistrata.preprocessing.projection import LinearProjection
from omistrata.tune_spaces.encoders import MIN_GAIN_OF_WIDER_CODE
from omistrata.tune_spaces.networks import AUTOENCODER_SCHEDULES, RANDOM_START_MIN_STEPS

if TYPE_CHECKING:
    from omistrata.models.neural.training import Examples, Monitor

torch = lazy_import("torch")
modules = lazy_import("omistrata.models.neural.modules")
training = lazy_import("omistrata.models.neural.training")


@dataclass
class TrainedAutoencoder:
    """An autoencoder as training leaves it.

    Attributes
    ----------
    module : Autoencoder
    settings : dict
        The arguments that built the module.
    gain : float
        The factor on its input, which gives principal components a mean square of 1.
    curves : list of dict
        The losses in each epoch, for each code size tried. They are shares of the omics' whole variance, so what lies
        outside the principal components counts as unexplained.
    """

    module: Any
    settings: dict[str, Any]
    gain: float
    curves: list[dict[str, Any]]


def train_autoencoder(
    config: EncoderConfig,
    data: ModalityData,
    seed: int,
    hardware: Hardware = CPU,
    streamed: "Examples | None" = None,
    monitor: "Monitor | None" = None,
) -> TrainedAutoencoder:
    """Train ever wider autoencoders, until the validation loss no longer falls enough.

    Parameters
    ----------
    config : EncoderConfig
    data : ModalityData
        The training patients who have the omics.
    seed : int
    hardware : Hardware
    streamed : Examples, optional
        Batches to train on in place of `data.values`.
    monitor : Monitor, optional

    Returns
    -------
    TrainedAutoencoder
        The last that was worth its width.
    """
    total_variance = max(float(data.squares.mean()), 1e-9)
    if config.dense:
        n_inputs = data.n_features
        x = data.values
        input_variance = total_variance
        gain = 1.0
    else:
        n_inputs = data.n_components
        x = data.coordinates[:, :n_inputs]
        input_variance = max(float(np.einsum("ij,ij->", x, x)) / len(x), 1e-9)
        gain = (n_inputs / input_variance) ** 0.5
    share_per_loss = n_inputs / gain**2 / total_variance
    starts_as_pca = config.kind != "cae" and not config.dropout and streamed is None  # dropout would undo that start
    schedule = AUTOENCODER_SCHEDULES[config.kind]
    schedule = replace(
        schedule,
        epochs=config.epochs,
        min_delta=schedule.min_delta * input_variance * gain**2 / n_inputs,
        min_steps=0 if starts_as_pca else RANDOM_START_MIN_STEPS,
    )
    best = None
    best_loss = np.inf
    curves = []
    for widths in [widths for widths in config.widths if widths[-1] < n_inputs] or config.widths[:1]:
        settings = {
            "kind": config.kind,
            "inputs": n_inputs,
            "outputs": n_inputs,
            "widths": list(widths),
            "dropout": config.dropout,
            "attention": config.attention,
        }
        module = modules.build("autoencoder", settings, seed)
        if starts_as_pca:
            module.start_from(torch.from_numpy(_components(data, config.dense)))
        examples = streamed or training.InMemory([x * np.float32(gain)], seed)
        curve = training.train(module, examples, schedule, seed, hardware, monitor, name=str(widths))
        losses = np.array(curve)  # (n_epochs, 2)
        unexplained = losses * share_per_loss + (1 - input_variance / total_variance)
        curves += [
            {"omics": config.omics[0], "latent": widths[-1], "epoch": epoch, "training": fitted, "validation": held_out}
            for epoch, (fitted, held_out) in enumerate(unexplained.tolist(), 1)
        ]
        loss = unexplained[:, 1].min()
        if best is not None and not loss < best_loss - MIN_GAIN_OF_WIDER_CODE:
            break
        best = module, settings
        best_loss = loss
    assert best is not None
    return TrainedAutoencoder(*best, gain=gain, curves=curves)


def as_encoder(
    trained: TrainedAutoencoder, config: EncoderConfig, data: ModalityData, features: np.ndarray, streamed: bool
) -> Encoder:
    """Reduce a trained autoencoder to what is stored. A dense first layer moves into the linear projection.

    Parameters
    ----------
    trained : TrainedAutoencoder
    config, data
        As given to `train_autoencoder`.
    features : ndarray of int
        The only features that the stored decoder gives. With none, the decoder is dropped.
    streamed : bool
        Whether it was trained on batches of all features.

    Returns
    -------
    Encoder
    """
    omics = config.omics[0]
    state = Network.of("autoencoder", trained.settings, trained.module).state
    last_layer = ("last.weight", "last.bias")
    if config.dense:
        weights = np.ascontiguousarray(state.pop("first.weight").T)
        projection = LinearProjection(omics, None if streamed else data.features, weights)
        state["bias"] = state.pop("first.bias")
        state |= {name: state[name][features] for name in last_layer}
    else:
        weights = trained.gain * np.eye(data.n_components, dtype=np.float32)
        projection = LinearProjection(omics, weights=weights, on_components=True)
        x = data.read(projection)
        loadings = data.columns(features).T @ x / np.maximum(np.einsum("ij,ij->j", x, x), 1e-9)
        state |= {name: loadings @ state[name] for name in last_layer}
    if not len(features):
        state = {name: value for name, value in state.items() if not name.startswith(("up.", "last."))}
    settings = trained.settings | {"inputs": 0 if config.dense else data.n_components, "outputs": len(features)}
    return Encoder(projection, Network("autoencoder", settings, state))


def _components(data: ModalityData, dense: bool) -> np.ndarray:
    """The principal components as unit vectors in the solver's inputs, of shape (n_inputs, n_components)."""
    if not dense:
        return np.eye(data.n_components, dtype=np.float32)
    components = data.values.T @ data.coordinates[:, : data.n_components]
    return components / (np.linalg.norm(components, axis=0) + 1e-12)
