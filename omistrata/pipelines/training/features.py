"""From shards to patients in memory: one pass for principal components and rankings, one for the selected features."""

from operator import getitem

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.models.fusion.learners import LearnerConfig
from omistrata.models.fusion.residual_ranking import by_inner_fold, residual_ranking
from omistrata.models.hardware import Hardware
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.training.folds import Features, FitPlan, FoldData, FoldFit, FoldViews
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.feature_selection import Ranking
from omistrata.preprocessing.sample_space import Covariance, GramMatrix, RangeFinder, SampleSpacePCA, random_start
from omistrata.seeds import derive
from omistrata.study.compute import Basis

RANKED_BY_OUTCOME = 500  # features of each omics, for each output and inner fold

Rankings = dict[str, Deferred[list[Ranking]]]  # by omics, then by inner fold


def fit_pcas(fold: FoldViews, basis: Basis, hardware: Hardware) -> FoldData:
    """A split, with the principal components of each omics."""
    pcas = {name: _pca(view, basis, derive(fold.seed, "basis"), hardware) for name, view in fold.views.items()}
    return FoldData(**vars(fold), pcas=pcas)


def select_features(plan: FitPlan) -> FoldFit:
    """A model, with the features that its encoders read, or that its learners select in any inner fold."""
    parts: dict[str, list[Deferred[np.ndarray]]] = {name: [] for name in plan.omics}
    for config in plan.encoder_configs:
        for name, features in plan.fold.encoder_features(config).items():
            parts[name] += [features] if features else []
    rankings: Rankings = {}
    if plan.learner_configs:
        rankings = {name: rank_by_outcome(plan, name) for name in plan.omics}
        selected = Job("gather", f"the features of {plan}", Call(_selected, plan.learner_configs, rankings))
        for name in plan.omics:
            parts[name].append(Call(getitem, selected, name))
    read: Features = {
        name: Call(_union, of_omics) if len(of_omics) > 1 else next(iter(of_omics), None)
        for name, of_omics in parts.items()
    }
    return FoldFit(**vars(plan), rankings=rankings, features=read)


def _pca(view: SplitView, basis: Basis, seed: int, hardware: Hardware) -> Deferred[SampleSpacePCA]:
    """The cheapest way to a view's PCA. With many patients, an extra pass first finds a subspace to work in."""
    exact = len(view.columns) <= basis.exact_up_to
    if view.omics.n_features <= (view.training if exact else basis.rank):
        return Aggregate("project", view, Covariance(), stored=True)
    subspace: Deferred[np.ndarray] | None = None
    if not exact:
        start = Job("sketch", "the start of a subspace", Call(random_start, view.training, basis.rank, seed))
        subspace = Aggregate("sketch", view, Call(RangeFinder, start, hardware.device), stored=True, hardware=hardware)
    return Aggregate("project", view, Call(GramMatrix, subspace, hardware.device), stored=True, hardware=hardware)


def rank_by_outcome(plan: FitPlan, omics: str) -> Deferred[list[Ranking]]:
    """An omics' features, as each inner fold ranks them against what the covariates leave unexplained."""
    view = plan.fold.views[omics]
    columns = plan.fold.columns(omics, plan.rows)
    aggregator = Call(residual_ranking, plan.training_set, plan.offsets, columns, view.training, RANKED_BY_OUTCOME)
    ranking: Aggregate[Ranking] = Aggregate(
        "project", view, Job("project", f"the residuals of {plan}", aggregator), stored=True
    )
    return Call(by_inner_fold, ranking, len(plan.training_set.folds()))


def _selected(configs: list[LearnerConfig], rankings: dict[str, list[Ranking]]) -> dict[str, np.ndarray]:
    by_learner = [
        config.select(dict(zip(rankings, of_fold))) for of_fold in zip(*rankings.values()) for config in configs
    ]
    return {name: _union([features[name] for features in by_learner if name in features]) for name in rankings}


def _union(parts: list[np.ndarray]) -> np.ndarray:
    return np.unique(np.concatenate([np.empty(0, int), *parts]))
