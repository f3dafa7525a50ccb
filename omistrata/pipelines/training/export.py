"""Turn the final fits into models that stand alone, in one more pass."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.models.predictor import Model
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.runner import BlockRequest, Runner
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit
from omistrata.preprocessing.aggregators import BackProject, Scalers
from omistrata.preprocessing.blocks import BlockAggregator, SplitView
from omistrata.preprocessing.new_samples.probabilistic_pca import component_count
from omistrata.preprocessing.new_samples.reference import (
    CALIBRATION_PATIENTS,
    Gaps,
    Loadings,
    OmicsReference,
    Profiles,
    TrainingDistribution,
    Unscaled,
    probe_of,
)
from omistrata.preprocessing.projection import projections_of
from omistrata.preprocessing.sample_space import SampleSpacePCA


@dataclass
class ExportedModels:
    omics_references: dict[str, OmicsReference]
    models: dict[ModelSpec, Model]


def export(trained: dict[FoldFit, FittedModel], runner: Runner) -> ExportedModels:
    """`trained` holds the units of the final split."""
    fold, models = next(iter(trained)).fold, {fold_fit.spec: deepcopy(one.model) for fold_fit, one in trained.items()}
    requests: dict[Any, BlockRequest] = {
        (name, type(aggregator)): (view, aggregator)
        for name, view in fold.views.items()
        for aggregator in _aggregators(view, fold.pcas[name])
    }
    for projection in projections_of(list(models.values())):
        if projection.on_components and projection.weights is not None:
            dual = fold.pcas[projection.omics].dual[:, : len(projection.weights)] @ projection.weights
            requests[projection] = fold.views[projection.omics], BackProject(dual)
    answers = runner.scan("export", requests)
    for projection in projections_of(list(models.values())):
        if projection.on_components:
            projection.weights, projection.on_components = answers[projection], False
    omics_references = {}
    for name, view in fold.views.items():
        scaler = answers[name, Scalers]
        distribution = TrainingDistribution.of(
            view, scaler, *(answers[name, kind] for kind in (Loadings, Gaps, Unscaled))
        )
        omics_references[name] = OmicsReference.of(view, scaler, answers[name, Profiles], distribution)
    return ExportedModels(omics_references, models)


def _aggregators(view: SplitView, pca: SampleSpacePCA) -> list[BlockAggregator]:
    """What an `OmicsReference` is made from."""
    scores = pca.coordinates[: view.training, : component_count(view.training, view.omics.n_features)]
    scores = scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-12)
    probed = Unscaled(probe_of(view.omics.n_features), -(-view.training // CALIBRATION_PATIENTS))
    return [Scalers(), Profiles(), Loadings(scores), Gaps(), probed]
