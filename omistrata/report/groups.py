"""What the page says of a method's clusters, classes or risk groups: their associations, survival and markers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod

FDR = 0.05
MOST_ASSOCIATIONS = 20
MOST_CROSS_TABLES = 5
MOST_NAMED = 3  # further associations, in the summary
MARKER_ROWS = 60  # shared by the groups
MOST_PER_GROUP = 8
SETS_PER_DIRECTION = 3


def sentences(scores: dict[str, Any]) -> list[str]:
    """What a method's clusters go with, from its part of metrics.json. The terminal prints them too."""
    said = []
    if "reproducibility" in scores:
        said.append(_reproduced(scores["reproducibility"]))
    if associations := scores.get("associations"):
        said.append(_leading_association(associations))
    if "events" in (test := scores.get("log_rank", {})):  # that of risk groups has its own sentence
        differ = "differ" if test["p"] < 0.05 else "do not clearly differ"
        said.append(f"The clusters {differ} in survival ({wording.p_equals(test['p'])}, {test['test']}).")
    return said


def _reproduced(clusters: dict[str, dict[str, Any]]) -> str:
    if len(clusters) < 2:
        return "The model has a single cluster, so there is nothing to reproduce."
    others = [name for name, result in clusters.items() if not result["reproduced"]]
    if len(others) == len(clusters):
        return f"None of the {len(clusters)} clusters is reproduced in this cohort."
    if not others:
        return f"All {len(clusters)} clusters are reproduced in this cohort."
    found = ", ".join(name for name in clusters if name not in others)
    return f"Clusters reproduced in this cohort: {found}; not reproduced: {', '.join(others)}."


def _leading_association(associations: dict[str, Any]) -> str:
    if not (leading := associations["leading"]):
        return f"No clinical column is associated with the clusters at FDR < 0.05 ({associations['tested']:,} tested)."
    numbers = f"{leading['effect']} {leading['effect_size']:.2f}, FDR {wording.p_value(leading['fdr'])}"
    others = associations["found"][1:]
    named = ", ".join(others[:MOST_NAMED]) + (f" and {len(others) - MOST_NAMED} more" if others[MOST_NAMED:] else "")
    then = f"; then {named}" if others else ""
    return f"The clusters' leading clinical association is {leading['column']} ({numbers}){then}."


