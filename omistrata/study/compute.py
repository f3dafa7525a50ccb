"""The sections of a study file that bound its cost: `basis` and `resources`."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from omistrata.study.fields import Section


class Basis(Section):
    """The size of each omics' sample-space PCA.

    Attributes
    ----------
    exact_up_to : int, default 3500
        The most patients for whom it is exact.
    rank : int, default 512
        The number of components that it keeps for more patients than that.
    """

    exact_up_to: PositiveInt = 3500
    rank: Annotated[int, Field(ge=8, le=4096)] = 512


class Resources(Section):
    """What one Ray worker takes. Only `replicas` and `mixed_precision` change results, and a run's identity.

    Attributes
    ----------
    workers : int, optional
        By default as many as fit. It is also the number of threads in-process.
    cpus : float, default 1
        Each job keeps to one core, so more only spreads the jobs out.
    gpus : float, optional
        By default, up to four workers share each GPU that there is. 0.5 puts two on each.
    replicas : int, default 1
        Workers that train one network together, where the dense solver streams a large omics.
    mixed_precision : bool, default False
        Train the autoencoders in bfloat16.
    autoscaling : bool, default False
        Wait for nodes that are not there yet. It needs `workers` and `gpus`.
    """

    workers: PositiveInt | None = None
    cpus: PositiveFloat = 1
    gpus: NonNegativeFloat | None = None
    replicas: PositiveInt = 1
    mixed_precision: bool = False
    autoscaling: bool = False

    @field_validator("gpus", "cpus")
    @classmethod
    def _whole_above_one(cls, amount: float | None) -> float | None:
        if amount and amount > 1 and amount % 1:
            raise ValueError("an amount above 1 must be a whole number")
        return amount
