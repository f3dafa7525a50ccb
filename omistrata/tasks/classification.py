"""Classification: subtypes, cancer types, or a number cut at a threshold."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from omistrata.cohort.cells import is_text
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels, check_varies
from omistrata.errors import InputError, examples, suggest
from omistrata.evaluation import metrics
from omistrata.evaluation.assessment import Details
from omistrata.evaluation.boundaries import Support, bounded_interval, effective_count
from omistrata.evaluation.metrics import Draws
from omistrata.evaluation.predictions import Predictions
from omistrata.evaluation.residuals import MultinomialResiduals
from omistrata.evaluation.scoring import Scorer
from omistrata.models.conformal import class_thresholds
from omistrata.models.outcome import Outcome, softmax
from omistrata.models.outputs import Columns, Outputs, RawPredictions, by_patient
from omistrata.models.predictor import MethodFit
from omistrata.storage.records import stored
from omistrata.tasks.task_type import TaskParams, TaskType

if TYPE_CHECKING:
    from omistrata.study.task import Task

MOST_CLASSES = 200
UNEVEN = 2  # the largest class over the smallest, from which balanced accuracy leads
LEAST_PROBABILITY = 1e-6
BY_CLASS = "class_"  # the prefix of draws that have a column for each class


@dataclass
class ClassLabels(Outcome):
    """Scores are logits, and the loss is the multinomial one.

    Attributes
    ----------
    labels : ndarray of int, of shape (n_patients,)
        Indices into `names`.
    names : list of str
    """

    labels: np.ndarray
    names: list[str]

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def curvature(self) -> float:
        return 0.3 / self.outputs

    @property
    def counts(self) -> np.ndarray:
        """The patients of each class."""
        return np.bincount(self.labels, minlength=self.outputs)

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = softmax(scores)
        true_class = np.arange(len(scores)), self.labels
        loss = -np.log(gradient[true_class] + 1e-300).sum()
        gradient[true_class] -= 1
        return float(loss), gradient

    def strata(self) -> np.ndarray:
        return self.labels

    def prior(self) -> np.ndarray:
        logits = np.log(self.counts + 0.1)
        return logits - logits.mean()

    def conformal_thresholds(self, scores: np.ndarray, coverage: float) -> np.ndarray:
        return class_thresholds(softmax(scores), self.labels, coverage)

    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "multiclass", "num_class": self.outputs}

    def boosting_targets(self, scores: np.ndarray, training: Self, training_scores: np.ndarray) -> dict[str, Any]:
        return {"label": self.labels, "init_score": scores}


@stored("class-outputs", fields="classes call_weights")
@dataclass
class ClassOutputs(Outputs):
    """The columns `predicted`, `p_CLASS` and, given conformal thresholds, `prediction_set`.

    Attributes
    ----------
    classes : list of str
    call_weights : ndarray of shape (n_classes,)
        What each class' probability counts for in the call.
    """

    classes: list[str]
    call_weights: np.ndarray

    @property
    def names(self) -> list[str]:
        return self.classes

    def called(self, scores: np.ndarray) -> np.ndarray:
        return (softmax(scores) * self.call_weights).argmax(axis=1)

    def columns(self, raw: RawPredictions) -> Columns:
        proba, called = softmax(raw.scores), self.called(raw.scores)
        columns: Columns = {"predicted": np.array(self.classes)[called]}
        columns |= {f"p_{name}": column for name, column in zip(self.classes, proba.T)}
        if raw.thresholds is not None:
            columns["prediction_set"] = self._listed(self._in_set(raw), proba)
        return columns

    def pooled_columns(self, raw: RawPredictions, n_draws: int, coverage: float) -> Columns:
        """Probabilities are means. A set also holds each class that over 1 − `coverage` of the draws' sets hold."""
        proba = by_patient(softmax(raw.scores), n_draws).mean(axis=1)
        pooled = replace(raw.pooled(n_draws), scores=np.log(np.maximum(proba, 1e-300)))
        if raw.thresholds is None:
            return self.columns(pooled)
        often = by_patient(self._in_set(raw), n_draws).sum(axis=1) > (1 - coverage) * n_draws
        return self.columns(pooled) | {"prediction_set": self._listed(self._in_set(pooled) | often, proba)}

    def _in_set(self, raw: RawPredictions) -> np.ndarray:
        """Of shape (n_patients, n_classes). A set always holds the likeliest class and the call."""
        assert raw.thresholds is not None
        proba = softmax(raw.scores)
        inside = proba >= np.minimum(raw.thresholds, proba.max(axis=1, keepdims=True))
        inside[np.arange(len(proba)), self.called(raw.scores)] = True
        return inside

    def _listed(self, inside: np.ndarray, proba: np.ndarray) -> list[list[str]]:
        likeliest_first = np.argsort(-proba, axis=1, kind="stable")
        return [
            [self.classes[index] for index in order if members[index]]
            for order, members in zip(likeliest_first, inside)
        ]


