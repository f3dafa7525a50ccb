"""The learners that `auto` pools, and the penalty of the plain baseline, for each kind of loss. None is searched."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class LearnerSpace:
    """One kind of learner, for each set of omics in its scope and each number of features.

    Attributes
    ----------
    kind : {"ridge", "discriminant", "trees"}
    scope : {"each", "joined", "both", "all", "many"}
        Each omics alone; the omics joined, if there are several; both of those; the omics joined, even if there is
        one; or the omics joined, if there are more than four.
    strengths : dict
        By the number of features selected, or None for all: the ridge penalty, as a share of the total variance,
        or the shrinkage of the covariance.
    boosting : dict
        LightGBM's parameters, for trees.
    """

    kind: Literal["ridge", "discriminant", "trees"]
    scope: Literal["each", "joined", "both", "all", "many"]
    strengths: dict[int | None, float]
    boosting: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Preset:
    """The learners of `auto`, and the ridge penalty of the baseline as a share of the total variance."""

    learners: list[LearnerSpace]
    baseline_penalty: float


_TREES = {"extra_trees": True, "max_bin": 31}
_CLASS_TREES = {"rounds": 100, "learning_rate": 0.1, "num_leaves": 6, "feature_fraction": 0.2, "min_data_in_leaf": 5}
_NUMBER_TREES = {
    "rounds": 150,
    "learning_rate": 0.05,
    "num_leaves": 4,
    "feature_fraction": 0.1,
    "min_data_in_leaf": 15,
    "lambda_l2": 5,
}

PRESETS = {
    "classification": Preset(
        learners=[
            LearnerSpace("ridge", "both", {None: 0.003}),
            LearnerSpace("ridge", "each", {200: 0.03, 30: 0.03}),
            LearnerSpace("ridge", "joined", {400: 0.03, 60: 0.03}),
            LearnerSpace("discriminant", "each", {None: 1.0}),
            LearnerSpace("discriminant", "each", {200: 3.0, 30: 3.0}),
            LearnerSpace("discriminant", "joined", {400: 3.0, 60: 3.0}),
            LearnerSpace("discriminant", "many", {None: 20.0}),
            LearnerSpace("trees", "all", {500: 0.0}, _TREES | _CLASS_TREES),
        ],
        baseline_penalty=0.003,
    ),
    "regression": Preset(
        learners=[
            LearnerSpace("ridge", "both", {None: 0.1, 200: 0.3, 30: 0.1}),
            LearnerSpace("trees", "all", {500: 0.0}, _TREES | _NUMBER_TREES),
        ],
        baseline_penalty=0.1,
    ),
    "survival": Preset(
        learners=[
            LearnerSpace("ridge", "both", {None: 0.5}),
            LearnerSpace("ridge", "all", {200: 1.5}),
            LearnerSpace("trees", "all", {500: 0.0}, _TREES | _NUMBER_TREES),
        ],
        baseline_penalty=0.5,
    ),
}
