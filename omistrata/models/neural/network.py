"""A trained PyTorch module as plain data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.storage.records import stored

torch = lazy_import("torch")
modules = lazy_import("omistrata.models.neural.modules")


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
        modules.keep_to_one_core()
        return self._module

    @cached_property
    def _module(self) -> Any:
        module = modules.build(self.kind, self.settings, 0)
        module.load_state_dict({name: torch.tensor(value) for name, value in self.state.items()})
        return module.eval().requires_grad_(False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_module"}

    def encode(self, x: np.ndarray) -> np.ndarray:
        return self.module.encode(torch.tensor(x, dtype=torch.float32)).numpy()
