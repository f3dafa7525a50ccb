"""Settings of the CP decomposition and of the clustering."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from omistrata.tune_spaces.space import Space


class FactorsSpace(Space):
    rank: list[Annotated[int, Field(ge=1, le=64)]] = [5, 3, 9, 15, 24]
    penalty: list[NonNegativeFloat] = [0.01, 0.1]


class GroupsSpace(Space):
    distance: list[Literal["canberra", "euclidean", "manhattan", "cosine", "correlation"]] = ["canberra"]
    linkage: list[Literal["ward", "average", "complete"]] = ["ward"]
    factors: list[NonNegativeInt] = [0, 3]
