"""Stacked, variational and convolutional autoencoders. Calling one gives its training loss."""

import torch
from torch import Tensor, nn

from omistrata.models.neural.attention import cbam
from omistrata.models.neural.layers import GaussianSample, Noise, hidden_layers
from omistrata.tune_spaces.encoders import CONVOLUTIONAL_NOISE, KL_WEIGHT

CHANNELS = 4
CONVOLUTIONS = {128: [(4, 4)], 512: [(16, 2), (4, 4)]}  # by first width: filters and pooling; 16 × 4 is left


class Autoencoder(nn.Module):
    """An autoencoder of one omics.

    Parameters
    ----------
    kind : {"sae", "vae", "cae"}
        Stacked, variational (Kingma and Welling, 2014) or convolutional.
    inputs : int
        0 once the first layer's weights have moved into a linear projection.
    outputs : int
        0 once the decoder is dropped.
    widths : list of int
        From the first hidden layer to the code.
    dropout : float
    attention : str or None
        The order of CBAM's gates on the code.
    """

    def __init__(
        self, kind: str, inputs: int, outputs: int, widths: list[int], dropout: float, attention: str | None
    ) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, widths[0]) if inputs else None
        self.bias = 0.0 if inputs else nn.Parameter(torch.zeros(widths[0]))
        self.noise = Noise(CONVOLUTIONAL_NOISE * (kind == "cae"))
        self.sample = GaussianSample() if kind == "vae" else None
        if kind == "cae":
            down, up, last = _convolutions(widths[0])
        else:
            down = hidden_layers([*widths[:-1], widths[-1] * (2 if self.sample else 1)], dropout)
            up = [*hidden_layers(widths[::-1], dropout)[2:], nn.ReLU()]
            last = widths[0]
        self.down = nn.Sequential(*down)
        self.attention = cbam(CHANNELS, attention)
        self.up = nn.Sequential(*up) if outputs else None
        self.last = nn.Linear(last, outputs) if outputs else None

    @torch.no_grad()
    def start_from(self, components: Tensor) -> None:
        """Make a stacked network the projection onto these orthonormal components (n_inputs, n_components).

        A pair of ReLU units carries each component, as x = relu(x) − relu(−x). The other units keep their
        random inputs, and are heard once training gives them outputs.
        """
        down, up = ([layer for layer in part if isinstance(layer, nn.Linear)] for part in (self.down, self.up or ()))
        count = min(components.shape[1], up[0].in_features, *(layer.in_features // 2 for layer in down))
        same = torch.eye(count)
        components = components[:, :count]
        split = torch.cat([same, -same])
        within = [split @ split.T] * (len(down) - 1)
        starts = [split @ components.T, *within, split.T, split, *within, components @ split.T]
        for layer, start in zip([self.first, *down, *up, self.last], starts, strict=True):
            assert layer is not None
            layer.weight[: len(start)], layer.bias[: len(start)] = 0, 0
            layer.weight[: len(start), : start.shape[1]] = start

    def encode(self, x: Tensor) -> Tensor:
        """The codes, of shape (n_patients, widths[-1])."""
        return self._encode(x)[0]

    def decode(self, code: Tensor) -> Tensor:
        """The reconstructions, of shape (n_patients, outputs)."""
        assert self.up is not None and self.last is not None
        return self.last(self.up(code))

    def forward(self, x: Tensor) -> Tensor:
        code, divergence = self._encode(x)
        return nn.functional.mse_loss(self.decode(code), x) + KL_WEIGHT * self.training * divergence / x.shape[1]

    def _encode(self, x: Tensor) -> tuple[Tensor, Tensor | float]:
        code = self.down(x + self.bias if self.first is None else self.first(self.noise(x)))
        divergence: Tensor | float = 0.0
        if self.sample is not None:
            mean, log_variance = code.chunk(2, dim=1)
            log_variance = log_variance.clamp(-12, 6)
            divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(dim=1).mean() / 2
            code = self.sample(mean, log_variance)
        if len(self.attention):
            code = self.attention(code.unflatten(1, (CHANNELS, -1))).flatten(1)
        return code, divergence


def _convolutions(width: int) -> tuple[list[nn.Module], list[nn.Module], int]:
    """The layers down to the code, those up from it, and the width that they end in."""
    down: list[nn.Module] = [nn.GELU(), nn.Unflatten(1, (1, width))]
    up: list[nn.Module] = [nn.Flatten()]
    channels = 1
    for filters, pooling in CONVOLUTIONS[width]:
        down += [nn.Conv1d(channels, filters, 3, 2, 1), nn.GELU(), nn.MaxPool1d(pooling)]
        up[:0] = [nn.Upsample(scale_factor=pooling), nn.ConvTranspose1d(filters, channels, 3, 2, 1, 1), nn.GELU()]
        channels = filters
    return [*down, nn.Flatten()], [nn.Unflatten(1, (CHANNELS, -1)), *up], width


class JointAttention(nn.Module):
    """CBAM over the codes of all omics, joined as channels. It learns through their frozen decoders."""

    def __init__(self, omics: int, attention: str) -> None:
        super().__init__()
        self.attention = cbam(CHANNELS * omics, attention)
        self.frozen: list[Autoencoder] = []  # a plain list, so that they are neither trained nor saved here

    def attend(self, codes: Tensor, present: Tensor) -> Tensor:
        """Codes are patients × omics × code. Those of absent omics take no part."""
        return self.attention((codes * present[:, :, None]).unflatten(2, (CHANNELS, -1)).flatten(1, 2)).reshape(
            codes.shape
        )

    def forward(self, codes: Tensor, present: Tensor, *targets: Tensor) -> Tensor:
        attended = self.attend(codes, present)
        errors = [
            ((autoencoder.decode(attended[:, omics]) - x) ** 2).mean(dim=1)
            for omics, (autoencoder, x) in enumerate(zip(self.frozen, targets))
        ]
        return (torch.stack(errors, 1) * present).sum() / present.sum().clamp(min=1)


class NonNegativeCode(nn.Module):
    """argmin ‖x − c H‖² over c ≥ 0, from x Hᵀ, by accelerated projected gradient steps (Beck and Teboulle, 2009).

    `gram` is H Hᵀ, and `offset` is what shifting the features to be non-negative adds to x Hᵀ.
    """

    STEPS = 60

    def __init__(self, size: int) -> None:
        super().__init__()
        self.gram = nn.Parameter(torch.eye(size))
        self.offset = nn.Parameter(torch.zeros(size))

    def encode(self, x: Tensor) -> Tensor:
        rate = 1 / torch.linalg.matrix_norm(self.gram, 2).clamp(min=1e-12)
        code = ahead = torch.zeros_like(x)
        for step in range(self.STEPS):
            moved = (ahead + rate * (x + self.offset - ahead @ self.gram)).relu()
            code, ahead = moved, moved + step / (step + 3) * (moved - code)
        return code
