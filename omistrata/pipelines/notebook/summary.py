"""A run's cohort and primary scores, as text and as a notebook's HTML."""

from html import escape
from typing import Any

from omistrata.report import wording

HEADINGS = ["task", "cohort", "patients", "method", "score", "value (95% interval)"]
HELD_OUT = "held out"
SHOWN_REFERENCES = ("baseline", "no omics")


def primary_scores(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for each task, scored cohort, and method or reference, from the content of metrics.json."""
    rows = []
    for name, task in metrics["tasks"].items():
        own = "training" if task.get("training_patients") else HELD_OUT
        for cohort, scored in [(own, task), *task.get("external", {}).items()]:
            methods = scored.get("methods", {})
            for label, scores in (methods | scored.get("references", {})).items():
                row = {"task": name, "cohort": cohort, "patients": scored["patients"], "method": label}
                interval = scores.get(scored["primary"]) or {}
                row |= {"reference": label not in methods, "score": scored["primary"]}
                rows.append(row | {end: interval.get(end) for end in ("value", "low", "high")})
    return rows


def as_text(folder: str, metrics: dict[str, Any]) -> str:
    """The summary, with its table in columns."""
    rows = [HEADINGS, *_cells(metrics)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([f"Results({folder!r})", _cohort(metrics), *table, *_warnings(metrics)])


def as_html(folder: str, metrics: dict[str, Any]) -> str:
    """The summary as HTML. Every name from the user is escaped, and is not typeset as mathematics."""

    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in _cells(metrics))
    warnings = "".join(f"<p>{escape(warning)}</p>" for warning in _warnings(metrics))
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>Results</strong> in <code>{escape(folder)}</code><br>{escape(_cohort(metrics))}</p>"
        f"<table><thead>{row('th', HEADINGS)}</thead><tbody>{body}</tbody></table>{warnings}</div>"
    )


def _cohort(metrics: dict[str, Any]) -> str:
    cohort = metrics["cohort"]
    omics = ", ".join(f"{name} ({one['features']:,} features)" for name, one in cohort["omics"].items())
    return f"{cohort['patients']:,} patients; {omics}"


def _cells(metrics: dict[str, Any]) -> list[list[str]]:
    shown = [row for row in primary_scores(metrics) if not row["reference"] or row["method"] in SHOWN_REFERENCES]
    return [
        [
            row["task"],
            row["cohort"],
            f"{row['patients']:,}",
            row["method"],
            wording.score_name(row["score"]),
            wording.score(row),
        ]
        for row in shown
    ]


def _warnings(metrics: dict[str, Any]) -> list[str]:
    found = []
    for name, task in metrics["tasks"].items():
        for where, scored in [
            (name, task),
            *((f"{name} in {key}", one) for key, one in task.get("external", {}).items()),
        ]:
            found += [f"Warning, {where}: {warning}" for warning in scored.get("warnings", ())]
    return found
