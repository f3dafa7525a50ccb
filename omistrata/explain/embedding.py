"""Patients in a model's latent space, and a map of that space in two dimensions."""

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.multi_omics_encoder import principal_projection
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.preprocessing.pca import principal_components

manifold = lazy_import("sklearn.manifold")

N_COMPONENTS = 10  # for a model without latents of its own
MOST_MAPPED = 1000  # patients
TSNE_COMPONENTS = 30


def latent_coordinates(model: Model, patients: PatientData) -> dict[str, np.ndarray]:
    """A model's latents. One that has none gets the principal components of its omics, weighted equally.

    Returns
    -------
    dict of str to ndarray
        Codes or factors, of shape (n_patients, n_latents); and "cluster", of shape (n_patients,), if it forms groups.
    """
    inputs = patients.inputs(model)
    latents = model.predictor.embed(inputs) or {"factor": _joint_components(patients)}
    groups = model.predictor.groups(inputs)
    return latents if groups is None else latents | {"cluster": groups}


def map_input(latents: dict[str, np.ndarray]) -> np.ndarray:
    """What is mapped of `latent_coordinates`: the factors, or else the codes side by side, 0 for a missing omics."""
    if "factor" in latents:
        return latents["factor"]
    return np.nan_to_num(np.hstack([codes for name, codes in latents.items() if name.startswith("code")]))


def tsne_map(x: np.ndarray) -> np.ndarray:
    """Map patients by t-SNE (van der Maaten and Hinton, 2008), starting from their first two principal components.

    Parameters
    ----------
    x : ndarray of shape (n_patients, n_latents)

    Returns
    -------
    ndarray of shape (n_patients, 2)
        Of more than `MOST_MAPPED` patients, an evenly spaced sample is mapped, and the others are NaN.
    """
    rows = np.arange(0, len(x), -(-len(x) // MOST_MAPPED))
    scores = x[rows] @ principal_components(x[rows], TSNE_COMPONENTS)
    scores = np.pad(scores, [(0, 0), (0, 1)])  # there may be only one component
    jitter = np.random.default_rng(0).normal(0, 0.01, (len(rows), 2))
    start = 1e-4 * (scores[:, :2] / (scores[:, 0].std() + 1e-12) + jitter)
    tsne = manifold.TSNE(perplexity=min(20, (len(rows) - 1) / 3), init=start, max_iter=350, angle=0.8, random_state=0)
    positions = np.full((len(x), 2), np.nan, np.float32)
    positions[rows] = tsne.fit_transform(scores)
    return positions


def _joint_components(patients: PatientData) -> np.ndarray:
    parts = []
    for modality in patients.omics.values():
        leading = np.where(modality.present[:, None], modality.coordinates[:, :N_COMPONENTS], np.nan)
        parts.append(leading / (np.sqrt(np.nanmean(leading**2) * leading.shape[1]) + 1e-12))
    codes = np.hstack(parts)
    return principal_projection(codes, N_COMPONENTS).factors(codes)
