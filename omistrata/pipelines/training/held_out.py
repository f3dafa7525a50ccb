"""Apply each fold's models to the patients that it held out."""

from dataclasses import replace
from typing import Any

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.evaluation.predictions import HeldOut
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.training.fit import FittedModels
from omistrata.pipelines.training.folds import FoldFit


def predict_held_out(fitted: FittedModels) -> dict[FoldFit, Deferred[HeldOut]]:
    """Each model's output for the held-out patients who have the outcome. A fit that has none is left out."""
    predictions: dict[FoldFit, Deferred[HeldOut]] = {}
    for fold_fit, fit in fitted.items():
        if len(rows := _held_out_rows(fold_fit)):
            strata = fold_fit.spec.labels.outcome.take(rows).stratum_names
            call = Call(_predict, fit.model, fold_fit.patients(rows), strata, _ablated_omics(fold_fit.spec))
            parts = Job("predict", f"the predictions of {fold_fit}", call, stored=True)
            predictions[fold_fit] = Call(_held_out, rows, parts)
    return predictions


def _held_out(rows: np.ndarray, parts: dict[str, Any]) -> HeldOut:
    return HeldOut(rows, **parts)


def _held_out_rows(fold_fit: FoldFit) -> np.ndarray:
    """Clusters of different folds are paired up through all patients, so a clustering places all of its own."""
    split = fold_fit.fold.split
    if not fold_fit.spec.params.type.supervised:
        return np.flatnonzero(fold_fit.spec.labels.known)
    return split.test[fold_fit.spec.labels.known[split.test]]


def _ablated_omics(spec: ModelSpec) -> list[str]:
    """The omics whose added value is scored, by hiding each in turn."""
    return spec.omics if spec.requested and spec.params.type.supervised and len(spec.omics) > 1 else []


def _predict(model: Model, patients: PatientData, strata: np.ndarray | None, ablated: list[str]) -> dict[str, Any]:
    """The fields of a `HeldOut` other than its rows."""
    inputs = replace(patients.inputs(model), strata=strata)
    without = {name: model.columns(inputs.only(set(ablated) - {name})) for name in ablated}
    return {"columns": model.columns(inputs), "without": without, "members": model.member_columns(inputs)}
