"""Tree heads: LightGBM, and scikit-learn's random forest and AdaBoost as arrays of nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.boosting import BoostedTrees, fit_boosted
from omistrata.models.heads.head import Head, HeadData, evidence
from omistrata.storage.records import stored
from omistrata.tune_spaces.heads import FOREST_MAX_SAMPLES, GBDT_FIXED

ensemble = lazy_import("sklearn.ensemble")
sklearn_tree = lazy_import("sklearn.tree")
shap = lazy_import("shap")


@stored("gbdt-head", fields="boosted")
@dataclass
class GbdtHead(Head):
    boosted: BoostedTrees

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.boosted.scores(x)

    def shap(self, x: np.ndarray) -> np.ndarray:
        return self.boosted.shap(x)


def fit_gbdt(sample: HeadData, settings: dict[str, Any]) -> Head:
    """Each split chooses among √columns, drawn from a share that each tree draws first."""
    share = min(1.0, sample.x.shape[1] ** -0.5 * settings["breadth"])
    fixed = {"num_leaves": 2 ** settings["max_depth"]} | GBDT_FIXED
    fixed |= {"feature_fraction": min(1.0, 2 * share), "feature_fraction_bynode": max(0.5, share)}
    watched = (other.x, other.outcome, other.offset) if (other := sample.watched) else None
    settings = fixed | {name: value for name, value in settings.items() if name != "breadth"}
    return GbdtHead(fit_boosted((sample.x, sample.outcome, sample.offset), settings, sample.seed, watched))


@stored("forest-head", fields="roots children features thresholds sizes votes prior")
@dataclass
class ForestHead(Head):
    """The nodes of all trees, end to end. Children count from their tree's root; a leaf's are −1."""

    roots: np.ndarray
    children: np.ndarray  # (nodes, 2)
    features: np.ndarray
    thresholds: np.ndarray
    sizes: np.ndarray
    votes: np.ndarray  # (nodes, classes); over the trees, they add up to probabilities
    prior: np.ndarray

    @classmethod
    def of(cls, trees: list[Any], votes: list[np.ndarray], sample: HeadData) -> "ForestHead":
        nodes = [tree.tree_ for tree in trees]
        widened = np.zeros((sum(map(len, votes)), sample.outcome.outputs), np.float32)
        widened[:, sample.counts > 0] = np.vstack(votes)
        return cls(
            np.cumsum([0, *(tree.node_count for tree in nodes[:-1])]),
            np.vstack([np.c_[tree.children_left, tree.children_right] for tree in nodes]).astype(np.int32),
            np.concatenate([tree.feature for tree in nodes]).astype(np.int32),
            np.concatenate([tree.threshold for tree in nodes]),
            np.concatenate([tree.weighted_n_node_samples for tree in nodes]).astype(np.float32),
            widened,
            sample.outcome.prior(),
        )

    def proba(self, x: np.ndarray) -> np.ndarray:
        x = np.nan_to_num(x).astype(np.float32)
        roots, patients = np.tile(self.roots, len(x)), np.repeat(np.arange(len(x)), len(self.roots))
        nodes, moving = roots.copy(), np.arange(len(roots))
        while len(moving := moving[self.children[nodes[moving], 0] >= 0]):
            at = nodes[moving]
            right = x[patients[moving], self.features[at]] > self.thresholds[at]
            nodes[moving] = roots[moving] + self.children[at, right.astype(int)]
        return self.votes[nodes.reshape(len(x), -1)].sum(axis=1, dtype=float)

    def scores(self, x: np.ndarray) -> np.ndarray:
        proba = [self.proba(part) for part in np.array_split(x, -(-len(x) // 1000))]
        return evidence(np.vstack(proba), self.prior, 0.01)

    def shap(self, x: np.ndarray) -> np.ndarray:
        """Tree SHAP of the probabilities, stretched to the scale of their logarithms."""
        trees = [
            {
                "children_left": self.children[nodes, 0],
                "children_right": self.children[nodes, 1],
                "children_default": self.children[nodes, 0],
                "features": self.features[nodes],
                "thresholds": self.thresholds[nodes],
                "values": self.votes[nodes].astype(float),
                "node_sample_weight": self.sizes[nodes].astype(float),
            }
            for nodes in np.split(np.arange(len(self.votes)), self.roots[1:])
        ]
        explainer = shap.TreeExplainer({"trees": trees})
        values = explainer.shap_values(np.nan_to_num(x).astype(np.float32), check_additivity=False)
        start, end = explainer.expected_value + 0.01, self.proba(x) + 0.01 + 1e-9
        values = values * (np.log(end / start) / (end - start))[:, None]
        return values - values.mean(axis=2, keepdims=True)


def fit_forest(sample: HeadData, settings: dict[str, Any]) -> Head:
    forest = ensemble.RandomForestClassifier(
        settings["trees"], min_samples_leaf=settings["leaf"], random_state=sample.seed
    )
    trees = (
        forest.set_params(max_samples=min(len(sample.x), FOREST_MAX_SAMPLES))
        .fit(sample.filled, sample.labels)
        .estimators_
    )
    return ForestHead.of(trees, [tree.tree_.value[:, 0] / len(trees) for tree in trees], sample)


def fit_adaboost(sample: HeadData, settings: dict[str, Any]) -> Head:
    tree = sklearn_tree.DecisionTreeClassifier(max_depth=settings["depth"], max_features="sqrt")
    model = ensemble.AdaBoostClassifier(tree, n_estimators=settings["trees"], random_state=sample.seed)
    model.fit(sample.filled, sample.labels)
    weights = model.estimator_weights_ / model.estimator_weights_.sum()
    calls = [np.eye(len(model.classes_))[tree.tree_.value[:, 0].argmax(axis=1)] for tree in model.estimators_]
    return ForestHead.of(model.estimators_, [weight * call for weight, call in zip(weights, calls)], sample)