class Classification(TaskType[ClassLabels]):
    """Each patient has one of some classes."""

    name = "classification"
    optional_keys = {"threshold", "classes", "covariates", "coverage", "calls"}
    primary = "accuracy"
    learners = "classification"
    residuals = MultinomialResiduals
    categorical = True

    def read_labels(self, task: "Task", cohort: Cohort) -> Labels:
        assert task.target
        clinical, column = cohort.clinical, task.target
        if task.threshold is not None:
            values = clinical.numbers(column, cohort.samples)
            outcome = ClassLabels((values >= task.threshold).astype(int), ["low", "high"])
            return Labels.of(
                outcome, ~np.isnan(values), [f"'high' is {column} ≥ {task.threshold:g}, and 'low' the rest"]
            )
        text = clinical.categories(column)
        names = _class_names(text, task.classes, f"{clinical.place}: the column {column!r}")
        number = {name: index for index, name in enumerate(names)}
        return Labels.of(ClassLabels(np.array([number.get(name, 0) for name in text]), names), np.isin(text, names))

    def read_external_labels(self, task: "Task", trained_as: "Task", cohort: Cohort, outputs: ClassOutputs) -> Labels:
        """The new cohort may lack some classes. A class that the model never saw counts against it."""
        assert task.target
        classes = task.classes and (cohort.clinical.those_present(task.target, task.classes) or task.classes)
        labels = self.read_labels(task.model_copy(update={"classes": classes}), cohort)
        if not labels.known.any():
            return labels
        assert isinstance(labels.outcome, ClassLabels)
        theirs, ours = labels.outcome.names, outputs.classes
        number = {name.casefold(): index for index, name in enumerate(ours)}
        new = [name for name in theirs if name.casefold() not in number]
        if len(new) == len(theirs):
            raise InputError(
                f"The clinical table has the classes {examples(new)}, and the model {examples(ours)}. Make them agree."
            )
        notes = [f"the model never saw the classes {examples(new)}; those patients count as wrong"] if new else []
        number |= {name.casefold(): index for index, name in enumerate(new, len(ours))}
        renumbered = np.array([number[name.casefold()] for name in theirs])[labels.outcome.labels]
        return replace(labels, outcome=ClassLabels(renumbered, ours + new), notes=[*labels.notes, *notes])

    def check_outcome(self, name: str, outcome: ClassLabels, n_folds: int) -> None:
        counts = dict(zip(outcome.names, outcome.counts))
        if len(present := [label for label, count in counts.items() if count]) < 2:
            raise InputError(f"Task {name!r} needs two classes, and has {examples(present) or 'none'}.")
        if small := [f"{label!r} ({count})" for label, count in counts.items() if count < n_folds]:
            raise InputError(
                f"Task {name!r}: each class needs {n_folds} patients, one for each fold, and these have fewer: "
                f"{', '.join(small[:8])}. Merge them, list the classes to keep under `classes`, or use fewer folds."
            )

    def check_training(self, name: str, outcome: ClassLabels, where: str) -> None:
        check_varies(name, outcome.labels, where)

    def counts(self, outcome: ClassLabels) -> dict[str, Any]:
        return {"classes": dict(zip(outcome.names, outcome.counts.tolist()))}

    def outcome_columns(self, outcome: ClassLabels) -> Columns:
        return {"truth": np.array(outcome.names)[outcome.labels]}

    def fit_outputs(self, fit: MethodFit, outcome: ClassLabels, params: TaskParams) -> ClassOutputs:
        balanced = (outcome.counts > 0) / np.maximum(outcome.counts, 1)
        return ClassOutputs(outcome.names, balanced if params.calls == "balanced" else np.ones(outcome.outputs))

    def primary_score(self, outcome: ClassLabels) -> str:
        """Where classes are uneven, accuracy rewards ignoring the small ones."""
        counts = outcome.counts[outcome.counts > 0]
        return "balanced_accuracy" if counts.max() >= UNEVEN * counts.min() else "accuracy"

    def headline_scores(self, weights: np.ndarray, truth: ClassLabels, predictions: Predictions) -> Draws:
        calls = _calls(truth, predictions)
        return {
            "accuracy": metrics.mean(weights, calls == truth.labels),
            "balanced_accuracy": metrics.balanced_accuracy(weights, truth.labels, calls),
            "log_loss": metrics.log_loss(weights, truth.labels, _proba(truth, predictions)),
        }

    def all_scores(self, weights: np.ndarray, truth: ClassLabels, predictions: Predictions) -> Draws:
        proba, calls = _proba(truth, predictions), _calls(truth, predictions)
        by_class = metrics.by_class(weights, truth.labels, proba, calls)
        draws = metrics.classification(weights, truth.labels, proba, calls, by_class)
        if sets := predictions.columns.get("prediction_set"):
            covered = np.array([truth.names[label] in names for label, names in zip(truth.labels, sets)])
            member = np.eye(truth.outputs)[truth.labels]
            draws["coverage"] = metrics.mean(weights, covered)
            draws["set_size"] = metrics.mean(weights, np.array([len(names) for names in sets]))
            by_class["coverage"] = metrics.ratio(weights @ (member * covered[:, None]), weights @ member)
        return draws | {BY_CLASS + name: values for name, values in by_class.items()}

    def support(self, score: str, truth: ClassLabels, groups: np.ndarray) -> Support:
        """The count is one over the most that one patient can move the score."""
        sizes = [effective_count(groups[truth.labels == label]) for label in np.unique(truth.labels)]
        of_classes = len(sizes) * min(sizes)
        counts = {"balanced_accuracy": of_classes, "macro_f1": of_classes, "auc": max(len(sizes) - 1, 1) * min(sizes)}
        bounds = {"brier": (0, 2), "log_loss": (0, np.log(truth.outputs)), "set_size": (1, truth.outputs)}
        return Support(counts.get(score, effective_count(groups)), *bounds.get(score, (0, 1)))

    def gain_over_chance(self, weights: np.ndarray, truth: ClassLabels, headline: Draws) -> np.ndarray:
        shares = truth.counts / len(truth.labels)
        return metrics.mean(weights, -np.log(shares[truth.labels])) - headline["log_loss"]

    def signal(self, truth: ClassLabels, predictions: Predictions) -> np.ndarray:
        logits = np.log(np.maximum(_proba(truth, predictions), LEAST_PROBABILITY))
        return logits - logits.mean(axis=1, keepdims=True)

    def details(self, scorer: Scorer, predictions: Predictions, draws: Draws) -> Details:
        """Each class' own scores, and the confusion matrix."""
        truth, groups = scorer.outcome.take(predictions.rows), scorer.groups[predictions.rows]
        assert isinstance(truth, ClassLabels)
        calls = _calls(truth, predictions)
        per_class = {}
        by_class = {name.removeprefix(BY_CLASS): values for name, values in draws.items() if name.startswith(BY_CLASS)}
        for index, name in enumerate(truth.names):
            true = truth.labels == index
            size, others, called = (effective_count(groups[rows]) for rows in (true, ~true, calls == index))
            counts = {"precision": called, "f1": (size + called) / 2, "auc": min(size, others)}
            per_class[name] = {
                score: bounded_interval(values[:, index], Support(counts.get(score, size)))
                for score, values in by_class.items()
            }
        confusion = np.zeros((truth.outputs, truth.outputs), int)
        np.add.at(confusion, (truth.labels, calls), 1)
        return Details({"per_class": per_class, "confusion": confusion.tolist()})


