"""How a survival task is shown."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from omistrata.cohort.survival.time_units import shared_unit
from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.tables.cells import cell
from omistrata.report.task_views.generic import TaskView, covariate_sentences, tsne_plot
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

    def in_the_clinic(self, method: SavedMethod) -> list[str]:
        task, model = method.task, "multivariate" if method.task["covariates"] else "univariate"
        if not (ratio := _high_against_low(method, model)):
            return super().in_the_clinic(method)
        adjusted = f", after adjusting for {wording.listed(task['covariates'])}" if task["covariates"] else ""
        differ = method.scores.get("groups_differ", ratio["p"] < 0.05)
        numbers = f"hazard ratio {wording.hazard_ratio(ratio).replace(' (', ', 95% interval ')}"
        return [
            f"Among {method.held_out.height:,} {method.whom} patients, those called high risk "
            f"{'did worse' if differ else 'did not clearly do worse'} than those called low risk{adjusted} ({numbers}."
        ]

    def details(self, method: SavedMethod) -> list[str]:
        curves, unit, medians = method.table("kaplan_meier"), _unit(method), []
        for group in (name for name in ("high", "medium", "low") if name in curves["group"]):
            median = curves.filter(pl.col("survival") <= 0.5, group=group)["time"].min()
            reached = "not reached" if median is None else f"{cell(median)} {unit or ''}".strip()
            medians.append(f"{reached} at {group} risk")
        return [f"Median survival was {wording.listed(medians)}.", *covariate_sentences(method, "risk", "risk score")]

    def methods_text(self, task: dict[str, Any], settings: dict[str, Any]) -> list[str]:
        strata = wording.listed(settings["strata"]) if settings.get("strata") else ""
        cap = f", censored at {settings['follow_up']:g}" if settings.get("follow_up") else ""
        cuts = "tertiles" if settings.get("groups") == 3 else "median"
        own = [one["name"] or one["method"] for one in settings.get("methods", []) if one["method"] == "ae-tensor"]
        said = [
            f"The outcome was {wording.listed(settings['time'])} with the event {settings['event']}{cap} "
            f"({self.describe_counts(task)}). The C-index (Harrell et al., 1982) was computed within each fold."
        ]
        if strata:
            said.append(f"Models, cut points, scores and tests were stratified by {strata}.")
        if own and not strata:
            said.append(f"The risk groups of {wording.listed(own)} are Ward's clusters, named by training hazard.")
        if strata or not own or len(own) < len(task["methods"]):
            said.append(
                f"{'Other risk' if own and not strata else 'Risk'} groups were cut at the {cuts} of the training "
                "patients' inner cross-validated risk scores, and these cut points were applied unchanged."
                if settings.get("methods")
                else "Risk groups are those of the frozen model."
            )
        first = next(iter(task["methods"].values()))
        said.append(
            "Survival curves are Kaplan-Meier estimates (Kaplan and Meier, 1958), with pointwise 95% intervals by "
            f"Greenwood's formula on the log-log scale. Groups were compared by a {first['log_rank']['test']}."
        )
        if "groups_differ" in first:
            said.append(
                "Whether they differ was decided by a score test of trend, adjusted for any covariates, at a one-sided "
                "level of 0.025."
            )
        said.append(
            "Hazard ratios are from Cox models (Cox, 1972) of the held-out predictions, stratified by fold, with "
            "Efron's method for ties. Their intervals and p-values are Wald's, and not bootstrapped; under "
            "cross-validation, the standard errors of the risk score and groups were widened by √2. Proportional "
            "hazards were tested on scaled Schoenfeld residuals."
        )
        if any(key.startswith("auc_") for key in first):
            said.append("Time-dependent AUCs and Brier scores weight patients by the inverse probability of censoring.")
        return said

    def patients(self, method: SavedMethod) -> tuple[pl.DataFrame, str]:
        table, unit = method.held_out, _unit(method)
        times = [name for name in table.columns if name.startswith("survival_")]
        columns: dict[str, Any] = {
            "patient": "sample",
            **({"stratum": "stratum"} if "stratum" in table else {}),
            f"time ({unit})" if unit else "time": "time",
            "outcome": pl.when(pl.col("event") > 0).then(pl.lit("event")).otherwise(pl.lit("censored")),
            "risk score": "risk",
            "risk group": "risk_group",
            **{name.replace("_", " at "): name for name in times},
        }
        caption = f"Risk scores of {method.label}, the highest first. {method.scope()}"
        return table.sort("risk", descending=True, maintain_order=True).select(**columns), caption

    def performance_plots(self, method: SavedMethod) -> Iterator[Plot]:
        from omistrata.report.figures import survival

        unit, scope = _unit(method), method.scope()
        censored = method.held_out.filter(event=0).select("sample", "time", group="risk_group")
        time = wording.time_label(unit, wording.listed(method.settings["time"]))
        curves = survival.kaplan_meier(method.table("kaplan_meier"), time, "{} risk", _results(method), censored)
        yield Plot("kaplan-meier", _curves_caption(method), curves)
        if (cox := method.table("cox")).height:
            caption = f"Cox hazard ratios with 95% intervals, each alone or adjusted for the others. {scope}"
            yield Plot("cox", caption + _unlike_folds(method), survival.forest(cox))
        if (calibration := method.table("calibration").drop_nulls()).height:
            caption = (
                f"Calibration: Kaplan-Meier survival, with its 95% interval, of patients with like predictions. {scope}"
            )
            yield Plot("calibration", caption, survival.calibration(calibration, unit or ""))

    def embedding_plots(self, method: SavedMethod, embeddings: pl.DataFrame) -> Iterator[Plot]:
        plot = tsne_plot(embeddings, method.held_out.select("sample", "risk_group"), "held-out risk group")
        repeat = " The groups are those of the first repeat." if "repeat" in method.table("predictions") else ""
        yield plot._replace(caption=plot.caption + repeat + _unlike_folds(method))


def _unit(method: SavedMethod) -> str | None:
    return method.task.get("time_unit") or shared_unit(method.settings["time"])


def _high_against_low(method: SavedMethod, model: str) -> dict[str, Any] | None:
    wanted = (model, "risk group", "high against low")
    rows = method.table("cox").to_dicts()
    return next((row for row in rows if (row["model"], row["variable"], row["level"]) == wanted), None)


def _results(method: SavedMethod) -> list[str]:
    """The hazard ratios and the log-rank p, as the Kaplan-Meier plot states them."""
    lines = [
        f"{name}, high against low: {wording.hazard_ratio(ratio)}"
        for model, name in (("univariate", "Hazard ratio"), ("multivariate", "Adjusted for covariates"))
        if (ratio := _high_against_low(method, model))
    ]
    return [*lines, f"Log-rank {p_equals(method.scores['log_rank']['p'])}"]


def _curves_caption(method: SavedMethod) -> str:
    caption = (
        f"Kaplan-Meier curves of the risk groups of {method.label}, with 95% intervals, and ticks where censored. "
        f"{method.scope()}{_unlike_folds(method)} The p-value is from a {method.scores['log_rank']['test']}."
    )
    if covariates := method.task["covariates"]:
        caption += (
            f" The risk score includes {wording.listed(covariates)}, for which the curves and p are not adjusted."
        )
    if "strata" in method.task:
        caption += " Each stratum has its own cut points, and the curves pool the strata."
    return caption


def _unlike_folds(method: SavedMethod) -> str:
    """A sentence for a caption, if some folds have a medium group and others do not."""
    has_three = method.held_out.group_by("fold").agg(three=(pl.col("risk_group") == "medium").any())["three"]
    if has_three.all() or not has_three.any():
        return ""
    return (
        f" It pools folds with different numbers of groups ({has_three.sum()} with three, and {(~has_three).sum()} "
        "with two), so low and high do not mean the same in each."
    )
