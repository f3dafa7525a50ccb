"""The tables of a task's scores, from metrics.json and `cox`."""

from collections.abc import Iterator
from typing import Any

from omistrata.report import wording
from omistrata.report.external import cohort_scores
from omistrata.report.saved_run import SavedMethod
from omistrata.report.tables.table import Table
from omistrata.report.wording import p_value, score, score_name

COMPARISONS = ["omics add", "over no omics", "over baseline"]


def comparison(methods: list[SavedMethod]) -> Iterator[Table]:
    """Every method and reference, by the primary score."""
    task, rows = methods[0].task, []
    primary, panels = task["primary"], [method.label for method in methods if method.table("panel").height]
    for label, scores in (task["methods"] | task["references"]).items():
        rows.append([label, score(scores.get(primary)), *wording.comparisons(task, scores)])
        members = {} if label in panels else scores.get("members", {})  # a panel's sizes have their own table
        rows += [[f"{label}: {name}", score(one[primary]), "", "", ""] for name, one in members.items()]
    headings = ["method", score_name(primary), *COMPARISONS][: 5 if task["references"] else 2]
    caption = f"The {score_name(primary)} of each method, with its 95% interval."
    yield Table("scores", caption, headings, [row[: len(headings)] for row in rows])


def by_cohort(task: dict[str, Any]) -> Iterator[Table]:
    """The primary score in the internal validation and in each external cohort."""
    rows = [
        [
            row.cohort,
            f"{row.patients:,}",
            row.aligned,
            row.method,
            score(row.score),
            *wording.comparisons(row.task, row.scores),
        ]
        for row in cohort_scores(task)
    ]
    name = score_name(task["primary"])
    if rows:
        headings = ["cohort", "patients", "aligned", "method", name, *COMPARISONS]
        yield Table("cohorts", f"The {name} in each cohort, with its 95% interval.", headings, rows)


def of_method(method: SavedMethod) -> Iterator[Table]:
    """All of one method's scores and tests: overall, by subgroup and by class; and its hazard ratios."""
    task, scores = method.task, method.scores
    rows = [
        [score_name(key, task.get("time_unit")), score(value)]
        for key, value in scores.items()
        if isinstance(value, dict) and list(value) == ["value", "low", "high"]
    ]
    if rows := rows + [[name, p_value(p)] for name, p in _tests(task, scores)]:
        yield Table("all-scores", f"Scores and tests of {method.label}.", ["score", "value (95% interval)"], rows)
    if per_class := scores.get("per_class"):
        keys = list(next(iter(per_class.values())))
        rows = [
            [name, f"{task['classes'][name]:,}", *(score(one[key]) for key in keys)] for name, one in per_class.items()
        ]
        yield Table("classes", "Scores in each class.", ["class", "patients", *map(score_name, keys)], rows)
    yield from _subgroups(task, scores)
    if cox := method.table("cox").to_dicts():
        rows = [
            [
                f"{row['variable']}: {row['level']}",
                row["model"],
                wording.hazard_ratio(row),
                p_value(row["p"]),
                p_value(row["proportional_hazards_p"]),
            ]
            for row in cox
        ]
        headings = ["term", "Cox model", "hazard ratio", "p", "proportional hazards p"]
        yield Table("cox", f"Hazard ratios, with 95% intervals. {method.scope()}", headings, rows)


def _tests(task: dict[str, Any], scores: dict[str, Any]) -> Iterator[tuple[str, float]]:
    adjusted = bool(task.get("covariates"))
    if "omics_add_p" in scores:
        yield "one-sided p, the omics add", scores["omics_add_p"]
    if "groups_differ_p" in scores:
        yield f"one-sided p, trend over risk groups{', adjusted' * adjusted}", scores["groups_differ_p"]
    if test := scores.get("log_rank"):
        yield f"p, {'unadjusted ' * adjusted}{test['test']}", test["p"]
    if test := scores.get("permutation"):
        yield f"p, {test['permutations']:,} permutations", test["p"]


def _subgroups(task: dict[str, Any], scores: dict[str, Any]) -> Iterator[Table]:
    primary = task["primary"]
    compared = {name: task["references"][name] for name in ("baseline", "no omics") if name in task["references"]}
    for by, subgroups in scores.get("subgroups", {}).items():
        rows = [
            [name, f"{one['patients']:,}", score(one[primary])]
            + [score(other["subgroups"][by][name][primary]) for other in compared.values()]
            for name, one in subgroups.items()
        ]
        caption = f"The {score_name(primary)} by {by}. Nothing was refitted."
        yield Table("subgroups", caption, [by, "patients", score_name(primary), *compared], rows)


def of_cohort(cohort: dict[str, Any]) -> Iterator[Table]:
    """How each omics was read, and which patients have which."""
    rows = []
    for name, omics in cohort["omics"].items():
        matched = cohort.get("genes_matched", {}).get(name)
        notes = omics["notes"] + ([] if matched is None else [f"{matched:.0%} of features are in the gene sets"])
        sizes = f"{omics['patients']:,}", f"{omics['features']:,}"
        rows.append([name, *sizes, omics.get("kind", ""), omics.get("transform", ""), "; ".join(notes)])
    yield Table(
        "omics", "The omics.", ["omics", "patients", "features", "values", "transform", "how it was read"], rows
    )
    rows = [[", ".join(row["omics"]), f"{row['patients']:,}"] for row in cohort["overlap"]]
    yield Table("overlap", "Which omics the patients have.", ["omics", "patients"], rows, searchable=len(rows) > 12)
