"""Where a computation runs. It can change rounding, so it is part of what identifies a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hardware:
    """Where networks train.

    Attributes
    ----------
    device : str
        PyTorch's name for it.
    mixed_precision : bool
        Whether to compute in bfloat16.
    replicas : int
        The processes that train one dense network together.
    """

    device: str = "cpu"
    mixed_precision: bool = False
    replicas: int = 1

    @property
    def on_gpu(self) -> bool:
        """Whether the device is a GPU."""
        return self.device.startswith("cuda")


CPU = Hardware()
