"""Heads: from encoded columns to what they add to the covariate model's scores. Each is stored as plain arrays.

`HEADS` holds the function that fits each one, from a `HeadData` and one draw of its space in
`omistrata.tune_spaces`.
"""

from collections.abc import Callable
from typing import Any

from omistrata.models.heads import distances, networks, simple, trees
from omistrata.models.heads.head import Head, HeadData

ANY_OUTCOME = ("gbdt", "linear")
HEADS: dict[str, Callable[[HeadData, dict[str, Any]], Head]] = {
    "gbdt": trees.fit_gbdt,
    "forest": trees.fit_forest,
    "adaboost": trees.fit_adaboost,
    "linear": simple.fit_linear,
    "naive-bayes": simple.fit_naive_bayes,
    "knn": distances.fit_knn,
    "svm": distances.fit_svm,
    "cnn": networks.fit_network,
    "dense": networks.fit_network,
}
