"""Apply each fold's models to the patients that it held out."""

from typing import Any

import numpy as np

from omistrata.actors.engine import Job
from omistrata.evaluation.predictions import Folds, HeldOut
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit


def predict_held_out(fitted: dict[FoldFit, FittedModel], runner: Runner) -> dict[FoldFit, HeldOut]:
    """Each model's output for the held-out patients who have the outcome. A fit that has none is left out."""
    rows = {fold_fit: _held_out_rows(fold_fit) for fold_fit in fitted}
    jobs = {}
    for fold_fit, fit in fitted.items():
        if len(rows[fold_fit]):
            arguments = (fit.model, fold_fit.patients(rows[fold_fit]), _ablated_omics(fold_fit.spec))
            jobs[fold_fit] = Job(f"the predictions of {fold_fit}", _predict, arguments)
    return {fold_fit: HeldOut(rows[fold_fit], **parts) for fold_fit, parts in runner.jobs("predict", jobs).items()}


def with_predictions(earlier: dict[ModelSpec, Folds], predictions: dict[FoldFit, HeldOut]) -> dict[ModelSpec, Folds]:
    """Predictions by model and split, with those of more splits added."""
    joined = {spec: dict(folds) for spec, folds in earlier.items()}
    for fold_fit, held_out in predictions.items():
        joined.setdefault(fold_fit.spec, {})[fold_fit.fold.split] = held_out
    return joined


def _held_out_rows(fold_fit: FoldFit) -> np.ndarray:
    """Clusters of different folds are paired up through all patients, so a clustering places everyone."""
    split = fold_fit.fold.split
    if not fold_fit.spec.params.type.supervised:
        return np.arange(len(split.train) + len(split.test))
    return split.test[fold_fit.spec.labels.known[split.test]]


def _ablated_omics(spec: ModelSpec) -> list[str]:
    """The omics whose added value is scored, by hiding each in turn."""
    return spec.omics if spec.requested and spec.params.type.supervised and len(spec.omics) > 1 else []


def _predict(model: Model, patients: PatientData, ablated: list[str]) -> dict[str, Any]:
    """The fields of a `HeldOut` other than its rows."""
    inputs = patients.inputs(model)
    without = {name: model.columns(inputs.only(set(ablated) - {name})) for name in ablated}
    return {"columns": model.columns(inputs), "without": without, "members": model.member_columns(inputs)}
