"""How a regression is shown."""

from typing import Any

import polars as pl

from omistrata.report.saved_run import SavedMethod
from omistrata.report.task_views.generic import TaskView


class RegressionView(TaskView):
    """The generic view already plots predicted against true values."""

    baseline = "linear"

    def in_the_clinic(self, method: SavedMethod) -> list[str]:
        r2, error = (method.scores[name]["value"] for name in ("r2", "mae"))
        if r2 is None:
            return super().in_the_clinic(method)
        share = f"{r2:.0%}" if r2 > 0 else "none"
        return [
            f"The model explained {share} of the variance of {self.describe_outcome(method)} in "
            f"{method.held_out.height:,} {method.whom} patients, and was off by {error:.3g} on average."
        ]

    def methods_text(self, task: dict[str, Any], settings: dict[str, Any]) -> list[str]:
        said = [f"The outcome was {settings['target']}."]
        if any("coverage" in scores for scores in task["methods"].values()):
            coverage = settings.get("coverage", 0.9)
            said.append(f"Prediction intervals are conformal, set on inner folds for a coverage of {coverage:.0%}.")
        return said

    def patients(self, method: SavedMethod) -> tuple[pl.DataFrame, str]:
        table, error = method.held_out, pl.col("predicted") - pl.col("truth")
        columns: dict[str, Any] = {"patient": "sample", "truth": "truth", "predicted": "predicted", "error": error}
        caption = f"Predictions of {method.label}, the largest errors first. {method.scope()}"
        if "lower" in table and table["lower"].count():
            inside = pl.col("truth").is_between("lower", "upper")
            result = pl.when(inside).then(pl.lit("inside")).otherwise(pl.lit("outside the interval"))
            columns |= {"lower": "lower", "upper": "upper", "result": result}
            caption += " Lower and upper bound the prediction interval."
        return table.sort(-error.abs(), maintain_order=True).select(**columns), caption
