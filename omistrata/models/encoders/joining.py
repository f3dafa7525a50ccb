"""Join the encoders of single omics into one for all of them."""

from dataclasses import replace

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.encoders.config import EncoderFit
from omistrata.models.hardware import CPU
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.neural.network import Network
from omistrata.models.training_set import PatientData
from omistrata.preprocessing.projection import ModelInputs
from omistrata.tune_spaces.networks import JOINT_ATTENTION_SCHEDULE

modules = lazy_import("omistrata.models.neural.modules")
neural_training = lazy_import("omistrata.models.neural.training")


def join(
    encodings: list[EncoderFit],
    training: PatientData,
    variable: dict[str, np.ndarray],
    attention: str | None,
    seed: int,
) -> MultiOmicsEncoder:
    """Join fitted encoders, and standardise their columns on the training patients.

    Parameters
    ----------
    encodings : list of EncoderFit
    training : PatientData
    variable : dict of str to ndarray of int
        For each omics, the features that its decoder reconstructs.
    attention : {"channel-spatial", "spatial-channel"} or None
        The order of a CBAM block to train on the joined codes, if every encoder has kept its decoder.
    seed : int

    Returns
    -------
    MultiOmicsEncoder
    """
    encoders = [encoder for encoding in encodings for encoder in encoding.encoder_model.encoders]
    names = [encoder.projection.omics for encoder in encoders]
    has_decoders = all(encoder.n_reconstructed for encoder in encoders)
    plain = MultiOmicsEncoder(encoders, factor_projection=encodings[0].encoder_model.factor_projection)
    inputs = training.inputs(plain)
    joint = None
    if attention and has_decoders:
        targets = [training.omics[name].columns(variable[name]) for name in names]
        joint = _fit_joint_attention(plain, inputs, targets, attention, seed)
    joined = replace(plain, joint=joint, reconstruct=has_decoders)
    return joined.standardised(inputs, [training.omics[name].n_features for name in names])


def _fit_joint_attention(
    plain: MultiOmicsEncoder, inputs: ModelInputs, targets: list[np.ndarray], attention: str, seed: int
) -> Network:
    settings = {"omics": len(plain.encoders), "attention": attention}
    module = modules.build("joint attention", settings, seed)
    module.frozen = [encoder.network.module for encoder in plain.encoders if encoder.network]
    codes = np.stack(plain.raw_codes(inputs), 1)  # (n_patients, n_omics, n_latents)
    examples = neural_training.InMemory([codes, plain.present(inputs).astype(np.float32), *targets], seed)
    neural_training.train(module, examples, JOINT_ATTENTION_SCHEDULE, seed, CPU)
    return Network.of("joint attention", settings, module)
