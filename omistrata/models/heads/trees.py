"""Tree heads: LightGBM, and scikit-learn's random forest and AdaBoost as arrays of nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.boosting import BoostedTrees, BoostingData, fit_boosted
from omistrata.models.heads.head import Head, HeadData, evidence
from omistrata.storage.records import stored
from omistrata.tune_spaces.heads import FOREST_MAX_SAMPLES, GBDT_FIXED

ensemble = lazy_import("sklearn.ensemble")
sklearn_tree = lazy_import("sklearn.tree")
shap = lazy_import("shap")

PROBABILITY_FLOOR = 0.01  # so that a class without votes has a logarithm


@stored("gbdt-head", fields="boosted")
@dataclass
class GbdtHead(Head):
    """Gradient-boosted trees, which take an absent omics as missing values."""

    boosted: BoostedTrees

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.boosted.scores(x)

    def shap(self, x: np.ndarray) -> np.ndarray:
        return self.boosted.shap(x)


def fit_gbdt(data: HeadData, settings: dict[str, Any]) -> Head:
    """Boost trees. Each split chooses among `breadth` × √columns, drawn from a share that each tree draws first."""
    share = min(1.0, data.x.shape[1] ** -0.5 * settings["breadth"])
    fixed = {"num_leaves": 2 ** settings["max_depth"]} | GBDT_FIXED
    fixed |= {"feature_fraction": min(1.0, 2 * share), "feature_fraction_bynode": max(0.5, share)}
    validation = data.validation
    stopping = BoostingData(validation.x, validation.outcome, validation.offset) if validation else None
    settings = fixed | {name: value for name, value in settings.items() if name != "breadth"}
    return GbdtHead(fit_boosted(BoostingData(data.x, data.outcome, data.offset), settings, data.seed, stopping))


@stored("forest-head", fields="roots children features thresholds sizes votes prior")
@dataclass
class ForestHead(Head):
    """The nodes of all trees, end to end.

    Attributes
    ----------
    roots : ndarray of int, of shape (n_trees,)
    children : ndarray of int, of shape (n_nodes, 2)
        Left and right, counted from their tree's root; −1 for a leaf.
    features, thresholds : ndarray of shape (n_nodes,)
        A patient goes right if that column is above the threshold.
    sizes : ndarray of shape (n_nodes,)
        The weight of training patients in each node, for tree SHAP.
    votes : ndarray of shape (n_nodes, n_classes)
        Over a patient's leaves, they add up to probabilities.
    prior : ndarray of shape (n_classes,)
    """

    roots: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    sizes: np.ndarray
    votes: np.ndarray
    prior: np.ndarray

    @classmethod
    def of(cls, trees: list[Any], votes: list[np.ndarray], data: HeadData) -> "ForestHead":
        """From scikit-learn's trees, and each one's `votes` of shape (its nodes, the classes found in `data`)."""
        nodes = [tree.tree_ for tree in trees]
        widened = np.zeros((sum(map(len, votes)), data.outcome.outputs), np.float32)
        widened[:, data.counts > 0] = np.vstack(votes)
        return cls(
            roots=np.cumsum([0, *(tree.node_count for tree in nodes[:-1])]),
            children=np.vstack([np.c_[tree.children_left, tree.children_right] for tree in nodes]).astype(np.int32),
            features=np.concatenate([tree.feature for tree in nodes]).astype(np.int32),
            thresholds=np.concatenate([tree.threshold for tree in nodes]),
            sizes=np.concatenate([tree.weighted_n_node_samples for tree in nodes]).astype(np.float32),
            votes=widened,
            prior=data.outcome.prior(),
        )

    def proba(self, x: np.ndarray) -> np.ndarray:
        """Probabilities of shape (n_patients, n_classes)."""
        x = np.nan_to_num(x).astype(np.float32)
        # One walk for each patient and tree. All go down a level at a time, until each is at a leaf.
        roots = np.tile(self.roots, len(x))
        patients = np.repeat(np.arange(len(x)), len(self.roots))
        nodes = roots.copy()
        moving = np.arange(len(roots))
        while len(moving := moving[self.children[nodes[moving], 0] >= 0]):
            current = nodes[moving]
            right = x[patients[moving], self.features[current]] > self.thresholds[current]
            nodes[moving] = roots[moving] + self.children[current, right.astype(int)]
        return self.votes[nodes.reshape(len(x), -1)].sum(axis=1, dtype=float)

    def scores(self, x: np.ndarray) -> np.ndarray:
        proba = [self.proba(part) for part in np.array_split(x, -(-len(x) // 1000))]
        return evidence(np.vstack(proba), self.prior, PROBABILITY_FLOOR)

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
        start = explainer.expected_value + PROBABILITY_FLOOR
        end = self.proba(x) + PROBABILITY_FLOOR + 1e-9
        values = values * (np.log(end / start) / (end - start))[:, None]
        return values - values.mean(axis=2, keepdims=True)


def fit_forest(data: HeadData, settings: dict[str, Any]) -> Head:
    """A random forest (Breiman, 2001)."""
    forest = ensemble.RandomForestClassifier(
        settings["trees"], min_samples_leaf=settings["leaf"], random_state=data.seed
    )
    trees = (
        forest.set_params(max_samples=min(len(data.x), FOREST_MAX_SAMPLES)).fit(data.filled, data.labels).estimators_
    )
    return ForestHead.of(trees, [tree.tree_.value[:, 0] / len(trees) for tree in trees], data)


def fit_adaboost(data: HeadData, settings: dict[str, Any]) -> Head:
    """Multi-class AdaBoost (SAMME; Zhu et al., 2009), whose weighted votes stand for probabilities."""
    tree = sklearn_tree.DecisionTreeClassifier(max_depth=settings["depth"], max_features="sqrt")
    model = ensemble.AdaBoostClassifier(tree, n_estimators=settings["trees"], random_state=data.seed)
    model.fit(data.filled, data.labels)
    weights = model.estimator_weights_ / model.estimator_weights_.sum()
    calls = [np.eye(len(model.classes_))[tree.tree_.value[:, 0].argmax(axis=1)] for tree in model.estimators_]
    return ForestHead.of(model.estimators_, [weight * call for weight, call in zip(weights, calls)], data)
