"""Search each method's settings on its inner folds, and fit the best on all its training patients."""

from dataclasses import dataclass
from typing import Any

from omistrata.actors.engine import Job
from omistrata.methods.method import Aims, Method, Search
from omistrata.models.codebook import Codebook
from omistrata.models.late_fusion import base_scores
from omistrata.models.patients import Lesson
from omistrata.models.predictor import Fit, Model
from omistrata.models.search import Coded
from omistrata.pipelines.encode import Curves
from omistrata.pipelines.folds import Unit
from omistrata.pipelines.runner import Runner
from omistrata.threads import cores, in_order


@dataclass
class Trained:
    model: Model
    tables: dict[str, list[dict[str, Any]]]


def select(units: list[Unit], encoded: dict[Unit, tuple[Codebook, Curves]], runner: Runner) -> dict[Unit, Trained]:
    coded = dict(zip(encoded, in_order(lambda unit: _coded(unit, encoded[unit][0]), encoded, cores())))
    searches = {unit: Search(codebook, coded[unit], []) for unit, (codebook, _) in encoded.items()}
    trials = {}
    for unit, search in searches.items():
        method, aims = _anonymous(unit), unit.entry.aims
        for at, candidate in enumerate(method.candidates(aims)):
            trials[unit, at] = Job(
                f"the candidate {candidate} for {unit}", _try, (method, search.coded, candidate, aims)
            )
    for (unit, _), found in runner.jobs("search", trials, runner.engine.tune).items():
        searches[unit].trials += found
    fits = {}
    for unit in units:
        arguments = (
            _anonymous(unit),
            unit.lesson if unit.plans else unit.taught(),
            unit.entry.aims,
            searches.get(unit),
        )
        fits[unit] = Job(str(unit), _fit, arguments)
    trained = {}
    for unit, fit in runner.jobs("fit", fits).items():
        aims = unit.entry.aims
        model = Model.finish(
            fit, unit.entry.labels.outcome.take(unit.rows), aims.groups or 2, list(aims.times), aims.calls
        )
        trained[unit] = Trained(model, fit.tables | ({"curves": encoded[unit][1]} if unit in encoded else {}))
    return trained


def _anonymous(unit: Unit) -> Method:
    """The method without what cannot change its result, so that renaming it costs nothing."""
    return unit.entry.method.model_copy(update={"name": None, "omics": None})


def _coded(unit: Unit, codebook: Codebook) -> Coded:
    lesson = unit.lesson
    x = codebook.columns(codebook.codes(unit.patients(unit.rows).inputs(codebook)))
    widths = [] if codebook.projection else codebook.widths
    return Coded(x, widths, lesson.outcome, lesson.folds(), base_scores(lesson), lesson.seed)


def _try(method: Method, coded: Coded, candidate: dict[str, Any], aims: Aims) -> Any:
    return method.trial(coded, candidate, aims)


def _fit(method: Method, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
    return method.fit(lesson, aims, search)
