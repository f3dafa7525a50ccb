"""Turn the final fits into models that stand alone, in one more pass."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from operator import getitem
from typing import Any

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.actors.local import LocalEngine
from omistrata.models.panel.model import PanelModel
from omistrata.models.predictor import Model
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.training.fit import FittedModels
from omistrata.pipelines.training.folds import FoldFit
from omistrata.pipelines.training.panels import PanelFit
from omistrata.preprocessing.aggregators import BackProject, CollectSteps
from omistrata.preprocessing.assay import Assay, assay_name
from omistrata.preprocessing.blocks import BlockAggregator, Nothing, SplitView
from omistrata.preprocessing.new_samples.distribution import CountMissing, Loadings, TrainingDistribution, Unscaled
from omistrata.preprocessing.new_samples.missingness import TrainingMissingness
from omistrata.preprocessing.new_samples.probabilistic_pca import ProbabilisticPCA
from omistrata.preprocessing.new_samples.profiles import Profile, Profiles
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.projection import LinearProjection, projections_of
from omistrata.preprocessing.sample_space import Covariance, SampleSpacePCA


@dataclass
class ExportedModels:
    """Models whose projections act on features, with what prepares new patients for them.

    Attributes
    ----------
    omics_references : dict of str to Deferred of OmicsReference
    models : dict of ModelSpec to Deferred of Model
    assay_references : dict of ModelSpec to Deferred of dict of str to OmicsReference
        A panel reads its own features as omics of their own, each under its `assay_name`.
    """

    omics_references: dict[str, Deferred[OmicsReference]]
    models: dict[ModelSpec, Deferred[Model]]
    assay_references: dict[ModelSpec, Deferred[dict[str, OmicsReference]]] = field(default_factory=dict)

    def references_for(self, specs: list[ModelSpec]) -> Deferred[dict[str, OmicsReference]]:
        """The reference of each omics, and those of the panels among these models of one task."""
        of_panels = [self.assay_references[spec] for spec in specs if spec in self.assay_references]
        return Call(_merged, [self.omics_references, *of_panels])

    def omics_of(self, spec: ModelSpec) -> list[str] | Deferred[list[str]]:
        """The names of the references that a model reads."""
        return Call(list, self.assay_references[spec]) if spec in self.assay_references else spec.omics


def export(final: FittedModels) -> ExportedModels:
    """Collect each omics' fitted steps and distribution, and move weights from principal components to features.

    Parameters
    ----------
    final : dict
        The fits of the final split, which trains on every patient.

    Returns
    -------
    ExportedModels
    """
    fold = next(iter(final)).fold
    references = {name: _omics_reference(name, view, fold.pcas[name]) for name, view in fold.views.items()}
    exported = ExportedModels(references, {})
    for fold_fit, fit in final.items():
        spec = fold_fit.spec
        if isinstance(fold_fit, PanelFit):
            panel = Job("export", f"the assay of {fold_fit}", Call(_panel, fit.model, fold_fit.assays, spec.label))
            exported.models[spec], exported.assay_references[spec] = Call(getitem, panel, 0), Call(getitem, panel, 1)
        else:
            exported.models[spec] = _model(fold_fit, fit.model)
    return exported


def _merged(parts: list[dict[str, OmicsReference]]) -> dict[str, OmicsReference]:
    return {name: reference for part in parts for name, reference in part.items()}


def _panel(model: Model, assays: dict[str, Assay], label: str) -> tuple[Model, dict[str, OmicsReference]]:
    """A panel that reads nothing but its own features, and their references, as if no others had been measured."""
    predictor = model.predictor
    assert isinstance(predictor, PanelModel)
    projections, references = [], {}
    for projection in predictor.panel.projections:
        assert projection.features is not None
        name = assay_name(projection.omics, label)
        view = assays[projection.omics].named_view(projection.features)
        references[name] = _omics_reference(name, view, Aggregate("project", view, Covariance()))
        projections.append(LinearProjection(name, np.arange(projection.n_columns)))
    pools = [replace(pool, omics=[assay_name(name, label) for name in pool.omics]) for pool in predictor.pools]
    alone = PanelModel(predictor.covariate_model, replace(predictor.panel, projections=projections), pools)
    return replace(model, predictor=alone), Runner(LocalEngine(workers=1)).compute(references)


def _omics_reference(omics: str, view: SplitView, pca: Deferred[SampleSpacePCA]) -> Deferred[OmicsReference]:
    loadings = Job("export", f"the leading components of {omics}", Call(Loadings.of, view, pca))
    aggregators: list[Any] = [CollectSteps(), Profiles(), loadings, CountMissing(), Unscaled.for_limits(view)]
    found: list[Aggregate[Any]] = [Aggregate("export", view, aggregator) for aggregator in aggregators]
    return Job("export", f"the distribution of {omics}", Call(_reference, view, *found))


def _reference(
    view: SplitView,
    fitted_steps: list[Any],
    profile: Profile,
    subspace: ProbabilisticPCA,
    missingness: TrainingMissingness,
    probed: np.ndarray,
) -> OmicsReference:
    *steps, scaler = fitted_steps
    distribution = TrainingDistribution.of(view, scaler, subspace, missingness, probed)
    return OmicsReference.of(view, steps, scaler, profile, distribution)


def _model(fold_fit: FoldFit, model: Deferred[Model]) -> Deferred[Model]:
    fold, name = fold_fit.fold, f"the weights of {fold_fit}"
    aggregators = Job("export", name, Call(_back_projections, model, {one: fold.pcas[one] for one in fold_fit.omics}))
    weights: dict[str, Aggregate[Any]] = {
        omics: Aggregate("export", fold.views[omics], Call(getitem, aggregators, omics)) for omics in fold_fit.omics
    }
    return Job("export", name, Call(_on_features, model, weights))


def _on_components(model: Model, omics: str) -> list[tuple[LinearProjection, np.ndarray]]:
    """The projections on one omics' principal components, with their weights."""
    of_omics = [one for one in projections_of(model) if one.omics == omics and one.on_components]
    return [(projection, projection.weights) for projection in of_omics if projection.weights is not None]


def _back_projections(model: Model, pcas: dict[str, SampleSpacePCA]) -> dict[str, BlockAggregator]:
    """For each omics, the pass that gives the weights on features of all its projections, side by side."""
    aggregators: dict[str, BlockAggregator] = {}
    for omics, pca in pcas.items():
        duals = [pca.weights_on_patients(weights) for _, weights in _on_components(model, omics)]
        aggregators[omics] = BackProject(np.hstack(duals)) if duals else Nothing()
    return aggregators


def _on_features(model: Model, side_by_side: dict[str, np.ndarray]) -> Model:
    model = deepcopy(model)
    for omics, on_features in side_by_side.items():
        start = 0
        for projection, weights in _on_components(model, omics):
            projection.weights = np.ascontiguousarray(on_features[:, start : start + weights.shape[1]])
            projection.on_components = False
            start += weights.shape[1]
    return model
