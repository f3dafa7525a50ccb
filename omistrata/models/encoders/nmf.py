"""Non-negative matrix factorisation (Lee and Seung, 1999) as an encoder."""

import warnings

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.multi_omics_encoder import Encoder
from omistrata.models.neural.network import Network
from omistrata.models.training_set import ModalityData
from omistrata.preprocessing.projection import LinearProjection

decomposition = lazy_import("sklearn.decomposition")
sklearn_exceptions = lazy_import("sklearn.exceptions")


def fit_nmf(omics: str, data: ModalityData, features: np.ndarray, n_latents: int, seed: int) -> Encoder:
    """Factorise some features, each shifted so that its least training value is 0.

    Parameters
    ----------
    omics : str
    data : ModalityData
        The training patients who have that omics.
    features : ndarray of int
    n_latents : int
        The most components.
    seed : int

    Returns
    -------
    Encoder
        It gives any patient their non-negative least-squares weights on the components.
    """
    x = data.columns(features)
    lowest = x.min(axis=0)
    n_latents = min(n_latents, *x.shape)
    warnings.filterwarnings(
        "ignore", category=sklearn_exceptions.ConvergenceWarning, module="sklearn.decomposition._nmf"
    )
    nmf = decomposition.NMF(n_latents, init="nndsvda", tol=1e-2, random_state=seed)
    components = nmf.fit(x - lowest + 1e-6).components_  # (n_latents, n_features)
    components /= np.linalg.norm(components, axis=1, keepdims=True) + 1e-12
    state = {"gram": components @ components.T, "offset": -components @ lowest}
    network = Network("non-negative code", {"size": n_latents}, state)
    return Encoder(LinearProjection(omics, features, components.T.copy()), network)
