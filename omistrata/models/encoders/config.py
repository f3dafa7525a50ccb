"""Which encoder to fit, and what fitting one gives."""

from dataclasses import dataclass, field
from typing import Any

from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.storage.records import stored

AUTOENCODERS = ("sae", "vae", "cae")


@dataclass(frozen=True)
class EncoderConfig:
    """An encoder's settings. Methods and tasks with equal settings share one fit.

    Attributes
    ----------
    omics : tuple of str
        One name, except for MOFA.
    kind : {"sae", "vae", "cae", "pca", "nmf", "mofa", "features"}
        "features" passes the selected features on as they are.
    widths : tuple of tuple of int
        Alternative layer widths, smallest first. Each ends in the size of the code.
    features : int
        How many of the most variable features it reads or, for an autoencoder, reconstructs.
    dense : bool
        Whether an autoencoder trains on the features themselves, and not on their principal components.
    attention : {"channel-spatial", "spatial-channel"} or None
    dropout : float
    epochs : int
        The most epochs of an autoencoder, or iterations of MOFA.
    """

    omics: tuple[str, ...]
    kind: str
    widths: tuple[tuple[int, ...], ...]
    features: int = 0
    dense: bool = False
    attention: str | None = None
    dropout: float = 0.0
    epochs: int = 100


@stored("encoder-fit", fields="encoder_model curves")
@dataclass
class EncoderFit:
    """A fitted encoder that is not yet standardised, and an autoencoder's rows of the `curves` table."""

    encoder_model: MultiOmicsEncoder
    curves: list[dict[str, Any]] = field(default_factory=list)
