"""How a record of an older model format becomes one of the next.

A migration takes one record's tag and fields, and gives the tag and fields that the next version would have
written. It must keep the model's predictions as they were.
"""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

# Version 1 named a record by its module and class.
_TAGS_OF_VERSION_1 = {
    "boosting.Boosted": "boosted-trees",
    "codebook.Codebook": "multi-omics-encoder",
    "codebook.Encoder": "encoder",
    "codebook.Projection": "factor-projection",
    "composition.Composition": "encoder-and-head",
    "covariates.Base": "covariate-model",
    "covariates.Coding": "covariate-encoding",
    "export.Assay": "omics-reference",
    "grouping.Grouping": "cluster-assignment",
    "heads.distances.Neighbours": "knn-head",
    "heads.distances.SupportVectors": "svm-head",
    "heads.networks.NetworkHead": "network-head",
    "heads.networks.Stack": "stacked-head",
    "heads.networks.Tempered": "calibrated-head",
    "heads.simple.LinearHead": "linear-head",
    "heads.simple.NaiveBayes": "naive-bayes-head",
    "heads.trees.Forest": "forest-head",
    "heads.trees.Gbdt": "gbdt-head",
    "late_fusion.LateFusion": "late-fusion",
    "late_fusion.Plain": "additive-model",
    "learners.Learner": "learner",
    "lens.Lens": "linear-projection",
    "linear.Linear": "linear",
    "network.Network": "network",
    "pooling.Pool": "pool",
    "predictor.Model": "model",
    "preparation.Preparation": "normalisation",
    "scaling.Scaler": "scaler",
}


def _from_version_1(tag: str, fields: Fields) -> tuple[str, Fields]:
    return _TAGS_OF_VERSION_1[tag], fields


MIGRATIONS: dict[int, Callable[[str, Fields], tuple[str, Fields]]] = {1: _from_version_1}
MODEL_FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate(tag: str, fields: Fields, version: int) -> tuple[str, Fields]:
    """Bring one record from model format `version` to the current one."""
    for step in range(version, MODEL_FORMAT_VERSION):
        tag, fields = MIGRATIONS[step](tag, fields)
    return tag, fields
