"""Settings of the CP decomposition and of the clustering."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from omistrata.tune_spaces.ranges import Range
from omistrata.tune_spaces.space import Space

MIN_CORE_CONSISTENCY = 50  # percent, the usual least of a sound CP model
MAX_CLUSTERS = 6  # that are tried where a task gives no `groups`
MAX_RISK_GROUPS = 3
MIN_CLUSTER_SHARE = 0.05  # of the patients
CLUSTER_MARKER_PENALTY = 0.3  # of the linear model of the clusters, which gives their markers


class FactorsSpace(Space):
    """The CP decomposition: its rank, and the L1 penalty on its loadings."""

    rank: list[Annotated[int, Field(ge=1, le=64)]] | Range = [5, 3, 9, 15, 24]
    penalty: list[NonNegativeFloat] | Range = [0.01, 0.1]


class GroupsSpace(Space):
    """Hierarchical clustering. Risk groups use the `factors` most related to survival, or all for 0."""

    distance: list[Literal["canberra", "euclidean", "manhattan", "cosine", "correlation"]] = ["canberra"]
    linkage: list[Literal["ward", "average", "complete"]] = ["ward"]
    factors: list[NonNegativeInt] = [0, 3]
