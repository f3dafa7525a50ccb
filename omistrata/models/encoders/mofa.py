"""Multi-omics factor analysis (Argelaguet et al., 2018), by mofapy2, as an encoder of all omics at once."""

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.encoders.config import EncoderConfig
from omistrata.models.global_state import seeded_and_silent
from omistrata.models.multi_omics_encoder import Encoder, FactorProjection, MultiOmicsEncoder
from omistrata.models.training_set import PatientData
from omistrata.preprocessing.projection import LinearProjection

mofapy2 = lazy_import("mofapy2.run.entry_point")

MAX_PRECISION = 100  # of a feature's noise, so that no feature decides the factors alone


def fit_mofa(
    config: EncoderConfig, training: PatientData, variable: dict[str, np.ndarray], seed: int
) -> MultiOmicsEncoder:
    """Fit MOFA to the `variable` features of every omics of the `training` patients.

    Returns
    -------
    MultiOmicsEncoder
        It gives any patient the posterior mean of their factors, given the fitted weights and noise.
    """
    views = [
        [np.where(data.present[:, None], data.columns(variable[name]).astype(float), np.nan)]
        for name, data in training.omics.items()
    ]
    new_model = mofapy2.entry_point  # imported here, before printing and warnings are diverted
    with seeded_and_silent(seed):
        mofa = new_model()
        mofa.set_data_options(scale_views=False, center_groups=True)
        mofa.set_data_matrix(views, likelihoods=["gaussian"] * len(views))
        mofa.set_model_options(factors=config.widths[0][-1], spikeslab_weights=False, ard_weights=True)
        mofa.set_train_options(iter=config.epochs, convergence_mode="fast", seed=seed + 1, quiet=True)
        mofa.build()
        mofa.run()
    nodes = mofa.model.nodes
    encoders, loadings = [], []
    for name, weights, precision in zip(training.omics, nodes["W"].getExpectation(), nodes["Tau"].getExpectation()):
        # With noise whitened, an omics bears on the factors only through its projection on the span of its weights.
        whitening = np.sqrt(np.minimum(precision[0], MAX_PRECISION))[:, None]
        basis, triangle = np.linalg.qr(whitening * weights)
        projection = LinearProjection(name, variable[name], (whitening * basis).astype(np.float32))
        encoders.append(Encoder(projection, latent=False))
        loadings.append(triangle)
    return MultiOmicsEncoder(encoders, factor_projection=FactorProjection(np.vstack(loadings), ridge=1.0))
