"""Build a PyTorch module from its stored kind and settings."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from omistrata.models.neural.autoencoders import Autoencoder, JointAttention, NonNegativeCode
from omistrata.models.neural.classifiers import Classifier

MODULES: dict[str, Callable[..., nn.Module]] = {
    "autoencoder": Autoencoder,
    "joint attention": JointAttention,
    "non-negative code": NonNegativeCode,
    "classifier": Classifier,
}
_seeding = threading.Lock()


def keep_to_one_core() -> None:
    """Keep this thread's PyTorch to one core, as another order of sums would change a network's weights."""
    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)


def build(kind: str, settings: dict[str, Any], seed: int) -> Any:
    """A module of one of the `MODULES`, whose first weights depend on `seed` alone, whatever other threads do."""
    keep_to_one_core()
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return MODULES[kind](**settings)
