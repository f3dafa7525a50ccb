"""One training loop for every network: Adam, until the loss on validation patients stops falling.

Import it with `lazy_import`, and only to train: it loads PyTorch's compiler, which prediction does not need.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import torch
import torch._dynamo  # the first optimiser imports it, and threads must not race in that
from torch import nn

from omistrata.models.early_stopping import validation_split
from omistrata.models.hardware import Hardware
from omistrata.models.neural.layers import Random
from omistrata.tune_spaces.networks import Schedule

Batch = Sequence[np.ndarray]


class Examples(Protocol):
    """A source of batches. A batch holds an array for each argument of the module, with a row for each patient."""

    def training(self, epoch: int, size: int) -> Iterable[Batch]:
        """One epoch's batches, of about `size` patients."""

    def validation(self) -> Iterable[Batch]:
        """The patients who decide early stopping."""


class InMemory:
    """`Examples` from arrays that have a row for each patient."""

    def __init__(self, arrays: Batch, seed: int) -> None:
        self._arrays = arrays
        self._seed = seed
        self._rows, self._validation_rows = validation_split(len(arrays[0]), seed)

    def training(self, epoch: int, size: int) -> Iterable[Batch]:
        order = np.random.default_rng([self._seed, epoch]).permutation(self._rows)
        return ([array[rows] for array in self._arrays] for rows in np.array_split(order, -(-len(order) // size)))

    def validation(self) -> Iterable[Batch]:
        return [[array[self._validation_rows] for array in self._arrays]]


def train(
    module: nn.Module, examples: Examples, schedule: Schedule, seed: int, hardware: Hardware
) -> list[tuple[float, float]]:
    """Train a module in place, and leave it frozen at its best epoch, on the CPU.

    Parameters
    ----------
    module : torch.nn.Module
        Calling it on a batch gives the loss.
    examples : Examples
    schedule : Schedule
    seed : int
        Of dropout and noise.
    hardware : Hardware

    Returns
    -------
    list of (float, float)
        Each epoch's training and validation loss.
    """
    device = torch.device(hardware.device)
    generator = torch.Generator(device).manual_seed(seed)
    for layer in module.to(device).modules():
        if isinstance(layer, Random):
            layer.generator = generator
    replicated = nn.parallel.DistributedDataParallel(module) if hardware.replicas > 1 else module
    optimiser = torch.optim.Adam(
        module.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )

    def loss_on(network: nn.Module, batch: Batch) -> torch.Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=hardware.mixed_precision):
            return network(*(torch.as_tensor(array, device=device) for array in batch))

    curve: list[tuple[float, float]] = []
    best = {name: value.clone() for name, value in module.state_dict().items()}
    lowest = last_improved_to = np.inf
    waited = 0
    for epoch in range(schedule.epochs):
        module.train()
        losses = []
        for batch in examples.training(epoch, schedule.batch_size):
            optimiser.zero_grad()
            loss = loss_on(replicated, batch)
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        module.eval()
        with torch.no_grad():
            validation_loss = float(torch.stack([loss_on(module, batch) for batch in examples.validation()]).mean())
        curve.append((float(torch.stack(losses).mean()), validation_loss))
        if validation_loss < lowest:
            lowest = validation_loss
            for name, value in module.state_dict().items():
                best[name].copy_(value)
        waited += 1
        if validation_loss < last_improved_to - schedule.min_delta:
            last_improved_to = validation_loss
            waited = 0
        if waited >= schedule.patience and (epoch + 1) * len(losses) >= schedule.min_steps:
            break
    optimiser.zero_grad()
    module.load_state_dict(best)
    module.cpu().requires_grad_(False)
    return curve
