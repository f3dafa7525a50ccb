"""One training loop for every network: Adam, until the loss on validation patients stops falling.

Import it with `lazy_import`, and only to train: it loads PyTorch's compiler, which prediction does not need.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
import torch._dynamo  # the first optimiser imports it, and threads must not race in that
from torch import nn

from omistrata.devices import usable_device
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


class Monitor(Protocol):
    """Follows the training of networks, each of which has a name, and may keep their checkpoints."""

    def checkpoint(self, network: str) -> dict[str, Any] | None:
        """The last state that was kept, if any was."""

    def after_epoch(self, network: str, curve: list[tuple[float, float]], state: Callable[[], dict[str, Any]]) -> None:
        """Hear the losses so far. `state` gives all that training needs to go on from here."""


@dataclass
class _Training:
    """All that changes while a module trains."""

    module: nn.Module
    optimiser: torch.optim.Optimizer
    generator: torch.Generator
    best: dict[str, torch.Tensor]
    curve: list[tuple[float, float]] = field(default_factory=list)

    def state(self) -> dict[str, Any]:
        moments = self.optimiser.state_dict()["state"]
        return {
            "weights": _arrays(self.module.state_dict()),
            "moments": {str(parameter): _arrays(tensors) for parameter, tensors in moments.items()},
            "generator": self.generator.get_state().numpy(),
            "best": _arrays(self.best),
            "curve": self.curve,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.module.load_state_dict(_tensors(state["weights"]))
        moments = {int(parameter): _tensors(arrays) for parameter, arrays in state["moments"].items()}
        for tensors in moments.values():
            tensors["step"] = tensors["step"].reshape(())
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.generator.set_state(torch.tensor(state["generator"]))
        self.keep_as_best(_tensors(state["best"]))
        self.curve = list(map(tuple, state["curve"]))

    def keep_as_best(self, weights: dict[str, torch.Tensor]) -> None:
        for name, value in weights.items():
            self.best[name].copy_(value)


def _arrays(tensors: dict[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def _epochs_without_gain(curve: list[tuple[float, float]], min_delta: float) -> int:
    reached, waited = np.inf, 0
    for _, loss in curve:
        reached, waited = (loss, 0) if loss < reached - min_delta else (reached, waited + 1)
    return waited


def train(
    module: nn.Module,
    examples: Examples,
    schedule: Schedule,
    seed: int,
    hardware: Hardware,
    monitor: Monitor | None = None,
    name: str = "",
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
    monitor : Monitor, optional
        If it has a checkpoint under `name`, training goes on from there, and ends as if it had never stopped.
    name : str

    Returns
    -------
    list of (float, float)
        Each epoch's training and validation loss.
    """
    device = torch.device(usable_device(hardware.device))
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

    best = {name: value.clone() for name, value in module.state_dict().items()}
    training = _Training(module, optimiser, generator, best)
    if monitor and (checkpoint := monitor.checkpoint(name)):
        training.restore(checkpoint)
    curve = training.curve
    for epoch in range(len(curve), schedule.epochs):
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
        if validation_loss < np.nanmin([np.inf, *(loss for _, loss in curve)]):
            training.keep_as_best(module.state_dict())
        curve.append((float(torch.stack(losses).mean()), validation_loss))
        has_stalled = _epochs_without_gain(curve, schedule.min_delta) >= schedule.patience
        if has_stalled and (epoch + 1) * len(losses) >= schedule.min_steps:
            break
        if monitor:
            monitor.after_epoch(name, curve, training.state)
    optimiser.zero_grad()
    module.load_state_dict(best)
    module.cpu().requires_grad_(False)
    return curve
