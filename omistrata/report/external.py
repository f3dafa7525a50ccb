"""A task's scores in its external cohorts, beside those of the internal validation."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from omistrata.report import groups, wording
from omistrata.report.saved_run import Plot

INTERNAL = "held-out training patients"


class CohortScores(NamedTuple):
    """One row of the comparison: a method or a reference in one cohort."""

    cohort: str
    patients: int
    aligned: str
    method: str
    score: dict[str, Any]
    task: dict[str, Any]
    scores: dict[str, Any]


def cohort_scores(task: dict[str, Any]) -> list[CohortScores]:
    """The task's primary score, internally and then in each external cohort. Empty if it has none."""
    scored = {name: one for name, one in task.get("external", {}).items() if task["primary"] in _first_method(one)}
    return [
        CohortScores(name, one["patients"], _alignment(one), label, scores[task["primary"]], one, scores)
        for name, one in ({INTERNAL: task} | scored if scored else {}).items()
        for label, scores in (one["methods"] | one["references"]).items()
        if label in one["methods"] or label in ("baseline", "no omics")
    ]


def external_sentences(task: dict[str, Any]) -> list[str]:
    """How the first method did in each external cohort."""
    first, name = next(iter(task["methods"])), wording.score_name(task["primary"])
    sentences = [
        f"In the external cohort {row.cohort} ({row.patients:,} patients), the {name} was {wording.score(row.score)}."
        for row in cohort_scores(task)
        if row.method == first and row.task is not task
    ]
    for cohort, one in task.get("external", {}).items():
        if "reproducibility" in (scores := _first_method(one)):
            placed = f"In the external cohort {cohort}, {one['patients']:,} patients were assigned to the clusters."
            sentences += [placed, *groups.sentences(scores)]
    left_out = {cohort: one["not_scored"] for cohort, one in task.get("external", {}).items() if "not_scored" in one}
    return sentences + [f"The external cohort {cohort} was not scored: {why}." for cohort, why in left_out.items()]


def external_plots(task: dict[str, Any]) -> Iterator[Plot]:
    """The comparison as a forest plot."""
    from omistrata.report.figures.performance import intervals

    rows = [
        (f"{row.cohort}: {row.method}", row.score, row.method not in task["methods"]) for row in cohort_scores(task)
    ]
    if rows:
        name = wording.score_name(task["primary"])
        caption = f"The {name} in each cohort, with its 95% interval. References are grey."
        yield Plot("cohorts", caption, intervals(rows, name))


def _first_method(task: dict[str, Any]) -> dict[str, Any]:
    return next(iter(task.get("methods", {}).values()), {})


def _alignment(task: dict[str, Any]) -> str:
    return ", ".join(f"{omics} by {way}" for omics, way in task.get("aligned", {}).items())
