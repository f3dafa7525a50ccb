"""CBAM (Woo et al., 2018) in one dimension: a gate on each channel, and a gate on each position."""

import torch
from torch import Tensor, nn

RATIO = 8  # channels for each hidden unit of the channel gate
KERNEL = 7


class ChannelGate(nn.Module):
    """Scales each channel, by a small network on the channels' means and maxima over positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(1, channels // RATIO)
        # A single ReLU unit is dead from the start half the time.
        self.shared = nn.Sequential(nn.Linear(channels, hidden), nn.LeakyReLU(0.1), nn.Linear(hidden, channels))

    def forward(self, code: Tensor) -> Tensor:
        pooled = self.shared(torch.stack([code.mean(dim=2), code.amax(dim=2)])).sum(dim=0)
        return code * (2 * pooled.sigmoid())[:, :, None]


class SpatialGate(nn.Module):
    """Scales each position, by a convolution over the positions' means and maxima over channels."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(2, 1, KERNEL, padding=KERNEL // 2)

    def forward(self, code: Tensor) -> Tensor:
        return code * (2 * self.convolution(torch.stack([code.mean(dim=1), code.amax(dim=1)], 1)).sigmoid())


def cbam(channels: int, order: str | None) -> nn.Sequential:
    """The gates in `order`, such as "channel-spatial", for codes of shape (n_patients, channels, n_positions).

    Gates run from 0 to 2, so they start near no change. With no order, the block is empty.
    """
    gates = {"channel": ChannelGate(channels), "spatial": SpatialGate()}
    return nn.Sequential(*(gates[name] for name in (order.split("-") if order else ())))
