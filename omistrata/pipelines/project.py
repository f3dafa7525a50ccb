"""From shards to patients in memory: one pass for frames and rankings, and one that gathers few features."""

from typing import Any

import numpy as np

from omistrata.models.frame import Covariance, Products, RangeFinder
from omistrata.models.scan import Question, View
from omistrata.models.screening import Gather, MostVariable, Ranking
from omistrata.models.seeds import derive
from omistrata.models.splits import Split
from omistrata.pipelines.design import Design, Entry
from omistrata.pipelines.folds import Fold, Unit, union
from omistrata.pipelines.runner import Ask, Runner
from omistrata.pipelines.views import complete

VARIABLE = 2000  # places in the ranking by variance


def project(design: Design, entries: list[Entry], splits: list[Split], runner: Runner) -> list[Unit]:
    folds = []
    for split in splits:
        viewers = {name: viewer for name, viewer in design.viewers.items() if viewer.usable(split)}
        seen = {name: viewer.view(split) for name, viewer in viewers.items()}
        rows = {name: viewer.rows(split) for name, viewer in viewers.items()}
        folds.append(Fold(split, derive(design.seed, split.repeat, split.fold), seen, rows))
    views = complete({(fold, name): view for fold in folds for name, view in fold.views.items()}, runner)
    units = [
        Unit.of(entry, fold, design.groups)
        for entry in entries
        for fold in folds
        if entry.saved or not fold.split.final
    ]
    asks: dict[Any, Ask] = {key: (views[key], question) for key, question in _frames(views, design, runner).items()}
    for unit in units:
        for name in (name for plan in unit.plans if plan.features for name in plan.omics):
            asks[unit.fold, name, "variable"] = unit.fold.views[name], MostVariable(VARIABLE)
        for name, screen in unit.screens().items() if unit.recipes else ():
            asks[unit, name] = unit.fold.views[name], screen
    for (owner, name, *variable), answer in runner.scan("project", asks).items():
        if isinstance(owner, Unit):
            parts = (np.split(part, len(owner.lesson.folds())) for part in (answer.features, answer.scores))
            owner.lesson.screens[name] = list(map(Ranking, *parts))
        elif variable:
            owner.variable[name] = answer.features[0]
        else:
            owner.frames[name] = answer
    for unit in units:
        unit.choose_features()
    wanted = {fold: union([unit.features for unit in units if unit.fold is fold]) for fold in folds}
    gathers = {
        (fold, name): (views[fold, name], Gather(some))
        for fold in folds
        for name, some in wanted[fold].items()
        if len(some)
    }
    for (fold, name), values in runner.scan("gather", gathers, keep=lambda _: False).items():
        fold.gathered[name] = wanted[fold][name], values
    return units


def _frames(views: dict[tuple[Fold, str], View], design: Design, runner: Runner) -> dict[tuple[Fold, str], Question]:
    basis, device = design.basis, runner.engine.hardware.device
    found: dict[tuple[Fold, str], Question] = {}
    sketches = {}
    for key, view in views.items():
        exact = len(view.columns) <= basis.exact_up_to
        if view.omics.width <= (view.training if exact else basis.rank):
            found[key] = Covariance()
        elif exact:
            found[key] = Products(None, device)
        else:
            sketches[key] = view, RangeFinder(basis.rank, derive(key[0].seed, "basis"), device)
    return found | {key: Products(found_basis, device) for key, found_basis in runner.scan("sketch", sketches).items()}
