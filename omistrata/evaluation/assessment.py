"""One method's scores on a task with an outcome, beside the references, and what may be claimed of it."""

from dataclasses import dataclass, field
from typing import Any

from omistrata.evaluation.added_signal import LEVEL
from omistrata.evaluation.metrics import Draws
from omistrata.evaluation.predictions import Folds, Predictions, repeats
from omistrata.evaluation.scoring import Scorer

COMPARED = ("baseline", "no omics")  # the references that every method is compared with


@dataclass
class Details:
    """What a task type reports of a method beyond its scores.

    Attributes
    ----------
    metrics : dict
        For the method's part of metrics.json.
    tables : dict of str to list of dict
        Rows, by table.
    notes, warnings : list of str
    """

    metrics: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Assessment:
    """Everything that is reported of one method.

    Attributes
    ----------
    metrics : dict
        Its scores and comparisons.
    predictions : list of Predictions
        One for each repeat.
    members : dict of str to list of Predictions
        Those of an ensemble's base models.
    details : Details
    """

    metrics: dict[str, Any]
    predictions: list[Predictions]
    members: dict[str, list[Predictions]] = field(default_factory=dict)
    details: Details = field(default_factory=Details)


def assess_reference(scorer: Scorer, label: str) -> Assessment:
    """The baseline gets every score, and the other references those by which methods are compared."""
    predictions = repeats(scorer.references[label])
    draws = scorer.everything(predictions) if label == "baseline" else scorer.reference_draws[label]
    return Assessment(scorer.intervals(draws, predictions[0].rows), predictions)


def assess_method(scorer: Scorer, folds: Folds) -> Assessment:
    """Score the held-out predictions of a method that the study lists, and compare them with the references'.

    The omics add if the score test says so and the method's score is also the better one.
    """
    predictions = repeats(folds)
    first_fold = next(iter(folds.values()))
    rows = predictions[0].rows
    references = scorer.reference_draws
    draws = scorer.everything(predictions)
    p = scorer.omics_add_p(predictions)
    without = {
        name: repeats({split: held_out.hiding(name) for split, held_out in folds.items()})
        for name in first_fold.without
    }
    members = {
        name: repeats({split: held_out.member(name) for split, held_out in folds.items()})
        for name in first_fold.members
    }
    metrics = scorer.intervals(draws, rows) | {
        "omics_add": p < LEVEL and _is_better(draws, references["no omics"], scorer.primary),
        "omics_add_p": p,
        "versus": {name: scorer.difference(draws, references[name], rows) for name in COMPARED if name in references},
        "added_value": {
            name: scorer.difference(draws, scorer.headline(repeated), rows) for name, repeated in without.items()
        },
    }
    if members:
        metrics["members"] = {
            name: scorer.intervals(scorer.headline(repeated), rows) for name, repeated in members.items()
        }
    return Assessment(metrics, predictions, members, scorer.task_type.details(scorer, predictions[0], draws))


def _is_better(method: Draws, no_omics: Draws, primary: str) -> bool:
    """The log loss, where a task has one, shows a gain that is too small to change any call."""
    lower_loss = "log_loss" in no_omics and method["log_loss"][0] < no_omics["log_loss"][0]
    return bool(method[primary][0] > no_omics[primary][0] or lower_loss)
