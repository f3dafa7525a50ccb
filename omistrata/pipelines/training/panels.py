"""What a panel needs beyond other methods: the features that it may choose from, also as they were read."""

from dataclasses import dataclass, replace
from operator import getitem
from typing import Any

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.errors import InputError, examples
from omistrata.methods.panel import Panel
from omistrata.models.panel.candidates import RelativeModality
from omistrata.models.panel.model import PanelModel
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.training.features import rank_by_outcome
from omistrata.pipelines.training.folds import Features, FitPlan, FoldFit
from omistrata.preprocessing.assay import Assay, GatherAssay, MostStable, fewest_features
from omistrata.preprocessing.feature_selection import Ranking, take_turns
from omistrata.storage.matrix import OmicsMatrix
from omistrata.tune_spaces.panel import CANDIDATES, REFERENCE_FEATURES


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelFit(FoldFit):
    """A `FoldFit` whose features are a panel's candidates.

    Attributes
    ----------
    assays : dict of str to Deferred of Assay
        By omics. They are read only for the final fit, and for the omics in `stable`.
    stable : dict of str to Deferred of ndarray
        For each omics whose values are relative, the features that can serve as references.
    """

    assays: dict[str, Deferred[Assay]]
    stable: dict[str, Deferred[np.ndarray]]

    def patients(self, rows: np.ndarray) -> Call[PatientData]:
        relative = {
            name: (self.assays[name], self.fold.columns(name, rows), stable) for name, stable in self.stable.items()
        }
        return Call(_with_assays, super().patients(rows), relative)

    def tables(self, model: Deferred[Model]) -> dict[str, Deferred[list[dict[str, Any]]]]:
        return {"panel_folds": Call(_picked, model, {name: self.fold.views[name].omics for name in self.omics})}


def select_candidates(plan: FitPlan) -> PanelFit:
    """A panel, with the features that rank best in any inner fold. `auto` shares the rankings."""
    views = {name: plan.fold.views[name] for name in plan.omics}
    method = plan.spec.method
    assert isinstance(method, Panel)
    if method.size and method.size < (fewest := min(map(fewest_features, views.values()))):
        raise InputError(
            f"{method.label} of task {plan.spec.task!r} needs a `size` of {fewest} or more: the values of "
            f"{examples(views)} are relative to the rest of the sample, so a panel's features normalise each other."
        )
    rankings = {name: rank_by_outcome(plan, name) for name in views}
    stable: dict[str, Deferred[np.ndarray]] = {
        name: Call(_usable, Aggregate("project", view, MostStable(REFERENCE_FEATURES), stored=True))
        for name, view in views.items()
        if fewest_features(view) > 1
    }
    candidates = Job("gather", f"the features of {plan}", Call(_candidates, rankings, stable))
    features: Features = {name: Call(getitem, candidates, name) for name in views}
    assays: dict[str, Deferred[Assay]] = {
        name: Aggregate("gather", view, Call(GatherAssay, features[name])) for name, view in views.items()
    }
    return PanelFit(**vars(plan), rankings=rankings, features=features, assays=assays, stable=stable)


def _usable(ranking: Ranking) -> np.ndarray:
    return np.sort(ranking.features[np.isfinite(ranking.scores)])


def _candidates(rankings: dict[str, list[Ranking]], stable: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    parts = [stable, *(take_turns(dict(zip(rankings, of_fold)), CANDIDATES) for of_fold in zip(*rankings.values()))]
    return {name: np.unique(np.concatenate([part.get(name, np.empty(0, int)) for part in parts])) for name in rankings}


def _picked(model: Model, omics: dict[str, OmicsMatrix]) -> list[dict[str, Any]]:
    assert isinstance(model.predictor, PanelModel)
    return [
        {"omics": projection.omics, "feature": omics[projection.omics].features[position]}
        for projection in model.predictor.panel.projections
        for position in np.asarray(projection.features)
    ]


def _with_assays(patients: PatientData, relative: dict[str, tuple[Assay, np.ndarray, np.ndarray]]) -> PatientData:
    omics = dict(patients.omics)
    for name, (assay, columns, stable) in relative.items():
        omics[name] = RelativeModality(**vars(omics[name]), assay=assay, view_columns=columns, stable=stable)
    return replace(patients, omics=omics)
