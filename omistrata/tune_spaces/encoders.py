"""Sizes of the encoders, and how many features they read. Where there are several, validation loss chooses."""

LATENT_SIZES = (64, 128, 256, 512)  # of `ae-tensor`
DEFAULT_LATENT_SIZE = 64  # of the other methods' autoencoders
MIN_GAIN_OF_WIDER_CODE = 0.01  # as a share of the omics' variance
LINEAR_SIZE = 15  # components of PCA, NMF and MOFA
WIDE_FROM = 5000  # features, for the wide convolutional encoder
STACKING_WIDTHS = (500, 500, 500)  # to the code; with the decoder, five hidden layers
STACKING_DROPOUT = 0.3
KL_WEIGHT = 0.1  # of a variational autoencoder's divergence, beside its squared error
CONVOLUTIONAL_NOISE = 0.6  # standard deviations of input noise, without which it learns its few patients by heart

# Numbers of the most variable features of each omics.
FACTOR_MODEL_FEATURES = 2000  # that NMF and MOFA read
RECONSTRUCTED_FEATURES = 1000  # whose reconstructions `caem-gbdt` gives its head
UNENCODED_FEATURES = 500  # that `stacking` keeps of an omics that it does not encode


def stacked(latent: int) -> tuple[int, ...]:
    """The layer widths of a stacked or variational encoder whose code has the size `latent`."""
    return 4 * latent, 2 * latent, latent


def convolutional(features: int) -> tuple[int, ...]:
    """The width of a convolutional encoder's dense first layer for so many `features`, and the size of its code."""
    return 512 if features >= WIDE_FROM else 128, 64
