"""Apply each fold's models to the patients that it held out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from omistrata.actors.engine import Job
from omistrata.models.lens import Inputs
from omistrata.models.patients import Patients
from omistrata.models.predictor import Model
from omistrata.pipelines.folds import Unit
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.select import Trained

Columns = dict[str, Any]
Judged = tuple[Columns, dict[str, Columns], dict[str, Columns]]


@dataclass
class HeldOut:
    rows: np.ndarray
    columns: Columns
    without: dict[str, Columns] = field(default_factory=dict)  # with one omics hidden
    members: dict[str, Columns] = field(default_factory=dict)  # of an ensemble


def held_out_rows(unit: Unit) -> np.ndarray:
    """Clusters of different folds are paired up through all patients, so a clustering places everyone."""
    split = unit.fold.split
    if unit.entry.aims.type == "clustering":
        return np.arange(len(split.train) + len(split.test))
    return split.test[unit.entry.labels.known[split.test]]


def predict_held_out(trained: dict[Unit, Trained], runner: Runner) -> dict[Unit, HeldOut]:
    jobs = {
        unit: Job(
            f"the predictions of {unit}",
            _predict,
            (one.model, unit.patients(rows), unit.entry.omics if unit.entry.requested else []),
        )
        for unit, one in trained.items()
        if len(rows := held_out_rows(unit))
    }
    return {unit: HeldOut(held_out_rows(unit), *found) for unit, found in runner.jobs("predict", jobs).items()}


def _predict(model: Model, patients: Patients, hidden: list[str]) -> Judged:
    return judge(model, patients.inputs(model), hidden)


def judge(model: Model, inputs: Inputs, hidden: list[str]) -> Judged:
    """The model's columns; the same with each of the `hidden` omics left out; and its members' columns."""
    hidden = hidden if len(hidden) > 1 and model.type != "clustering" else []
    without = {name: model.columns(inputs.only(set(hidden) - {name})) for name in hidden}
    members = {name: model.describe(scores) for name, scores in model.predictor.members(inputs).items()}
    return model.columns(inputs), without, members
