"""Where a computation runs. It can change rounding, so it is part of what identifies a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    mixed_precision: bool = False
    replicas: int = 1  # processes that train one dense network together


CPU = Hardware()
