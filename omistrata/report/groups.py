"""What the page says of a method's clusters, classes or risk groups: their associations, survival and markers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from omistrata.evaluation.survival import statistics
from omistrata.explain.markers.groups import in_reading_order
from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.tables.features import gene_set_columns, in_turn
from omistrata.report.tables.table import Table
from omistrata.tasks.survival_outcome import SurvivalTimes

FDR = 0.05
MOST_ASSOCIATIONS = 20
MOST_CROSS_TABLES = 5
MOST_NAMED = 3  # further associations, in the summary
MARKER_ROWS = 4000  # shared by the groups
MOST_PER_GROUP = 200
SETS_PER_DIRECTION = 20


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
class Groups:
    """The tables and figures of one method's groups. A run that lacks their tables has none."""

    method: SavedMethod

    @property
    def kind(self) -> str:
        """What one group is called."""
        return {"clustering": "cluster", "survival": "risk group"}.get(self.method.task["type"], "class")

    def clinical_tables(self) -> Iterator[Table]:
        """The clusters' sizes, whether they are reproduced, and the clinical columns that they go with."""
        p = wording.p_value
        if clusters := self.method.scores.get("clusters"):
            rows = [[name, f"{one['patients']:,}", p(one["jaccard"])] for name, one in clusters.items()]
            yield Table("clusters", "The clusters.", ["cluster", "patients", "stability"], rows)
        if tested := self.method.scores.get("reproducibility"):
            rows = [
                [
                    name,
                    f"{one['patients']:,}",
                    "yes" if one["reproduced"] else "not tested" if one["p"] is None else "no",
                ]
                + [p(one[key]) for key in ("in_group_proportion", "expected", "p", "fdr")]
                for name, one in tested.items()
            ]
            caption = (
                "Whether each cluster is reproduced. One with under five patients in it, or outside, is not tested."
            )
            headings = ["cluster", "patients", "reproduced", "in-group proportion", "expected by chance", "p", "FDR"]
            yield Table("reproduced", caption, headings, rows)
        if associations := self.method.table("associations").to_dicts():
            rows = [[row["column"], f"{row['patients']:,}", *_test_cells(row)] for row in associations]
            caption = "Clinical associations of the clusters. These columns played no part in the clustering."
            headings = ["column", "patients", "effect size", "p", "FDR", "test"]
            yield Table("associations", caption, headings, rows, searchable=len(rows) > MOST_ASSOCIATIONS)
        for column in (row["column"] for row in associations[:MOST_CROSS_TABLES]):
            if (cells := self.method.table("cross_tables")).height and (cells := cells.filter(column=column)).height:
                by_level = cells.partition_by("level", maintain_order=True)
                rows = [[part["level"][0] or "median (quartiles)", *map(_cell, part.to_dicts())] for part in by_level]
                names = [f"{self.kind} {name}" for name in cells["group"].unique(maintain_order=True)]
                yield Table("cross-table", f"The clusters by {column}.", [column, *names], rows)

    def marker_sentences(self) -> list[str]:
        """How to read the markers."""
        if not (table := self.method.table("markers")).height:
            return []
        said = [f"Each {self.kind} is compared with all the others, and markers.parquet has every feature."]
        if self.kind == "cluster":
            said.append(
                "The clusters were found in the same data, so these p-values and FDRs only rank the features, and are "
                "no evidence that the clusters are real."
            )
        elif self.method.task["covariates"]:
            said.append("These tests are not adjusted for the covariates.")
        return said if (table["fdr"] < FDR).any() else [*said, "No feature differs at FDR < 0.05."]

    def markers(self) -> Iterator[Table]:
        """Each group's count of markers at FDR < 0.05, and the best of them."""
        if not (table := self.method.table("markers")).height:
            return
        found, higher = table.lazy().filter(pl.col("fdr") < FDR), pl.col("effect_size") > 0
        counts = found.group_by("group", maintain_order=True).agg(up=higher.sum(), down=(~higher).sum()).collect()
        if not counts.height:
            return
        each = max(1, min(MOST_PER_GROUP, MARKER_ROWS // counts.height) // 2)
        leading = found.group_by("group", "omics", maintain_order=True).head(4 * each).with_columns(up=higher)
        ordered = leading.sort(~pl.col("up"), "p", -pl.col("effect_size").abs(), maintain_order=True)
        best = ordered.group_by("group", "up", maintain_order=True).head(each).collect()
        frame = in_turn(counts.select("group").join(best, "group", maintain_order="left_right"), "group").select(
            pl.col("group").alias(self.kind),
            *("feature", "omics", "mean"),
            pl.col("mean_rest").alias("in the rest"),
            "difference",
            pl.col("log2_fold_change").alias("log2 fold change"),
            pl.col("effect_size").alias("effect size"),
            "p",
            FDR="fdr",
        )
        caption = (
            f"The leading markers of each {self.kind}: up to {each} that are higher in it, then up to {each} that are "
            "lower. Where a file already holds log2 values, the difference is the log2 fold change."
        )
        yield Table.of("markers", caption, frame, by=self.kind)
        rows = [[name, f"{up:,}", f"{down:,}"] for name, up, down in counts.rows()]
        yield Table("marker-counts", "How many features differ at FDR < 0.05.", [self.kind, "higher", "lower"], rows)

    def pathways(self) -> Iterator[Table]:
        """The best sets at FDR < 0.05 of each group, up and down."""
        if (table := self.method.table("marker_enrichment")).height and (
            found := table.filter(pl.col("fdr") < FDR)
        ).height:
            by_p = found.sort("p", "gene_set", maintain_order=True)
            best = by_p.group_by("group", "direction", maintain_order=True).head(SETS_PER_DIRECTION)
            ordered = in_turn(best.sort("p", maintain_order=True), "group")
            caption = f"Gene sets among the markers of each {self.kind}: up to {SETS_PER_DIRECTION} in each direction."
            frame = gene_set_columns(ordered, pl.col("group").alias(self.kind), "direction")
            yield Table.of("marker-pathways", caption, frame, by=self.kind)

    def survival_plots(self) -> Iterator[Plot]:
        """The clusters' Kaplan-Meier curves."""
        from omistrata.report.figures import survival

        if "events" in (test := self.method.scores.get("log_rank", {})):
            where = f" in {self.method.cohort}" if self.method.cohort else ""
            table, result = self.method.table("kaplan_meier"), f"{wording.p_equals(test['p'])}, {test['test']}"
            caption = f"Kaplan-Meier curves of the clusters{where}, with ticks for censored patients ({result})."
            count = int(table["events", "censored"].to_numpy().sum())
            if count < (everyone := self.method.task["patients"]):
                caption += f" It shows the subset of {count:,} of the {everyone:,} patients."
            ratios = [f"Hazard ratio, {row['level']}: {wording.hazard_ratio(row)}" for row in _hazard_ratios(table)]
            time = wording.time_label(test["time_unit"], test["time"])
            yield Plot("kaplan-meier", caption, survival.kaplan_meier(table, time, "cluster {}", [*ratios, result]))

    def heatmaps(self) -> Iterator[Plot]:
        """The heatmap of the groups' markers."""
        from omistrata.report.figures.heatmap import heatmap

        if (markers := self.method.table("heatmap")).height:
            patients = self.method.table("heatmap_patients")
            yield Plot("heatmap", self._heatmap_caption(markers, patients), heatmap(markers, patients, self.kind))

    def _heatmap_caption(self, markers: pl.DataFrame, patients: pl.DataFrame) -> str:
        kind = f"held-out {self.kind}" if self.kind == "risk group" else self.kind
        caption = f"Heatmap of the features of each omics that best set each {kind} apart, as the right strip marks."
        if (everyone := patients.unique("group")["group_size"].sum()) > patients.height:
            caption += (
                f" It shows a subset of {patients.height:,} of the {everyone:,} patients, drawn from every group."
            )
        if self.kind == "risk group" and "repeat" in self.method.table("predictions"):
            caption += " The groups are those of the first repeat."
        caption += " The features were chosen because they differ, so the pattern is no evidence by itself."
        return caption + (" Those in grey italics miss FDR < 0.05." if (markers["fdr"] >= FDR).any() else "")


def _hazard_ratios(curves: pl.DataFrame) -> list[dict[str, Any]]:
    """Cox rows of each cluster against the first. The curves' counts hold every patient's time and event."""
    counts = curves["events", "censored"].to_numpy().astype(int).ravel()
    time, group = (np.repeat(curves[name].to_numpy(), 2).repeat(counts) for name in ("time", "group"))
    event = np.tile([1.0, 0.0], curves.height).repeat(counts)
    first, *others = in_reading_order(curves["group"].unique().to_list())
    terms = {"cluster": {f"{name} against {first}": 1.0 * (group == name) for name in others}}
    return statistics.cox(SurvivalTimes(time, event), terms, np.zeros(len(time)), derived=(), check=False)


def _test_cells(row: dict[str, Any]) -> list[str]:
    effect = f"{row['effect_size']:.2f} ({row['effect']})" if row["test"] else ""
    return [effect, wording.p_value(row["p"]), wording.p_value(row["fdr"]), row["test"] or "none is possible"]


def _cell(cell: dict[str, Any]) -> str:
    if cell["median"] is not None:
        return "{median:.4g} ({q1:.4g} to {q3:.4g})".format(**cell)
    return "–" if cell["share"] is None else "{patients:,} ({share:.0%})".format(**cell)
