"""How a record of an older model format becomes one of the next.

A migration takes one record's tag and fields, and gives the record that the next version would have
written. It must keep the model's predictions as they were.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Fields = dict[str, Any]


class StoredRecord(NamedTuple):
    """A record as a file holds it, before any class is built."""

    tag: str
    fields: Fields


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


_FIELDS_RENAMED_IN_2 = {
    "codebook": "encoder_model",
    "in_frame": "on_components",
    "lens": "projection",
    "lenses": "projections",
    "preparation": "normalisation",
    "projection": "factor_projection",
}
_FIELDS_ADDED_IN_2: dict[str, Fields] = {
    "normalisation": {"library_size": 1e6},
    "omics-reference": {"steps": [], "distribution": None},
    "pool": {"n_omics": None},
}


def _from_version_1(tag: str, fields: Fields) -> StoredRecord:
    tag = _TAGS_OF_VERSION_1[tag]
    fields = {_FIELDS_RENAMED_IN_2.get(name, name): value for name, value in fields.items()}
    if tag == "pool":
        fields["thresholds"] = np.full(len(fields["intercept"]), fields.pop("cutoff"))
    if tag == "model":
        fields = {"predictor": fields["predictor"], "outputs": _outputs_of_version_1(fields)}
    return StoredRecord(tag, fields | _FIELDS_ADDED_IN_2.get(tag, {}))


def _outputs_of_version_1(model: Fields) -> StoredRecord:
    """A model held the fields of every type of task."""
    scale = {"mean": model["mean"], "spread": model["spread"], "log_shift": None, "log_bias": 1.0}
    scale |= {"lowest": -np.inf, "highest": np.inf}
    risk = {name: model[name] for name in ("cut_points", "times", "hazard")}
    classes = {"classes": model["classes"], "call_weights": np.ones(len(model["classes"]))}
    return {
        "classification": StoredRecord("class-outputs", classes),
        "regression": StoredRecord("regression-outputs", {"scale": StoredRecord("target-scale", scale)}),
        "survival": StoredRecord("risk-outputs", risk | {"event_times": []}),
        "clustering": StoredRecord("cluster-outputs", {"clusters": model["classes"]}),
    }[model["type"]]


_FIELDS_ADDED_IN_3: dict[str, Fields] = {
    "risk-outputs": {"strata": [], "baselines": {}},
    "omics-reference": {"merges_repeats": False},
    "cluster-outputs": {"has_confidence": False},
}


def _from_version_2(tag: str, fields: Fields) -> StoredRecord:
    return StoredRecord(tag, fields | _FIELDS_ADDED_IN_3.get(tag, {}))


MIGRATIONS: dict[int, Callable[[str, Fields], StoredRecord]] = {1: _from_version_1, 2: _from_version_2}
MODEL_FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate(value: Any, version: int) -> Any:
    """Bring every record inside `value` from model format `version` to the current one."""
    for step in range(version, MODEL_FORMAT_VERSION):
        value = map_records(value, MIGRATIONS[step])
    return value


def map_records(value: Any, function: Callable[[str, Fields], Any]) -> Any:
    """Replace each record inside `value`, innermost first, by ``function(tag, fields)``."""
    if isinstance(value, StoredRecord):
        return function(value.tag, map_records(value.fields, function))
    if isinstance(value, dict):
        return {key: map_records(item, function) for key, item in value.items()}
    if isinstance(value, list) and set(map(type, value)) != {str}:  # a list of feature ids is long
        return [map_records(item, function) for item in value]
    return value
