"""What the commands print."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from omistrata.pipelines.results import Results
from omistrata.report import groups
from omistrata.report.external import external_sentences
from omistrata.report.task_views import view_for, view_of
from omistrata.report.wording import comparisons, score, score_name


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    return console


def _table(*columns: str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)


def show_scores(results: Results) -> None:
    """Print each method's primary score beside the references, then the findings and warnings."""
    console = _console()
    table = _table("task", "method", "score", "value (95% interval)", "omics add", "over no omics", "over baseline")
    for name, task in results.metrics["tasks"].items():
        primary = task["primary"]
        for label, scores in (task["methods"] | task["references"]).items():
            if label != "missing omics":
                table.add_row(name, label, score_name(primary), score(scores[primary]), *comparisons(task, scores))
    console.print(table)
    for name, task in results.metrics["tasks"].items():
        for label, scores in task["methods"].items():
            for sentence in view_for(task).findings(task, scores) + groups.sentences(scores):
                console.print(f"{name}, {label}: {sentence}", soft_wrap=True)
        for sentence in external_sentences(task):
            console.print(f"{name}: {sentence}", soft_wrap=True)
        for warning in task["warnings"]:
            console.print(f"Warning, {name}: {warning}", soft_wrap=True)
    console.print(f"Report: {results.folder}/report.html", soft_wrap=True)


def show_check(checked: dict[str, Any]) -> None:
    """Print what `omistrata.check` returned."""
    console = _console()
    table = _table("omics", "features", "samples", "used", "missing", "constant features", "values", "transform")
    for name, omics in checked["omics"].items():
        sizes = (f"{omics[key]:,}" for key in ("features", "samples", "patients"))
        table.add_row(
            name, *sizes, f"{omics['missing']:.1%}", f"{omics['constant']:,}", omics["kind"], omics["transform"]
        )
    overlap = _table("patients", "have")
    for row in checked["overlap"][:12]:
        overlap.add_row(f"{row['patients']:,}", ", ".join(row["omics"]))
    console.print(table, overlap)
    lines = [f"clinical: {note}" for note in checked["notes"]]
    lines += [f"{name}: {note}" for name, omics in checked["omics"].items() for note in omics["notes"]]
    lines += [
        f"{name}: {share:.0%} of its features are in the gene sets" for name, share in checked["genes_matched"].items()
    ]
    for name, task in checked["tasks"].items():
        counts = view_of(task["type"]).describe_counts(task)
        lines += ["", f"{name} ({task['type']}): {task['patients']:,} patients" + (f"; {counts}" if counts else "")]
        lines += [f"  {note}" for note in task["notes"]]
    for name, cohort in checked["external"].items():
        lines += ["", f"{name} (external): {cohort['patients']:,} patients with {', '.join(cohort['omics'])}"]
        lines += [f"  {task}: {count:,} patients" for task, count in cohort["tasks"].items()]
        if count := cohort["training_patients"]:
            lines.append(f"  {count:,} are training patients too, and are not scored")
    lines += ["", f"{checked['patients']:,} patients, {checked['splits']} held-out splits and a final fit."]
    lines.append(
        f"A run needs about {checked['memory_bytes'] / 1e9:.1f} GB of memory, and "
        f"{checked['shard_bytes'] / 1e9:.2f} GB for shards."
    )
    console.print("\n".join(lines), soft_wrap=True)
