"""Attributions through encoders, feature by feature. Their sum says nothing, as `through_encoders` forces it."""

from dataclasses import replace

import numpy as np
import pytest

from omistrata.explain.shapley import integrated_gradients, kernel_shap, through_encoders
from omistrata.models.heads.simple import LinearHead
from omistrata.models.linear import Linear
from omistrata.models.multi_omics_encoder import Encoder, FactorProjection, MultiOmicsEncoder
from omistrata.models.neural.modules import build
from omistrata.models.neural.network import Network
from omistrata.preprocessing.projection import LinearProjection, ModelInputs

N_PATIENTS, N_FEATURES, N_OUTPUTS = 12, 5, 2


def encoded(kind, widths, attention=None):
    """Untrained networks for two omics, and some patients."""
    random = np.random.default_rng(0)
    settings = {
        "kind": kind,
        "inputs": N_FEATURES,
        "outputs": 0,
        "widths": widths,
        "dropout": 0,
        "attention": attention,
    }
    encoders = [
        Encoder(LinearProjection(name), Network.of("autoencoder", settings, build("autoencoder", settings, seed)))
        for seed, name in enumerate("ab")
    ]
    values = {encoder.projection: random.normal(size=(N_PATIENTS, N_FEATURES)) for encoder in encoders}
    inputs = ModelInputs(N_PATIENTS, values, {name: np.ones(N_PATIENTS, bool) for name in "ab"})
    return MultiOmicsEncoder(encoders).standardised(inputs, [100, 400]), inputs


def path_gradients(function, inputs, n_steps=100, step=1e-2):
    """For each projection, the mean gradient on the line from 0 to each patient, by central differences."""
    along = (np.arange(n_steps) + 0.5) / n_steps
    path = inputs.take(np.tile(np.arange(inputs.size), n_steps))
    points = {key: x * np.repeat(along, inputs.size)[:, None] for key, x in path.values.items()}
    gradients = []
    for key, x in points.items():
        differences = [
            function(replace(path, values=points | {key: x + nudge}))
            - function(replace(path, values=points | {key: x - nudge}))
            for nudge in step * np.eye(N_FEATURES)
        ]
        gradients.append(
            np.stack(differences, 1).reshape(n_steps, inputs.size, N_FEATURES, -1).mean(axis=0) / (2 * step)
        )
    return np.array(gradients)


def relative_error(ours, reference):
    return np.linalg.norm(np.array(ours) - reference) / np.linalg.norm(reference)


@pytest.mark.parametrize(
    "network", [("sae", [16, 8, 4]), ("vae", [16, 8, 4], "spatial-channel"), ("cae", [128, 64], "channel-spatial")]
)
def test_integrated_gradients_match_finite_differences(network):
    encoder_model, inputs = encoded(*network)
    weights = np.random.default_rng(1).normal(size=(sum(encoder_model.widths), N_OUTPUTS))
    reference = path_gradients(lambda points: np.hstack(encoder_model.raw_codes(points)) @ weights, inputs)
    ours = integrated_gradients(encoder_model, inputs, np.tile(weights, (N_PATIENTS, 1, 1)))
    assert relative_error(ours, reference) < 0.1  # 16 steps, over the kinks of ReLU


@pytest.mark.parametrize("n_factors", [0, 3])
def test_a_linear_heads_values_reach_the_right_features(n_factors):
    encoder_model, inputs = encoded("sae", [16, 8, 4])
    random = np.random.default_rng(1)
    if n_factors:
        encoder_model = replace(
            encoder_model, factor_projection=FactorProjection(random.normal(size=(8, n_factors)), 0.1)
        )

    def columns(points):
        return encoder_model.columns(encoder_model.codes(points))

    change = columns(inputs) - columns(replace(inputs, values={key: 0 * x for key, x in inputs.values.items()}))
    weights = random.normal(size=(change.shape[1], N_OUTPUTS))
    attributions = through_encoders(encoder_model, inputs, change[:, :, None] * weights)
    reference = path_gradients(lambda points: columns(points) @ weights, inputs)
    assert relative_error([attribution.values for attribution in attributions], reference) < 0.3


def test_kernel_shap_gives_a_linear_model_its_exact_values():
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(3, 4)), random.normal(size=(4, N_OUTPUTS))
    values = kernel_shap(LinearHead(Linear(weights, np.ones(N_OUTPUTS))), x, np.eye(4))
    assert np.allclose(values, x[:, :, None] * weights, atol=1e-6)
