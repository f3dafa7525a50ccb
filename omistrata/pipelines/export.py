"""Turn the final fits into models that stand alone, in one more pass."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from omistrata.models.export import Assay, BackProject, Profiles, Scalers
from omistrata.models.lens import lenses_of
from omistrata.models.predictor import Model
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
        (name, ask): (view, ask()) for name, view in fold.views.items() for ask in (Scalers, Profiles)
    }
    for lens in lenses_of(list(models.values())):
        if lens.in_frame and lens.weights is not None:
            dual = fold.frames[lens.omics].dual[:, : len(lens.weights)] @ lens.weights
            asks[lens] = fold.views[lens.omics], BackProject(dual)
    answers = runner.scan("export", asks, keep=lambda _: False)
    for lens in lenses_of(list(models.values())):
        if lens.in_frame:
            lens.weights, lens.in_frame = answers[lens], False
    assays = {
        name: Assay.of(view, answers[name, Scalers], answers[name, Profiles]) for name, view in fold.views.items()
    }
    return Exported(assays, models)
