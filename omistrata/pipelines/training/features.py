"""From shards to patients in memory: one pass for frames and rankings, and one that gathers few features."""

from typing import Any

import numpy as np

from omistrata.evaluation.splits import Split
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.runner import BlockRequest, Runner
from omistrata.pipelines.training.folds import FoldData, FoldFit, union
from omistrata.pipelines.training.views import complete
from omistrata.preprocessing.blocks import BlockAggregator, SplitView
from omistrata.preprocessing.feature_selection import GatherFeatures, MostVariable, Ranking
from omistrata.preprocessing.sample_space import Covariance, GramMatrix, RangeFinder
from omistrata.seeds import derive

VARIABLE = 2000  # places in the ranking by variance


def project(experiment: Experiment, specs: list[ModelSpec], splits: list[Split], runner: Runner) -> list[FoldFit]:
    folds = []
    for split in splits:
        view_factories = {
            name: view_factory for name, view_factory in experiment.view_factories.items() if view_factory.usable(split)
        }
        seen = {name: view_factory.view(split) for name, view_factory in view_factories.items()}
        rows = {name: view_factory.rows(split) for name, view_factory in view_factories.items()}
        folds.append(FoldData(split, derive(experiment.seed, split.repeat, split.fold), seen, rows))
    views = complete({(fold, name): view for fold in folds for name, view in fold.views.items()}, runner)
    fold_fits = [
        FoldFit.of(spec, fold, experiment.groups)
        for spec in specs
        for fold in folds
        if spec.saved or not fold.split.final
    ]
    requests: dict[Any, BlockRequest] = {
        key: (views[key], aggregator) for key, aggregator in _pca_aggregators(views, experiment, runner).items()
    }
    for fold_fit in fold_fits:
        for name in (
            name
            for encoder_config in fold_fit.encoder_configs
            if encoder_config.features
            for name in encoder_config.omics
        ):
            requests[fold_fit.fold, name, "variable"] = fold_fit.fold.views[name], MostVariable(VARIABLE)
        for name, screen in fold_fit.rankings_by_omics().items() if fold_fit.learner_configs else ():
            requests[fold_fit, name] = fold_fit.fold.views[name], screen
    for (owner, name, *variable), answer in runner.scan("project", requests).items():
        if isinstance(owner, FoldFit):
            parts = (np.split(part, len(owner.training_set.folds())) for part in (answer.features, answer.scores))
            owner.training_set.rankings_by_omics[name] = list(map(Ranking, *parts))
        elif variable:
            owner.variable[name] = answer.features[0]
        else:
            owner.pcas[name] = answer
    for fold_fit in fold_fits:
        fold_fit.choose_features()
    wanted = {fold: union([fold_fit.features for fold_fit in fold_fits if fold_fit.fold is fold]) for fold in folds}
    gathers = {
        (fold, name): (views[fold, name], GatherFeatures(some))
        for fold in folds
        for name, some in wanted[fold].items()
        if len(some)
    }
    for (fold, name), values in runner.scan("gather", gathers).items():
        fold.gathered[name] = wanted[fold][name], values
    return fold_fits


def _pca_aggregators(
    views: dict[tuple[FoldData, str], SplitView], experiment: Experiment, runner: Runner
) -> dict[tuple[FoldData, str], BlockAggregator]:
    basis, device = experiment.basis, runner.engine.hardware.device
    found: dict[tuple[FoldData, str], BlockAggregator] = {}
    sketches = {}
    for key, view in views.items():
        exact = len(view.columns) <= basis.exact_up_to
        if view.omics.n_features <= (view.training if exact else basis.rank):
            found[key] = Covariance()
        elif exact:
            found[key] = GramMatrix(None, device)
        else:
            sketches[key] = view, RangeFinder(basis.rank, derive(key[0].seed, "basis"), device)
    return found | {
        key: GramMatrix(found_basis, device) for key, found_basis in runner.scan("sketch", sketches).items()
    }
