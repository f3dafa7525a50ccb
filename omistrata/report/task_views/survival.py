"""How a survival task is shown."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.task_views.generic import TaskView, tsne_plot
from omistrata.report.wording import p_equals


class SurvivalView(TaskView):
    """Kaplan-Meier curves, hazard ratios, and whether the risk groups differ."""

    baseline = "Cox"

    def describe_counts(self, task: dict[str, Any]) -> str:
        strata = f" in {len(task['strata']):,} strata" if "strata" in task else ""
        return f"{task['events']:,} events{strata}"

    def describe_outcome(self, method: SavedMethod) -> str:
        return f"survival ({', '.join(method.settings['time'])}; {self.describe_counts(method.task)})"

    def findings(self, task: dict[str, Any], scores: dict[str, Any]) -> list[str]:
        """Whether the risk groups differ beyond the covariates."""
        covariates = ", ".join(task["covariates"])
        if "groups_differ" in scores:
            differ = scores["groups_differ"]
            test = f"one-sided {p_equals(scores['groups_differ_p'])}, test of trend"
        elif covariates:  # an older run, with only the unadjusted test
            return [f"Its risk groups were not tested with adjustment for {covariates}."]
        else:
            differ = scores["log_rank"]["p"] < 0.05
            test = f"{p_equals(scores['log_rank']['p'])}, {scores['log_rank']['test']}"
        adjusted = f" after adjusting for {covariates}" if covariates else ""
        adjusted += ", within strata" if "strata" in task else ""
        return [f"Its risk groups {'differ' if differ else 'do not clearly differ'} in survival{adjusted} ({test})."]

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        from omistrata.report import performance

        caption = "Kaplan-Meier curves of held-out patients, with 95% confidence bands."
        if covariates := method.task["covariates"]:
            caption += f" The groups also reflect {', '.join(covariates)}."
        if "strata" in method.task:
            caption += " Each stratum has its own cut points, and the curves pool the strata."
        unit = method.task.get("time_unit")
        curves = performance.kaplan_meier(method.table("kaplan_meier"), unit or method.settings["time"][0])
        yield Plot("kaplan-meier", caption, curves)
        if (cox := method.table("cox")).height:
            caption = "Cox hazard ratios of held-out patients, alone and adjusted for each other."
            yield Plot("cox", caption, performance.forest(cox))
        if (calibration := method.table("calibration").drop_nulls()).height:
            caption = "Kaplan-Meier survival, with its 95% interval, of held-out patients with like predictions."
            yield Plot("calibration", caption, performance.survival_calibration(calibration, unit or ""))

    def embedding_plots(self, method: SavedMethod, embeddings: pl.DataFrame) -> Iterator[Plot]:
        from omistrata.report.canvas import RISK

        yield tsne_plot(embeddings, method.held_out().select("sample", "risk_group"), "held-out risk group", RISK)
