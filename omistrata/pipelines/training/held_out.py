"""Apply each fold's models to the patients that it held out."""

import numpy as np

from omistrata.actors.engine import Job
from omistrata.evaluation.predictions import HeldOut
from omistrata.models.outputs import Columns
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit
from omistrata.preprocessing.projection import ModelInputs

Judged = tuple[Columns, dict[str, Columns], dict[str, Columns]]


def held_out_rows(fold_fit: FoldFit) -> np.ndarray:
    """Clusters of different folds are paired up through all patients, so a clustering places everyone."""
    split = fold_fit.fold.split
    if not fold_fit.spec.params.type.supervised:
        return np.arange(len(split.train) + len(split.test))
    return split.test[fold_fit.spec.labels.known[split.test]]


def predict_held_out(trained: dict[FoldFit, FittedModel], runner: Runner) -> dict[FoldFit, HeldOut]:
    jobs = {
        fold_fit: Job(
            f"the predictions of {fold_fit}",
            _predict,
            (one.model, fold_fit.patients(rows), _hidden(fold_fit.spec)),
        )
        for fold_fit, one in trained.items()
        if len(rows := held_out_rows(fold_fit))
    }
    return {
        fold_fit: HeldOut(held_out_rows(fold_fit), *found) for fold_fit, found in runner.jobs("predict", jobs).items()
    }


def _hidden(spec: ModelSpec) -> list[str]:
    """The omics whose added value is scored."""
    return spec.omics if spec.requested and spec.params.type.supervised else []


def _predict(model: Model, patients: PatientData, hidden: list[str]) -> Judged:
    return judge(model, patients.inputs(model), hidden)


def judge(model: Model, inputs: ModelInputs, hidden: list[str]) -> Judged:
    """The model's columns; the same with each of the `hidden` omics left out; and its members' columns."""
    hidden = hidden if len(hidden) > 1 else []
    without = {name: model.columns(inputs.only(set(hidden) - {name})) for name in hidden}
    return model.columns(inputs), without, model.member_columns(inputs)