def _class_names(text: np.ndarray, wanted: list[str] | None, place: str) -> list[str]:
    """The classes in a column, with numbered ones in the order of their numbers."""
    names = sorted(set(text.tolist()) - {""}, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(12), name), name))
    for name in wanted or ():
        if name not in names:
            raise InputError(f"{place} has no class {name!r}. {suggest(name, names)}")
    names = [name for name in names if name in (wanted or names)]
    fractions = len(names) > 10 and not any(is_text(name) or name.isdigit() for name in names[:10])
    if len(names) > MOST_CLASSES or fractions:
        raise InputError(
            f"{place} has {len(names):,} different values, such as {examples(names)}. "
            f"For numbers, set `threshold` or use `type: regression`. The limit is {MOST_CLASSES} classes."
        )
    return names


def _proba(truth: ClassLabels, predictions: Predictions) -> np.ndarray:
    """Of shape (n_held_out, n_classes). A class that the model never saw has none."""
    none = np.zeros(len(predictions.rows))
    return np.array([predictions.columns.get(f"p_{name}", none) for name in truth.names]).T


def _calls(truth: ClassLabels, predictions: Predictions) -> np.ndarray:
    called, inverse = np.unique(predictions.columns["predicted"], return_inverse=True)
    return np.array([truth.names.index(name) for name in called.tolist()])[inverse]
