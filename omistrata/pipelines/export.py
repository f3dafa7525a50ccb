"""Turn the final fits into models that stand alone, in one more pass."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.models.export import (
    CALIBRATION_PATIENTS,
    Assay,
    BackProject,
    Distribution,
    Gaps,
    Loadings,
    Profiles,
    Scalers,
    Unscaled,
    probe_of,
)
from omistrata.models.frame import Frame
from omistrata.models.lens import lenses_of
from omistrata.models.predictor import Model
from omistrata.models.scan import Question, View
from omistrata.models.subspace import component_count
from omistrata.pipelines.design import Entry
from omistrata.pipelines.folds import Unit
from omistrata.pipelines.runner import Ask, Runner
from omistrata.pipelines.select import Trained


@dataclass
class Exported:
    assays: dict[str, Assay]
    models: dict[Entry, Model]


def export(trained: dict[Unit, Trained], runner: Runner) -> Exported:
    """`trained` holds the units of the final split."""
    fold, models = next(iter(trained)).fold, {unit.entry: deepcopy(one.model) for unit, one in trained.items()}
    asks: dict[Any, Ask] = {
        (name, type(question)): (view, question)
        for name, view in fold.views.items()
        for question in _questions(view, fold.frames[name])
    }
    for lens in lenses_of(list(models.values())):
        if lens.in_frame and lens.weights is not None:
            dual = fold.frames[lens.omics].dual[:, : len(lens.weights)] @ lens.weights
            asks[lens] = fold.views[lens.omics], BackProject(dual)
    answers = runner.scan("export", asks, keep=lambda _: False)
    for lens in lenses_of(list(models.values())):
        if lens.in_frame:
            lens.weights, lens.in_frame = answers[lens], False
    assays = {}
    for name, view in fold.views.items():
        scaler = answers[name, Scalers]
        distribution = Distribution.of(view, scaler, *(answers[name, kind] for kind in (Loadings, Gaps, Unscaled)))
        assays[name] = Assay.of(view, scaler, answers[name, Profiles], distribution)
    return Exported(assays, models)


def _questions(view: View, frame: Frame) -> list[Question]:
    """What an `Assay` is made from."""
    scores = frame.coordinates[: view.training, : component_count(view.training, view.omics.width)]
    scores = scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-12)
    probed = Unscaled(probe_of(view.omics.width), -(-view.training // CALIBRATION_PATIENTS))
    return [Scalers(), Profiles(), Loadings(scores), Gaps(), probed]
