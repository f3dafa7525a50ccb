"""Turn the final fits into models that stand alone, in one more pass."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from omistrata.models.predictor import Model
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.runner import BlockRequest, Runner
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit
from omistrata.preprocessing.aggregators import BackProject, CollectSteps
from omistrata.preprocessing.blocks import BlockAggregator, SplitView
from omistrata.preprocessing.new_samples.distribution import CountMissing, Loadings, TrainingDistribution, Unscaled
from omistrata.preprocessing.new_samples.profiles import Profiles
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.projection import projections_of
from omistrata.preprocessing.sample_space import SampleSpacePCA


@dataclass
class ExportedModels:
    """Models whose projections act on features, with what prepares new patients for them.

    Attributes
    ----------
    omics_references : dict of str to OmicsReference
    models : dict of ModelSpec to Model
    """

    omics_references: dict[str, OmicsReference]
    models: dict[ModelSpec, Model]


def export(trained: dict[FoldFit, FittedModel], runner: Runner) -> ExportedModels:
    """Collect each omics' fitted steps and distribution, and move weights from principal components to features.

    Parameters
    ----------
    trained : dict of FoldFit to FittedModel
        The fits of the final split, which trains on every patient. Their models are copied.
    runner : Runner

    Returns
    -------
    ExportedModels
    """
    fold = next(iter(trained)).fold
    models = {fold_fit.spec: deepcopy(fitted.model) for fold_fit, fitted in trained.items()}
    on_components = [projection for projection in projections_of(list(models.values())) if projection.on_components]

    requests: dict[Any, BlockRequest] = {}
    for name, view in fold.views.items():
        for aggregator in _reference_aggregators(view, fold.pcas[name]):
            requests[name, type(aggregator)] = view, aggregator
    for projection in on_components:
        assert projection.weights is not None
        dual = fold.pcas[projection.omics].weights_on_patients(projection.weights)
        requests[projection] = fold.views[projection.omics], BackProject(dual)
    results = runner.scan("export", requests)

    for projection in on_components:
        projection.weights = results[projection]
        projection.on_components = False
    return ExportedModels({name: _reference(name, view, results) for name, view in fold.views.items()}, models)


def _reference_aggregators(view: SplitView, pca: SampleSpacePCA) -> list[BlockAggregator]:
    return [CollectSteps(), Profiles(), Loadings.of(view, pca), CountMissing(), Unscaled.for_limits(view)]


def _reference(name: str, view: SplitView, results: dict[Any, Any]) -> OmicsReference:
    *steps, scaler = results[name, CollectSteps]
    distribution = TrainingDistribution.of(
        view,
        scaler,
        subspace=results[name, Loadings],
        missingness=results[name, CountMissing],
        probed=results[name, Unscaled],
    )
    return OmicsReference.of(view, steps, scaler, results[name, Profiles], distribution)
