"""A trained PyTorch module as plain data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from omistrata.storage.records import stored
from omistrata.threads import IMPORTING


@stored("network", fields="kind settings state")
@dataclass
class Network:
    kind: str
    settings: dict[str, Any]
    state: dict[str, np.ndarray]

    @classmethod
    def of(cls, kind: str, settings: dict[str, Any], module: Any) -> "Network":
        return cls(kind, settings, {name: value.numpy() for name, value in module.state_dict().items()})

    @property
    def module(self) -> Any:
        with IMPORTING:
            from omistrata.models.neural.training import keep_to_one_core

        keep_to_one_core()
        return self._module

    @cached_property
    def _module(self) -> Any:
        with IMPORTING:
            import torch

            from omistrata.models.neural.training import build

        module = build(self.kind, self.settings, 0)
        module.load_state_dict({name: torch.tensor(value) for name, value in self.state.items()})
        return module.eval().requires_grad_(False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_module"}

    def encode(self, x: np.ndarray) -> np.ndarray:
        with IMPORTING:
            import torch

        return self.module.encode(torch.tensor(x, dtype=torch.float32)).numpy()