@dataclass
class GroupsSection:
    """The tables and figures of one method's groups. A run that lacks their tables has none.

    Attributes
    ----------
    method : SavedMethod
    cohort : str
        The name of an external cohort, if the method's results are from one.
    prefix : str
        Of its figures' names.
    """

    method: SavedMethod
    cohort: str = ""
    prefix: str = ""

    @property
    def kind(self) -> str:
        """What one group is called."""
        return {"clustering": "cluster", "survival": "risk group"}.get(self.method.task["type"], "class")

    def table(self, name: str) -> pl.DataFrame:
        """The method's rows of a table. Classes belong to no method, and are shown with the first."""
        table = self.method.task_tables.get(name, pl.DataFrame())
        if "method" in table.columns:
            return self.method.table(name)
        return table if self.method.label == next(iter(self.method.task["methods"])) else pl.DataFrame()

    def associations(self) -> list[dict[str, Any]]:
        """The leading rows of `associations`."""
        return self.table("associations").head(MOST_ASSOCIATIONS).to_dicts()

    def cross_tables(self) -> Iterator[tuple[list[str], list[list[str]]]]:
        """The heading and rows of the leading columns' cross-tables, with the groups across."""
        for row in self.associations()[:MOST_CROSS_TABLES]:
            cells = self.table("cross_tables").filter(column=row["column"])
            if cells.height:
                names = cells["group"].unique(maintain_order=True)
                by_level = cells.partition_by("level", maintain_order=True)
                rows = [[part["level"][0] or "median (quartiles)", *map(_cell, part.to_dicts())] for part in by_level]
                yield [row["column"], *(f"{self.kind} {name}" for name in names)], rows

    def markers(self) -> dict[str, Any]:
        """For each group, its `counts` of markers at FDR < 0.05, and the `leading` rows of those that are higher."""
        if not (table := self.table("markers")).height:
            return {}
        found = table.lazy().filter(pl.col("fdr") < FDR)
        higher = pl.col("effect_size") > 0
        counts = found.group_by("group", maintain_order=True).agg(up=higher.sum(), down=(~higher).sum()).collect()
        per_group = max(1, min(MOST_PER_GROUP, MARKER_ROWS // max(counts.height, 1)))
        leading = found.filter(higher).group_by("group", "omics", maintain_order=True).head(per_group)
        best = leading.sort("p", -pl.col("effect_size"), maintain_order=True).group_by("group").head(per_group)
        rows = counts.select("group").join(best.collect(), "group", maintain_order="left_right")
        return {"counts": counts.to_dicts(), "leading": rows.to_dicts()}

    def gene_sets(self) -> list[dict[str, Any]]:
        """The best sets at FDR < 0.05 of each group, up and down."""
        if not (table := self.table("marker_enrichment")).height:
            return []
        best = table.filter(pl.col("fdr") < FDR).group_by("group", "direction").head(SETS_PER_DIRECTION)
        order = pl.col("group").cast(pl.Int64, strict=False), "group", pl.col("direction") == "down", "p", "gene_set"
        return best.sort(*order).to_dicts()

    def plots(self) -> Iterator[Plot]:
        """The clusters' survival, and the heatmap."""
        from omistrata.report import heatmap, performance

        if "events" in (test := self.method.scores.get("log_rank", {})):
            where = f" in {self.cohort}" if self.cohort else ""
            caption = f"Kaplan-Meier curves of the clusters{where} ({wording.p_equals(test['p'])}, {test['test']})."
            curves = performance.kaplan_meier(
                self.table("kaplan_meier"), test["time_unit"] or test["time"], "cluster {}"
            )
            yield Plot(f"{self.prefix}kaplan-meier", caption, curves)
        if (markers := self.table("heatmap")).height:
            patients = self.table("heatmap_patients")
            yield Plot(
                "heatmap", self._heatmap_caption(markers, patients), heatmap.heatmap(markers, patients, self.kind)
            )

    def _heatmap_caption(self, markers: pl.DataFrame, patients: pl.DataFrame) -> str:
        kind = f"held-out {self.kind}" if self.kind == "risk group" else self.kind
        caption = f"Heatmap of the features of each omics that best set each {kind} apart, as the right strip marks."
        if (everyone := patients.unique("group")["group_size"].sum()) > patients.height:
            caption += (
                f" It shows a subset of {patients.height:,} of the {everyone:,} patients, drawn from every group."
            )
        caption += " The features were chosen because they differ, so the pattern is no evidence by itself."
        return caption + (" Those in grey italics miss FDR < 0.05." if (markers["fdr"] >= FDR).any() else "")


def sections(method: SavedMethod) -> list[GroupsSection]:
    """The method's own section, and one for each external cohort in which it assigned clusters."""
    found = [GroupsSection(method)]
    for number, (cohort, task) in enumerate(method.task.get("external", {}).items(), 1):
        if "reproducibility" in task.get("methods", {}).get(method.label, {}):
            tables = {
                name: method.task_tables[f"external_{name}"].filter(cohort=cohort)
                for name in ("associations", "cross_tables", "kaplan_meier")
                if f"external_{name}" in method.task_tables
            }
            found.append(GroupsSection(replace(method, task=task, task_tables=tables), cohort, f"external-{number}-"))
    return found


def _cell(cell: dict[str, Any]) -> str:
    if cell["median"] is not None:
        return "{median:.4g} ({q1:.4g} to {q3:.4g})".format(**cell)
    return "–" if cell["share"] is None else "{patients:,} ({share:.0%})".format(**cell)
