"""The biomarkers that a model uses, and the gene sets that they fall in."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from omistrata.report import wording
from omistrata.report.saved_run import Plot, SavedMethod
from omistrata.report.tables.table import Table
from omistrata.report.task_views import view_for

FDR = 0.05
MOST_ROWS = 1000
MOST_SETS = 300
DRAWN_BIOMARKERS, DRAWN_SETS = 20, 12


@dataclass
class Biomarkers:
    """What the page shows of a method's features.

    Attributes
    ----------
    method : SavedMethod
    tested : bool
        Whether features were tested against the outcome. If so, only the findings are listed.
    ranked, by_class, sets : polars.DataFrame
        The rows of `biomarkers`, `biomarkers_by_class` and `enrichment` that may be listed.
    """

    method: SavedMethod
    tested: bool
    ranked: pl.DataFrame
    by_class: pl.DataFrame
    sets: pl.DataFrame

    @classmethod
    def of(cls, method: SavedMethod) -> "Biomarkers":
        """From the method's tables."""
        ranked, by_class, sets = map(method.table, ("biomarkers", "biomarkers_by_class", "enrichment"))
        has_tests = "finding" in ranked  # runs from before features were tested lack the column
        tested = has_tests and ranked.height > 0 and not view_for(method.task).biomarker_caveat
        if tested:
            ranked, by_class = (table.filter("finding") if table.height else table for table in (ranked, by_class))
        return cls(
            method, tested, ranked, by_class, sets.filter(pl.col("fdr") < FDR) if has_tests and sets.height else sets
        )

    def sentences(self) -> list[str]:
        """What was found, and what that does not show."""
        task, count = self.method.task, self.ranked.height
        if self.tested and not count:
            why = "The omics were not shown to improve held-out predictions."
            if self.method.scores.get("omics_add"):
                why = "No single feature is associated with the outcome at FDR < 0.05."
            return ["No biomarker is reported.", why, "biomarkers.parquet ranks every feature, and none is a finding."]
        if not count:
            return []
        said = [view_for(task).biomarker_caveat]
        if self.tested:
            adjusted = f", adjusted for {wording.listed(task['covariates'])}" if task["covariates"] else ""
            subject = "1 feature is" if count == 1 else f"{count:,} features are"
            said = [f"{subject} associated with the outcome at FDR < 0.05{adjusted}."]
        said.append(
            "Importance is the mean absolute SHAP value. It shows what the model uses, and not what is a cause."
        )
        if self.ranked["approximate"][0]:
            said.append("These SHAP values are approximate: they were passed back through the encoders.")
        return said

    def tables(self) -> Iterator[Table]:
        """The ranking, and that for each class."""
        tests = {"p": "p", "FDR": "fdr"} if self.tested else {}
        if count := self.ranked.height:
            more = {"found again in folds": pl.format("{}%", (100 * pl.col("stability")).round().cast(int))}
            frame = self.ranked.head(MOST_ROWS).select(
                "feature", "omics", "importance", _effect(), **tests, **(more if self.tested else {})
            )
            first = f"The first {MOST_ROWS:,} of the {count:,}" if count > MOST_ROWS else "The"
            caption = f"{first} biomarkers of {self.method.label}, best first."
            yield Table.of("biomarkers", caption, frame.with_row_index("rank", 1))
        if self.by_class.height and self.by_class["output"].n_unique() > 2:
            kind = "class" if self.method.task["type"] == "classification" else "cluster"
            best = in_turn(self.by_class, "output").select(
                pl.col("output").alias(kind), "feature", "omics", "importance", _effect(), **tests
            )
            caption = f"The leading biomarkers that {self.method.label} uses for each {kind}."
            yield Table.of("biomarkers-by-class", caption, best.head(MOST_ROWS), by=kind)

    def pathways(self) -> Iterator[Table]:
        """The enriched gene sets, with their genes."""
        if count := self.sets.height:
            first = f"The first {MOST_SETS} of the {count:,} gene" if count > MOST_SETS else "Gene"
            caption = f"{first} sets among the best biomarkers of {self.method.label}, with those biomarkers."
            yield Table.of("pathways", caption, gene_set_columns(self.sets.head(MOST_SETS)))

    def plots(self) -> Iterator[Plot]:
        """The leading biomarkers and gene sets."""
        from omistrata.report.figures import insight

        if (leading := self.ranked.head(DRAWN_BIOMARKERS)).height:
            caption = f"How far the first {leading.height} biomarkers moved predictions, in a random subset of patients"
            caption += " where a fold has many."
            yield Plot("biomarkers", caption, insight.biomarkers(leading))
        if (sets := self.sets.head(DRAWN_SETS)).height:
            caption = f"The first {sets.height} gene sets among the best biomarkers. The dotted line is FDR 0.05."
            yield Plot("enrichment", caption, insight.enrichment(sets))


def in_turn(table: pl.DataFrame, group: str) -> pl.DataFrame:
    """Every group's first row, then every group's second, and so on."""
    return table.sort(pl.int_range(pl.len()).over(group), maintain_order=True)


def gene_set_columns(sets: pl.DataFrame, *leading: pl.Expr | str) -> pl.DataFrame:
    """Rows of `enrichment` or `marker_enrichment`, under the headings that readers see."""
    names = [wording.gene_set(*row) for row in sets["gene_set", "description"].rows()]
    genes = pl.col("genes").list.join(", ") if sets["genes"].dtype == pl.List else pl.col("genes")
    return sets.select(
        *leading,
        pl.Series("gene set", names),
        "omics",
        pl.format("{} of {}", "overlap", "set_size").alias("overlap"),
        pl.col("fold_enrichment").alias("fold enrichment"),
        "p",
        FDR="fdr",
        genes=genes,
    )


def _effect() -> pl.Expr:
    verb = pl.col("direction").replace_strict({1: "raise", -1: "lower"}, default=None, return_dtype=pl.String)
    return pl.format("{} {}", verb, "output").alias("higher values")
