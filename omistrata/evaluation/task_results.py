"""The results of one task: its part of metrics.json, and its tables."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from omistrata.cohort.labels import Labels
from omistrata.evaluation.assessment import COMPARED, Assessment
from omistrata.evaluation.metrics import bootstrap_weights, interval
from omistrata.evaluation.predictions import Folds, Predictions, repeats
from omistrata.evaluation.scoring import Scorer
from omistrata.evaluation.subgroups import score_subgroups, subgroup_rows

if TYPE_CHECKING:
    from omistrata.tasks.task_type import TaskType

CONFOUNDERS = {
    "batch": "Batch predicts the outcome by itself",
    "missing omics": "Which omics a patient lacks predicts the outcome by itself",
}


@dataclass(frozen=True)
class TaskResults:
    """A task's metrics, and the parts of each of its tables, by name."""

    metrics: dict[str, Any]
    tables: dict[str, list[pl.DataFrame]]

    def with_tables(self, tables: list[tuple[str, pl.DataFrame]]) -> "TaskResults":
        """The same, with these named parts added. Empty ones are left out."""
        joined = {name: list(parts) for name, parts in self.tables.items()}
        for name, table in tables:
            if table.height:
                joined.setdefault(name, []).append(table)
        return TaskResults(self.metrics, joined)


@dataclass
class ScoredCohort:
    """The patients on whom a task is scored. Arrays have an entry for each of `samples`.

    Attributes
    ----------
    task_type : TaskType
    samples : list of str
    labels : Labels
    covariates : dict of str to ndarray
    groups : ndarray of int
        Samples with one value are drawn together in the bootstrap.
    seed : int
    subgroups : dict of str to ndarray of str
        Ways to divide the samples, such as "cohort", beside those of `labels`. Each subgroup is also scored alone.
    """

    task_type: "TaskType"
    samples: list[str]
    labels: Labels
    covariates: dict[str, np.ndarray]
    groups: np.ndarray
    seed: int
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)

    def scorer(self, weights: np.ndarray, references: dict[str, Folds]) -> Scorer:
        """A scorer of these patients under `weights` of shape (1 + n_draws, n_samples)."""
        primary = self.task_type.primary_score(self.labels.of_known)
        return Scorer(
            self.task_type,
            self.labels.outcome,
            primary,
            self.covariates,
            self.groups,
            weights,
            references,
            self.labels.reference_levels,
        )


def evaluate_task(cohort: ScoredCohort, methods: dict[str, Folds], references: dict[str, Folds]) -> TaskResults:
    """Score every method and reference of a task on its held-out patients.

    Parameters
    ----------
    cohort : ScoredCohort
    methods, references : dict of str to Folds
        Held-out predictions by label: of the methods that the study lists, and of the plain models.

    Returns
    -------
    TaskResults
    """
    task_type, labels = cohort.task_type, cohort.labels
    scorer = cohort.scorer(bootstrap_weights(cohort.groups, cohort.seed), references)
    plain = {label: task_type.assess_reference(scorer, label) for label in references}
    requested = {label: task_type.assess_method(scorer, folds) for label, folds in methods.items()}
    subgroups = labels.subgroups | cohort.subgroups if task_type.supervised else {}
    requested = {label: _with_subgroups(assessed, scorer, subgroups) for label, assessed in requested.items()}
    plain |= {label: _with_subgroups(plain[label], scorer, subgroups) for label in plain if label in COMPARED}
    notes = [f"{label}: {note}" for label, assessed in requested.items() for note in assessed.details.notes]
    warnings = [f"{label}: {text}" for label, assessed in requested.items() for text in assessed.details.warnings]
    metrics = {
        "type": task_type.name,
        "primary": scorer.primary,
        "patients": int(labels.known.sum()),
        "covariates": list(cohort.covariates),
        "notes": [*labels.notes, *notes],
        "warnings": [*_confounder_warnings(scorer), *warnings],
        **task_type.counts(labels.of_known),
        "methods": {label: assessed.metrics | assessed.details.metrics for label, assessed in requested.items()},
        "references": {label: assessed.metrics for label, assessed in plain.items()},
    }
    outcomes = pl.DataFrame({"sample": cohort.samples} | task_type.outcome_columns(labels.outcome))
    tables = [("outcomes", outcomes.filter(labels.known))]
    tables += [("references", _table(cohort, label, assessed.predictions)) for label, assessed in plain.items()]
    tables += [table for label, assessed in requested.items() for table in _method_tables(cohort, label, assessed)]
    tables += [("subgroups", _subgroup_table(label, assessed)) for label, assessed in (requested | plain).items()]
    return TaskResults(metrics, {}).with_tables(tables)


def _with_subgroups(assessment: Assessment, scorer: Scorer, subgroups: dict[str, np.ndarray]) -> Assessment:
    scores = score_subgroups(scorer, assessment.predictions, subgroups)
    return replace(assessment, metrics=assessment.metrics | {"subgroups": scores}) if scores else assessment


def _subgroup_table(label: str, assessment: Assessment) -> pl.DataFrame:
    return _rows_table(label, subgroup_rows(assessment.metrics.get("subgroups", {})))


def _rows_table(label: str, rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame([{"method": label} | row for row in rows], infer_schema_length=None)


def _method_tables(cohort: ScoredCohort, label: str, assessment: Assessment) -> list[tuple[str, pl.DataFrame]]:
    members = [
        ("references", _table(cohort, f"{label}: {name}", repeated)) for name, repeated in assessment.members.items()
    ]
    details = [(name, _rows_table(label, rows)) for name, rows in assessment.details.tables.items()]
    return [*members, *details, ("predictions", _table(cohort, label, assessment.predictions))]


def _table(cohort: ScoredCohort, label: str, repeated: list[Predictions]) -> pl.DataFrame:
    samples = pl.Series(cohort.samples)
    parts = []
    for repeat, predictions in enumerate(repeated, 1):
        part = pl.DataFrame(
            {"sample": samples[predictions.rows], "method": label, "fold": predictions.folds} | predictions.columns
        )
        parts.append(part.with_columns(repeat=repeat) if len(repeated) > 1 else part)
    return pl.concat(parts)


def _confounder_warnings(scorer: Scorer) -> list[str]:
    """One for each confounder whose interval is clear of what knowing nothing scores."""
    warnings = []
    for label in (label for label in CONFOUNDERS if label in scorer.references):
        draws = scorer.reference_draws[label]
        rows = repeats(scorer.references[label])[0].rows
        gain = scorer.task_type.gain_over_chance(scorer.weights[:, rows], scorer.outcome.take(rows), draws)
        if (interval(gain)["low"] or 0) > 0:
            warnings.append(
                f"{CONFOUNDERS[label]} ({scorer.primary} {draws[scorer.primary][0]:.3f}). Part of each score may "
                "come from that, and not from biology."
            )
    return warnings
