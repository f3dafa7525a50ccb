"""Layers that draw from their own generator, so that networks can train side by side and repeatably."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class Random(nn.Module):
    """A layer that draws random numbers in training."""

    generator: torch.Generator | None = None  # set by the training loop


class Dropout(Random):
    """Zeroes a share `rate` of the values in training, and scales up the rest (Srivastava et al., 2014)."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        return x * (torch.rand(x.shape, generator=self.generator, device=x.device) >= self.rate) / (1 - self.rate)


class Noise(Random):
    """Adds Gaussian noise with the standard deviation `size` in training."""

    def __init__(self, size: float) -> None:
        super().__init__()
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.size:
            return x
        return x + self.size * torch.randn(x.shape, generator=self.generator, device=x.device)


class GaussianSample(Random):
    """A variational code: a draw in training, and the mean otherwise."""

    def forward(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        if not self.training:
            return mean
        noise = torch.randn(mean.shape, generator=self.generator, device=mean.device)
        return mean + noise * (log_variance / 2).exp()


def hidden_layers(widths: list[int], dropout: float) -> list[nn.Module]:
    """ReLU, dropout and a dense layer, for each step from one width to the next."""
    return [layer for a, b in pairwise(widths) for layer in (nn.ReLU(), Dropout(dropout), nn.Linear(a, b))]
