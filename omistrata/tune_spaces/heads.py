"""Settings of the heads."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt

from omistrata.tune_spaces.ranges import Range
from omistrata.tune_spaces.space import Space

SAMPLED_HEADS = ("gbdt", "cnn", "dense")  # even their default grids are sampled, and not tried whole
GBDT_FIXED = {"bagging_fraction": 0.8, "bagging_freq": 1, "max_bin": 31}
GBDT_RANGES = {
    "learning_rate": Range(low=0.03, high=0.3, log=True),
    "max_depth": Range(low=1, high=6),
    "min_data_in_leaf": Range(low=2, high=40, log=True),
    "breadth": Range(low=0.5, high=4.0, log=True),
}
GBDT_PATIENCE = 20  # rounds without a fall in the validation loss
GBDT_REFIT_ROUNDS = 1.2  # times the inner folds' mean, as the final fit has more patients
FOREST_MAX_SAMPLES = 2000  # patients drawn for each tree
DISTANCE_COMPONENTS = 48  # principal components on which kNN and SVM measure distance
DISTANCE_MAX_PATIENTS = 3000  # training patients whom they keep
DOWNSAMPLE_MIN_KEPT = 100  # of each class: one tiny class must not cost the others nearly all their patients
SMOTE_NEIGHBOURS = 5

Rate = Annotated[float, Field(ge=0, lt=1)]
Widths = Annotated[list[PositiveInt], Field(min_length=1)]


class GbdtSpace(Space):
    """Gradient-boosted trees. `rounds` is the most before early stopping; all but `breadth` are LightGBM's names."""

    rounds: list[PositiveInt] | Range = [300]
    learning_rate: list[PositiveFloat] | Range = [0.1]
    max_depth: list[Annotated[int, Field(ge=1, le=12)]] | Range = [3, 2]
    min_data_in_leaf: list[PositiveInt] | Range = [5, 15]
    breadth: list[PositiveFloat] | Range = [1.0, 2.0]  # columns tried at a split, in units of √columns
    extra_trees: list[bool] = [False, True]

    def widened(self) -> Self:
        """The space for a large budget: `GBDT_RANGES` in place of the default lists, where nothing was given."""
        return self.model_copy(
            update={name: values for name, values in GBDT_RANGES.items() if name not in self.model_fields_set}
        )


class ForestSpace(Space):
    """A random forest: its number of trees, and the fewest patients in a leaf."""

    trees: list[PositiveInt] | Range = [500]
    leaf: list[PositiveInt] | Range = [2]


class AdaBoostSpace(Space):
    """AdaBoost: its number of trees, and their depth."""

    trees: list[PositiveInt] | Range = [100]
    depth: list[PositiveInt] | Range = [1, 3]


class LinearSpace(Space):
    """Logistic, Cox or linear regression with a ridge penalty."""

    penalty: list[PositiveFloat] | Range = [0.3, 0.02, 2.0]  # as a share of the columns' total variance


class NaiveBayesSpace(Space):
    """Gaussian naive Bayes. `smoothing` times the columns' mean variance is added to every variance."""

    smoothing: list[PositiveFloat] | Range = [0.01, 0.3]


class KnnSpace(Space):
    """The vote of the nearest neighbours."""

    neighbours: list[PositiveInt] | Range = [10, 5, 20]


class SvmSpace(Space):
    """A support-vector machine with an RBF kernel. `C` is scikit-learn's."""

    C: list[PositiveFloat] | Range = [10, 0.1, 1, 5, 7]


class DenseSpace(Space):
    """A dense network: the widths of its hidden layers, and their dropout rate."""

    widths: list[Widths] = [[128, 64]]
    dropout: list[Rate] | Range = [0.3, 0.1, 0.6]


class CnnSpace(Space):
    """A 1-D convolution with so many `filters`, before a dense network."""

    widths: list[Widths] = [[32]]
    filters: list[PositiveInt] | Range = [8, 16]
    dropout: list[Rate] | Range = [0.3, 0.1, 0.6]
