"""SHAP values of heads and encoders, as slopes along their linear projections."""

from dataclasses import replace
from typing import Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.global_state import seeded_and_silent
from omistrata.models.heads.head import Head
from omistrata.models.multi_omics_encoder import Encoder, MultiOmicsEncoder
from omistrata.models.outcome import Outcome
from omistrata.preprocessing.pca import principal_components
from omistrata.preprocessing.projection import Attribution, LinearProjection, ModelInputs

captum = lazy_import("captum.attr")
shap = lazy_import("shap")
torch = lazy_import("torch")

PLAYERS = 7  # few enough that kernel SHAP tries every coalition
STEPS = 16  # of the quadrature in integrated gradients
KERNEL_FEATURES = 100  # the widest omics whose latents are explained by kernel SHAP
MOST_LATENTS = 16


def shap_directions(x: np.ndarray, outcome: Outcome) -> np.ndarray:
    """Orthonormal directions: those in which the outcome varies, then the principal components of the rest.

    Parameters
    ----------
    x : ndarray of shape (n_patients, n_columns)
        The training patients, as the head sees them.
    outcome : Outcome

    Returns
    -------
    ndarray of shape (n_columns, n_directions)
    """
    x = np.nan_to_num(x)
    directions = principal_components(outcome.loss(np.tile(outcome.prior(), (len(x), 1)))[1].T @ x, outcome.outputs)
    if directions.shape[1] >= min(PLAYERS - 1, x.shape[1]):
        return directions
    rest = principal_components(x - x @ directions @ directions.T, min(PLAYERS - 1, x.shape[1]) - directions.shape[1])
    return np.linalg.qr(np.hstack([directions, rest]))[0]


