"""One training loop for every network: Adam, until the loss on validation patients stops falling."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from omistrata.models.early_stopping import hold_back
from omistrata.models.hardware import Hardware
from omistrata.models.neural.autoencoders import Autoencoder, JointAttention, NonNegativeCode
from omistrata.models.neural.classifiers import Classifier
from omistrata.models.neural.layers import Random
from omistrata.threads import IMPORTING

MODULES: dict[str, Callable[..., nn.Module]] = {
    "autoencoder": Autoencoder,
    "joint attention": JointAttention,
    "non-negative code": NonNegativeCode,
    "classifier": Classifier,
}
_seeding = threading.Lock()

Batch = Sequence[np.ndarray]


def keep_to_one_core() -> None:
    """Networks run side by side, and another order of sums would change their weights. Each thread must ask."""
    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)


def build(kind: str, settings: dict[str, Any], seed: int) -> Any:
    keep_to_one_core()
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return MODULES[kind](**settings)


class Examples(Protocol):
    def training(self, epoch: int, size: int) -> Iterable[Batch]: ...

    def validation(self) -> Iterable[Batch]: ...


class InMemory:
    def __init__(self, arrays: Batch, seed: int) -> None:
        self._arrays, self._seed = arrays, seed
        self._rows, self._held = hold_back(len(arrays[0]), seed)

    def training(self, epoch: int, size: int) -> Iterable[Batch]:
        order = np.random.default_rng([self._seed, epoch]).permutation(self._rows)
        return ([array[rows] for array in self._arrays] for rows in np.array_split(order, -(-len(order) // size)))

    def validation(self) -> Iterable[Batch]:
        return [[array[self._held] for array in self._arrays]]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int = 128
    rate: float = 1e-3
    decay: float = 0.0
    patience: int = 5  # epochs without a fall of `progress` in the validation loss
    progress: float = 2e-3
    least: int = 0  # steps before it may stop, as a network with random weights can be slow to start


def train(
    module: nn.Module, examples: Examples, schedule: Schedule, seed: int, hardware: Hardware
) -> list[tuple[float, float]]:
    """Leaves the module at its best epoch, on the CPU. Gives each epoch's training and validation loss."""
    device = torch.device(hardware.device)
    generator = torch.Generator(device).manual_seed(seed)
    for layer in module.to(device).modules():
        if isinstance(layer, Random):
            layer.generator = generator
    shared = nn.parallel.DistributedDataParallel(module) if hardware.replicas > 1 else module
    with IMPORTING:  # the first optimiser imports PyTorch's compiler
        optimiser = torch.optim.Adam(module.parameters(), schedule.rate, weight_decay=schedule.decay, fused=True)

    def loss_on(network: nn.Module, batch: Batch) -> torch.Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=hardware.mixed_precision):
            return network(*(torch.as_tensor(array, device=device) for array in batch))

    curve: list[tuple[float, float]] = []
    best = {name: value.clone() for name, value in module.state_dict().items()}
    lowest = mark = np.inf
    waited = 0
    for epoch in range(schedule.epochs):
        module.train()
        losses = []
        for batch in examples.training(epoch, schedule.batch):
            optimiser.zero_grad()
            (loss := loss_on(shared, batch)).backward()
            optimiser.step()
            losses.append(loss.detach())
        module.eval()
        with torch.no_grad():
            held = float(torch.stack([loss_on(module, batch) for batch in examples.validation()]).mean())
        curve.append((float(torch.stack(losses).mean()), held))
        if held < lowest:
            lowest = held
            for name, value in module.state_dict().items():
                best[name].copy_(value)
        mark, waited = (held, 0) if held < mark - schedule.progress else (mark, waited + 1)
        if waited >= schedule.patience and (epoch + 1) * len(losses) >= schedule.least:
            break
    optimiser.zero_grad()
    module.load_state_dict(best)
    module.cpu().requires_grad_(False)
    return curve
