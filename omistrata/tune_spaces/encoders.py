"""Layer widths of the encoders. Where there are several, validation loss chooses."""

LATENT_SIZES = (64, 128, 256, 512)
LINEAR_SIZE = 15  # PCA, NMF and MOFA
WIDE_FROM = 5000  # features, for the wide convolutional encoder
STACKING_WIDTHS = (500, 500, 500)  # to the code; with the decoder, five hidden layers
STACKING_DROPOUT = 0.3


def stacked(latent: int) -> tuple[int, ...]:
    return 4 * latent, 2 * latent, latent


def convolutional(features: int) -> tuple[int, ...]:
    return 512 if features >= WIDE_FROM else 128, 64
