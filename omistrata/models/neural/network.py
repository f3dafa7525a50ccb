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
    """A network that can be stored, and loads PyTorch only when it is run.

    Attributes
    ----------
    kind : str
        A key of `omistrata.models.neural.modules.MODULES`.
    settings : dict
        The arguments of that module.
    state : dict of str to ndarray
        Its weights.
    """

    kind: str
    settings: dict[str, Any]
    state: dict[str, np.ndarray]

    @classmethod
    def of(cls, kind: str, settings: dict[str, Any], module: Any) -> "Network":
        """From a trained module on the CPU, with whose weights it shares memory."""
        return cls(kind, settings, {name: value.numpy() for name, value in module.state_dict().items()})

    @property
    def module(self) -> Any:
        """The PyTorch module, frozen and in evaluation mode."""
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
        """Run the module's `encode` on an array with a row for each patient."""
        return self.module.encode(torch.tensor(x, dtype=torch.float32)).numpy()
