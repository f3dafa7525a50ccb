"""The flow chart of patients, from the files to each analysis."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl
from matplotlib.patches import Rectangle

from omistrata.report.figures import canvas, labels
from omistrata.report.saved_run import Drawing, SavedRun
from omistrata.report.task_views import view_of

INDENT, GAP, PAD = 0.4, 0.16, 0.07  # inches
COLUMNS = 66  # characters


class Step(NamedTuple):
    """A box. It follows from the last one above it of a lesser `depth`, or else from the one just above."""

    depth: int
    title: str
    patients: int | None
    details: list[str]


def flow_chart(saved: SavedRun) -> Drawing:
    """A box for the files, one for the patients who were kept, and one for each task and external cohort."""
    steps = list(_steps(saved))
    titles = [step.title if step.patients is None else f"{step.title}: {step.patients:,} patients" for step in steps]
    titles = [labels.wrapped(title, COLUMNS - 10) for title in titles]
    bodies = ["\n".join(labels.wrapped(line, COLUMNS) for line in step.details if line) for step in steps]
    heights = [2 * PAD + labels.LINE * len(f"{title}\n{body}".splitlines()) for title, body in zip(titles, bodies)]
    widths = [max(1.17 * labels.width([title]), labels.width([body])) for title, body in zip(titles, bodies)]
    right = max(INDENT * step.depth + width for step, width in zip(steps, widths)) + 4 * PAD
    axes = canvas.sheet(right + PAD, sum(heights) + GAP * len(steps))
    top, bottoms = GAP / 2, dict[int, float]()
    for step, title, body, height in zip(steps, titles, bodies, heights):
        left = PAD + INDENT * step.depth
        axes.add_patch(Rectangle((left, top), right - left, height, facecolor="#f3f7fa", edgecolor=canvas.GREY))
        axes.text(left + PAD, top + PAD, title, va="top", weight="bold")
        axes.text(left + PAD, top + PAD + labels.LINE * labels.n_lines(title) + 0.01, body, va="top")
        if bottoms:
            stem, middle = left - INDENT / 2, top + height / 2
            elbow = [stem, stem, left - 0.05], [bottoms[max(step.depth - 1, 0)], middle, middle]
            x, y = elbow if step.depth else ([right / 2] * 2, [bottoms[0], top - 0.05])
            axes.plot(x, y, color=canvas.GREY, linewidth=1, marker=">" if step.depth else "v", markevery=[-1])
        bottoms[step.depth] = top + height
        top += height + GAP
    data = [{"step": step.title, "patients": step.patients, "details": "; ".join(step.details)} for step in steps]
    return Drawing(axes, pl.DataFrame(data))


def _steps(saved: SavedRun) -> Iterator[Step]:
    cohort = saved.metrics["cohort"]
    files = []
    for name, omics in cohort["omics"].items():
        read = f"{omics['samples']:,} samples read, " if "samples" in omics else ""  # an older run does not say
        files.append(f"{name}: {read}{omics['patients']:,} used")
    yield Step(0, "In the omics files", None, files)
    yield Step(0, "In the study", cohort["patients"], _left_out(cohort))
    for name, task in saved.metrics["tasks"].items():
        yield Step(1, f"{name} ({task['type']})", task["patients"], _task_details(saved, name, task))
        for other, scored in task.get("external", {}).items():
            details = [f"not scored: {scored['not_scored']}"] if "not_scored" in scored else _left_out(scored)
            yield Step(2, f"External cohort {other}", scored.get("patients"), details)


def _task_details(saved: SavedRun, name: str, task: dict[str, Any]) -> list[str]:
    details = _left_out(task)
    if not details and (others := saved.metrics["cohort"]["patients"] - task["patients"]) > 0:
        details = [f"left out {others:,} patients"]
    if "classes" in task or "events" in task:
        details.append(view_of(task["type"]).describe_counts(task))
    if saved.manifest["study"].get("cohorts") and "outcomes" in saved.tables[name]:
        cohorts = Counter(sample.partition("/")[0] for sample in saved.tables[name]["outcomes"]["sample"])
        details.append(", ".join(f"{count:,} from {cohort}" for cohort, count in cohorts.items()))
    scored = saved.method(name, next(iter(task["methods"]))).table("predictions")
    if scored.height and (count := scored["sample"].n_unique()) < task["patients"]:
        details.append(f"{task['patients'] - count:,} for training alone, and {count:,} held out")
    return details


def _left_out(part: dict[str, Any]) -> list[str]:
    """The notes on who was left out, without their examples."""
    return [note.split(" (")[0] for note in part.get("notes", []) if "left out" in note]