def kernel_shap(head: Head, x: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Kernel SHAP values (Lundberg and Lee, 2017) of any head, against the mean patient.

    The players are a patient's parts along groups of `directions`, and what is left. A player's value is shared
    among the columns as they make up that part.

    Parameters
    ----------
    head : Head
    x : ndarray of shape (n_patients, n_columns)
        Centred, without NaN.
    directions : ndarray of shape (n_columns, n_directions)
        From `shap_directions`.

    Returns
    -------
    ndarray of shape (n_patients, n_columns, n_outputs)
    """
    groups = np.array_split(directions, min(PLAYERS - 1, directions.shape[1]), axis=1)
    parts = np.stack([x @ group @ group.T for group in groups], axis=1)
    parts = np.hstack([parts, (x - parts.sum(axis=1))[:, None]])
    count = parts.shape[1]
    coalitions = np.arange(2**count)[:, None] >> np.arange(count) & 1
    explainer = shap.KernelExplainer  # imported here, before printing and warnings are diverted
    values = []
    for patient, patient_parts in zip(x, parts):
        payoffs = head.scores(coalitions @ patient_parts)
        with seeded_and_silent(0):
            game = explainer(
                lambda on, payoffs=payoffs: payoffs[on.astype(int) @ 2 ** np.arange(count)], np.zeros((1, count))
            )
            shares = game.shap_values(np.ones(count), nsamples=2**count, l1_reg=False, silent=True)
        products = patient_parts * patient  # (n_players, n_columns)
        column_shares = products / (products.sum(axis=1, keepdims=True) + 1e-12)
        values.append(column_shares.T @ shares.reshape(count, -1))
    return np.array(values)


def through_encoders(encoder_model: MultiOmicsEncoder, inputs: ModelInputs, values: np.ndarray) -> list[Attribution]:
    """Pass SHAP values of a head's columns back to the encoders' projections, and keep each patient's sum.

    A column's value, over its change from the mean patient, is its slope. Integrated gradients take slopes through
    the encoders. What that loses of the sum is put back along the patient's own values.

    Parameters
    ----------
    encoder_model : MultiOmicsEncoder
    inputs : ModelInputs
    values : ndarray of shape (n_patients, n_columns, n_outputs)

    Returns
    -------
    list of Attribution
        One for each encoder.
    """
    codes = encoder_model.codes(inputs)
    origin = encoder_model.codes(
        replace(inputs, values={projection: 0 * part for projection, part in inputs.values.items()})
    )
    change = np.nan_to_num(encoder_model.columns(codes) - encoder_model.columns(origin))
    slopes = values * (change / (change**2 + 0.01 * (change**2).mean(axis=1, keepdims=True) + 1e-12))[:, :, None]
    if encoder_model.factor_projection is not None:
        by_factor, slopes = slopes, np.zeros((*codes.shape, values.shape[2]))
        for rows, solver in encoder_model.factor_projection.solvers(codes):
            slopes[rows] = solver @ by_factor[rows]
    parts = integrated_gradients(encoder_model, inputs, slopes * encoder_model.gain[:, None])
    projected = [inputs.values[encoder.projection][:, :, None] for encoder in encoder_model.encoders]
    lost = values.sum(axis=1) - sum((part * x).sum(axis=1) for part, x in zip(parts, projected))
    weights = [np.abs(part) * np.sign(x) + 1e-9 * x for part, x in zip(parts, projected)]
    lost /= sum((weight * x).sum(axis=1) for weight, x in zip(weights, projected)) + 1e-30
    return [
        Attribution(encoder.projection, part + weight * lost[:, None])
        for encoder, part, weight in zip(encoder_model.encoders, parts, weights)
    ]


def integrated_gradients(encoder_model: MultiOmicsEncoder, inputs: ModelInputs, slopes: np.ndarray) -> list[np.ndarray]:
    """The mean gradient of Σ slope × raw code, on the path from the mean patient (Sundararajan et al., 2017).

    This is gradient SHAP with the mean patient as its baseline, by quadrature instead of sampling.

    Parameters
    ----------
    encoder_model : MultiOmicsEncoder
    inputs : ModelInputs
    slopes : ndarray of shape (n_patients, n_codes, n_outputs)

    Returns
    -------
    list of ndarray of shape (n_patients, n_projected, n_outputs)
        For each encoder, the gradients in its projected values, not yet multiplied by them.
    """
    if not encoder_model.neural:
        return np.split(slopes, np.cumsum(encoder_model.widths)[:-1], axis=1)

    def weighted(*tensors: Any) -> Any:
        *values, present, slope = tensors
        return (torch.cat(encoder_model.forward(values, present), 1) * slope).sum(dim=1)

    path = captum.IntegratedGradients(weighted, multiply_by_inputs=False)
    values = tuple(
        torch.tensor(inputs.values[encoder.projection], dtype=torch.float32) for encoder in encoder_model.encoders
    )
    present = torch.tensor(encoder_model.present(inputs))
    outputs = [
        path.attribute(values, additional_forward_args=(present, slope), n_steps=STEPS)
        for slope in torch.tensor(slopes, dtype=torch.float32).unbind(2)
    ]
    return [torch.stack(parts, 2).detach().numpy() for parts in zip(*outputs)]


def explain_latents(
    encoder: Encoder, inputs: ModelInputs, features: np.ndarray | None
) -> tuple[np.ndarray, Attribution]:
    """Explain an autoencoder's most variable latents.

    Parameters
    ----------
    encoder : Encoder
    inputs : ModelInputs
    features : ndarray of shape (n_patients, n_features), or None
        The scaled values of a narrow omics, for kernel SHAP on them. Without, integrated gradients are used.

    Returns
    -------
    latents : ndarray of int
    attribution : Attribution
        With an output for each of those latents.
    """
    network = encoder.network
    projection = encoder.projection
    assert network is not None
    codes = network.encode(inputs.values[projection])
    latents = np.sort(np.argsort(-codes.var(axis=0), kind="stable")[:MOST_LATENTS])
    if features is None:
        slopes = np.tile(np.eye(codes.shape[1])[:, latents], (inputs.size, 1, 1))
        return latents, Attribution(projection, integrated_gradients(MultiOmicsEncoder([encoder]), inputs, slopes)[0])
    explainer = shap.KernelExplainer  # imported here, before printing and warnings are diverted
    with seeded_and_silent(0):
        game = explainer(lambda x: network.encode(x @ projection.weights)[:, latents], 0 * features[:1])
        values = game.shap_values(features, nsamples=4 * features.shape[1] + 64, l1_reg=False, silent=True)
    return latents, Attribution(LinearProjection(projection.omics, projection.features), values, direct=True)
