"""The evidence for one task: its part of metrics.json, and its tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from omistrata.models.added_signal import LEVEL
from omistrata.models.grouping import match
from omistrata.models.metrics import Draws, bootstrap_weights, interval, mean
from omistrata.models.outcomes import Classes, Numbers, Outcome, Survival
from omistrata.models.splits import Split
from omistrata.pipelines.claims import Adjustment, omics_add
from omistrata.pipelines.held_out import Columns, HeldOut
from omistrata.pipelines.intervals import Intervals
from omistrata.pipelines.labels import Labels
from omistrata.pipelines.scoring import Predictions, Scorer, primary_score
from omistrata.pipelines.survival_tables import survival_tables

CONFOUNDERS = {
    "missing omics": "Which omics a patient lacks predicts the outcome by itself",
    "batch": "Batch predicts the outcome by itself",
}
Folds = dict[Split, HeldOut]


@dataclass
class Evidence:
    metrics: dict[str, Any]
    tables: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    def add(self, name: str, table: pl.DataFrame) -> None:
        if table.height:
            self.tables.setdefault(name, []).append(table)


@dataclass
class Subjects:
    samples: list[str]
    labels: Labels
    covariates: dict[str, np.ndarray]
    groups: np.ndarray
    seed: int


def repeats(folds: Folds, pick: Callable[[HeldOut], Columns] = lambda one: one.columns) -> list[Predictions]:
    return [
        Predictions.join([(one.rows, split.fold, pick(one)) for split, one in folds.items() if split.repeat == repeat])
        for repeat in sorted({split.repeat for split in folds})
    ]


def evaluate_task(subjects: Subjects, methods: dict[str, Folds], references: dict[str, Folds]) -> Evidence:
    outcome = subjects.labels.outcome
    scorer = Scorer(outcome, bootstrap_weights(subjects.groups, subjects.seed))
    evidence = Evidence(_description(subjects) | {"methods": {}, "references": {}})
    evidence.add("outcomes", _outcomes(subjects))
    if outcome.type == "clustering":
        for label, folds in (methods | references).items():
            _clusters(evidence, subjects, scorer, label, folds, label in methods)
        return evidence
    no_omics = repeats(references["no omics"])
    intervals = _intervals(subjects, no_omics[0])
    headlines = {label: scorer.headline(repeats(folds)) for label, folds in references.items()}
    for label, folds in references.items():
        evidence.add("references", _table(subjects, label, repeats(folds)))
        scores = scorer.everything(repeats(folds))[0] if label == "baseline" else headlines[label]
        evidence.metrics["references"][label] = intervals.of(scores)
    for label, folds in methods.items():
        _method(evidence, subjects, scorer, label, folds, headlines, no_omics)
    for label in CONFOUNDERS.keys() & headlines.keys():
        _warn_of(evidence, label, scorer, headlines, repeats(references[label]))
    return evidence


def _method(
    evidence: Evidence,
    subjects: Subjects,
    scorer: Scorer,
    label: str,
    folds: Folds,
    headlines: dict[str, Draws],
    no_omics: list[Predictions],
) -> None:
    """One method's scores, how they compare with the references' `headlines`, and what may be claimed of it."""
    found, first = repeats(folds), next(iter(folds.values()))
    truth = scorer.outcome.take(found[0].rows)
    intervals = _intervals(subjects, found[0])
    adjustment = Adjustment(scorer.outcome, subjects.covariates, subjects.groups)
    draws, by_class = scorer.everything(found)
    details = intervals.of_classes(by_class, found[0].calls(truth.names)) if isinstance(truth, Classes) else {}
    p = adjustment.omics_add_p(found, no_omics)
    hidden = {name: repeats(folds, lambda one, name=name: one.without[name]) for name in first.without}  # type: ignore[misc]
    details |= {
        "omics_add": omics_add(p, draws, headlines["no omics"], evidence.metrics["primary"]),
        "omics_add_p": p,
        "versus": {name: intervals.difference(draws, headlines[name]) for name in ("baseline", "no omics")},
        "added_value": {name: intervals.difference(draws, scorer.headline(part)) for name, part in hidden.items()},
    }
    for name in first.members:
        member = repeats(folds, lambda one, name=name: one.members[name])  # type: ignore[misc]
        details.setdefault("members", {})[name] = intervals.of(scorer.headline(member))
        evidence.add("references", _table(subjects, f"{label}: {name}", member))
    if isinstance(truth, Survival):
        p, survival = adjustment.groups_differ_p(found[0]), survival_tables(truth, found[0], subjects.covariates)
        details |= {"groups_differ": p < LEVEL, "groups_differ_p": p, "log_rank": survival.log_rank}
        for name, rows in survival.tables.items():
            evidence.add(name, pl.DataFrame([{"method": label} | row for row in rows], infer_schema_length=None))
        evidence.metrics["notes"] += [f"{label}: {note}" for note in survival.notes]
        evidence.metrics["warnings"] += [f"{label}: {warning}" for warning in survival.warnings]
    evidence.metrics["methods"][label] = intervals.of(draws) | details
    evidence.add("predictions", _table(subjects, label, found))


def _intervals(subjects: Subjects, one: Predictions) -> Intervals:
    return Intervals(subjects.labels.outcome.take(one.rows), subjects.groups[one.rows])


def _description(subjects: Subjects) -> dict[str, Any]:
    labels = subjects.labels
    outcome = labels.outcome.take(np.flatnonzero(labels.known))
    found = {"type": outcome.type, "primary": primary_score(outcome), "patients": int(labels.known.sum())}
    found |= {"covariates": list(subjects.covariates), "notes": list(labels.notes), "warnings": []}
    return found | outcome_counts(outcome)


def outcome_counts(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Classes):
        return {"classes": dict(zip(outcome.names, outcome.counts.tolist()))}
    return {"events": int(outcome.event.sum())} if isinstance(outcome, Survival) else {}


def _outcomes(subjects: Subjects) -> pl.DataFrame:
    outcome, columns = subjects.labels.outcome, {}
    if isinstance(outcome, Classes):
        columns = {"truth": np.array(outcome.names)[outcome.labels]}
    elif isinstance(outcome, Numbers):
        columns = {"truth": outcome.values}
    elif isinstance(outcome, Survival):
        columns = {"time": outcome.time, "event": outcome.event.astype(np.int8)}
    return pl.DataFrame({"sample": subjects.samples} | columns).filter(subjects.labels.known)


def _table(subjects: Subjects, label: str, found: list[Predictions]) -> pl.DataFrame:
    samples = pl.Series(subjects.samples)
    table = pl.concat(
        pl.DataFrame({"sample": samples[one.rows], "method": label, "fold": one.folds} | one.columns).with_columns(
            repeat=repeat
        )
        for repeat, one in enumerate(found, 1)
    )
    return table if len(found) > 1 else table.drop("repeat")


def _warn_of(
    evidence: Evidence, label: str, scorer: Scorer, headlines: dict[str, Any], found: list[Predictions]
) -> None:
    """Warn if a confounder's interval is clear of what knowing nothing scores."""
    outcome, own = scorer.outcome, headlines[label]
    if isinstance(outcome, Classes):
        truth = outcome.take(found[0].rows)
        gain = (
            mean(scorer.weights[:, found[0].rows], -np.log(truth.counts[truth.labels] / len(truth.labels)))
            - own["log_loss"]
        )
    else:
        gain = own["c_index"] - 0.5 if isinstance(outcome, Survival) else own["r2"]
    if (interval(gain)["low"] or 0) > 0:
        score = evidence.metrics["primary"]
        text = (
            f"{CONFOUNDERS[label]} ({score} {own[score][0]:.3f}). Part of each score may come from that, and not "
            "from biology."
        )
        evidence.metrics["warnings"] = sorted([*evidence.metrics["warnings"], text])


def _clusters(
    evidence: Evidence, subjects: Subjects, scorer: Scorer, label: str, folds: Folds, requested: bool
) -> None:
    """Stability is how often a patient's cluster, from a model that never saw them, is the final model's."""
    final = next(one.columns["cluster"] for split, one in folds.items() if split.final)
    renamed = {}
    for split, one in folds.items():
        if not split.final:
            names = match(one.columns["cluster"][split.train], final[split.train])[0]
            own = np.array([names.get(name, name) for name in one.columns["cluster"][split.test]])
            renamed[split] = HeldOut(split.test, {"cluster": own})
    found = repeats(renamed)
    agreed = np.mean(
        [mean(scorer.weights[:, one.rows], one.columns["cluster"] == final[one.rows]) for one in found], axis=0
    )
    overlaps = match(found[0].columns["cluster"], final[found[0].rows])[1]
    clusters = {
        name: {"patients": int((final == name).sum()), "jaccard": overlaps.get(name)}
        for name in np.unique(final).tolist()
    }
    evidence.metrics["methods" if requested else "references"][label] = {
        **_intervals(subjects, found[0]).of({"stability": agreed}),
        "clusters": clusters,
    }
    evidence.add("predictions" if requested else "references", _table(subjects, label, found))
