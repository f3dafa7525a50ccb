"""A row for each patient: the truth, the call, how sure it is, and why."""

from collections.abc import Iterator

import polars as pl

from omistrata.report.saved_run import SavedMethod
from omistrata.report.tables.table import Table
from omistrata.report.task_views import view_for

FLAGS = ("misclassified", "uncertain", "outside the interval")


def patients(method: SavedMethod) -> Iterator[Table]:
    """The task's view chooses the columns and their order. Any of `FLAGS` in a column becomes a filter."""
    if not method.table("predictions").height:
        return
    frame, caption = view_for(method.task).patients(method)
    if (reasons := method.table("reasons")).height:
        texts = [
            f"{omics}:{feature} ({shap:+.2g})" for omics, feature, shap in reasons["omics", "feature", "shap"].rows()
        ]
        joined = pl.DataFrame({"patient": reasons["sample"], "reasons": texts}).group_by("patient")
        frame = frame.join(joined.agg(pl.col("reasons").str.join("; ")), "patient", "left", maintain_order="left")
        caption += " The reasons are the features with the largest SHAP values for that prediction"
        count = frame["reasons"].count()
        caption += (
            "." if count == frame.height else f". {count:,} patients have them, since a large fold explains only some."
        )
    groups = next((name for name in ("cluster", "risk group") if name in frame), None)
    table = Table.of("patients", caption, frame, by=groups)
    for at, column in enumerate(frame):
        if column.name in ("result", "certainty"):
            counts = {flag: int((column == flag).sum()) for flag in FLAGS}
            table.filters += [(f"{flag} ({count:,})", at, flag) for flag, count in counts.items() if count]
    yield table
