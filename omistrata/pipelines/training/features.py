"""From shards to patients in memory: one pass for principal components and rankings, one for the selected features."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.models.fusion.residual_ranking import by_inner_fold, residual_rankings
from omistrata.pipelines.runner import BlockRequest, Runner
from omistrata.pipelines.training.folds import (
    NO_FEATURES,
    Features,
    FitPlan,
    FoldData,
    FoldFit,
    FoldViews,
    GatheredFeatures,
)
from omistrata.preprocessing.blocks import BlockAggregator
from omistrata.preprocessing.feature_selection import GatherFeatures, MostVariable, Ranking
from omistrata.preprocessing.sample_space import Covariance, GramMatrix, RangeFinder, SampleSpacePCA
from omistrata.seeds import derive
from omistrata.study.compute import Basis

RANKED_BY_VARIANCE = 2000  # features of each omics
RANKED_BY_OUTCOME = 500  # features of each omics, for each output and inner fold


@dataclass(frozen=True)
class OmicsSummaries:
    """What one pass over all features finds. Each inner dict is by omics.

    Attributes
    ----------
    pcas : dict of FoldViews to dict of str to SampleSpacePCA
    by_variance : dict of FoldViews to dict of str to ndarray of int
        The most variable features first.
    rankings : dict of FitPlan to dict of str to list of Ranking
        Features by their association with the outcome, for each inner fold.
    """

    pcas: dict[FoldViews, dict[str, SampleSpacePCA]]
    by_variance: dict[FoldViews, Features]
    rankings: dict[FitPlan, dict[str, list[Ranking]]]


def fit_pcas_and_rankings(folds: list[FoldViews], plans: list[FitPlan], basis: Basis, runner: Runner) -> OmicsSummaries:
    """Fit each split's principal components, and the rankings of features that its models need, in one pass."""
    requests: dict[tuple[str, Any, str], BlockRequest] = {
        ("pca", fold, name): (fold.views[name], aggregator)
        for (fold, name), aggregator in _pca_aggregators(folds, basis, runner).items()
    }
    for plan in plans:
        for name in [name for config in plan.encoder_configs if config.features for name in config.omics]:
            requests["variance", plan.fold, name] = plan.fold.views[name], MostVariable(RANKED_BY_VARIANCE)
        if plan.learner_configs:
            columns = {name: plan.fold.columns(name, plan.rows) for name in plan.omics}
            aggregators = residual_rankings(plan.training_set, plan.fold.views, columns, RANKED_BY_OUTCOME)
            requests |= {("outcome", plan, name): (plan.fold.views[name], aggregators[name]) for name in plan.omics}

    pcas: dict[FoldViews, dict[str, SampleSpacePCA]] = {fold: {} for fold in folds}
    by_variance: dict[FoldViews, Features] = {fold: {} for fold in folds}
    rankings: dict[FitPlan, dict[str, list[Ranking]]] = {plan: {} for plan in plans}
    for (kind, owner, name), result in runner.scan("project", requests).items():
        if kind == "pca":
            pcas[owner][name] = result
        elif kind == "variance":
            by_variance[owner][name] = result.features[0]
        else:
            rankings[owner][name] = by_inner_fold(result, owner.training_set)
    return OmicsSummaries(pcas, by_variance, rankings)


def select_features(plans: list[FitPlan], summaries: OmicsSummaries) -> dict[FitPlan, Features]:
    """For each model, the features that its encoders read, or that its learners select in any inner fold."""
    selected = {}
    for plan in plans:
        rankings = summaries.rankings[plan]
        parts = [dict.fromkeys(plan.omics, NO_FEATURES)]
        parts += [
            plan.fold.encoder_features(config, summaries.by_variance[plan.fold]) for config in plan.encoder_configs
        ]
        for of_inner_fold in zip(*rankings.values()):
            parts += [config.select(dict(zip(rankings, of_inner_fold))) for config in plan.learner_configs]
        selected[plan] = _union(parts)
    return selected


def gather_features(selected: dict[FitPlan, Features], summaries: OmicsSummaries, runner: Runner) -> list[FoldFit]:
    """Read the selected features' values, once for all the models of a split."""
    wanted = {
        fold: _union(features for plan, features in selected.items() if plan.fold is fold) for fold in summaries.pcas
    }
    requests = {
        (fold, name): (fold.views[name], GatherFeatures(features))
        for fold, by_omics in wanted.items()
        for name, features in by_omics.items()
        if len(features)
    }
    gathered: dict[FoldViews, dict[str, GatheredFeatures]] = {fold: {} for fold in wanted}
    for (fold, name), values in runner.scan("gather", requests).items():
        gathered[fold][name] = GatheredFeatures(wanted[fold][name], values)
    data = {
        fold: FoldData(
            **vars(fold), pcas=summaries.pcas[fold], by_variance=summaries.by_variance[fold], gathered=gathered[fold]
        )
        for fold in wanted
    }
    return [
        FoldFit(
            spec=plan.spec,
            fold=data[plan.fold],
            rows=plan.rows,
            training_set=replace(plan.training_set, rankings_by_omics=summaries.rankings[plan]),
            encoder_configs=plan.encoder_configs,
            features=features,
        )
        for plan, features in selected.items()
    ]


def _union(parts: Iterable[Features]) -> Features:
    by_omics = defaultdict(list)
    for part in parts:
        for name, features in part.items():
            by_omics[name].append(features)
    return {name: np.unique(np.concatenate(features)) for name, features in by_omics.items()}


def _pca_aggregators(
    folds: list[FoldViews], basis: Basis, runner: Runner
) -> dict[tuple[FoldViews, str], BlockAggregator]:
    """The cheapest way to each view's PCA. With many patients, an extra pass first finds a subspace to work in."""
    device = runner.engine.hardware.device
    aggregators: dict[tuple[FoldViews, str], BlockAggregator] = {}
    sketches = {}
    for fold in folds:
        for name, view in fold.views.items():
            exact = len(view.columns) <= basis.exact_up_to
            if view.omics.n_features <= (view.training if exact else basis.rank):
                aggregators[fold, name] = Covariance()
            elif exact:
                aggregators[fold, name] = GramMatrix(None, device)
            else:
                sketches[fold, name] = view, RangeFinder(basis.rank, derive(fold.seed, "basis"), device)
    subspaces = runner.scan("sketch", sketches)
    return aggregators | {key: GramMatrix(subspace, device) for key, subspace in subspaces.items()}
