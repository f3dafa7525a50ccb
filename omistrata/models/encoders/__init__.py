"""Encoders, which are fitted to the training patients who have an omics and never see a label."""

from omistrata.models.encoders.autoencoder import train_autoencoder
from omistrata.models.encoders.config import AUTOENCODERS, EncoderConfig, EncoderFit
from omistrata.models.encoders.fit import fit_encoder
from omistrata.models.encoders.joining import join

__all__ = ["AUTOENCODERS", "EncoderConfig", "EncoderFit", "fit_encoder", "join", "train_autoencoder"]
