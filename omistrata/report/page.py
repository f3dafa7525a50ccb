"""Put the sentences, tables and figures of a run on one page that needs no network.

Jinja and matplotlib are imported where they are used, since most commands that import this module draw nothing.
"""

import base64
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from omistrata.report import groups, wording
from omistrata.report.external import cohort_scores, external_plots, external_sentences
from omistrata.report.methods_paragraph import methods_paragraph
from omistrata.report.panel import PanelSection, size_plots
from omistrata.report.saved_run import Plot, SavedMethod, SavedRun
from omistrata.report.task_views import view_for

TOP_BIOMARKERS = 20
TOP_GENE_SETS = 12


@dataclass
class ReportFigure:
    """A figure on the page, and its file at `path` within the run's folder."""

    path: str
    caption: str
    axes: Any

    @cached_property
    def svg(self) -> bytes:
        """The file's content, to be taken within `_styled`."""
        from omistrata.report import canvas

        return canvas.svg(self.axes)

    @property
    def source(self) -> str:
        """The figure as a data URI."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@dataclass
class MethodSection:
    """What the page shows of one method.

    Attributes
    ----------
    tested : bool
        Whether features were tested against the outcome. If so, only the findings are listed.
    findings : int
        The number of features that could be listed.
    biomarkers, enrichment, cox : polars.DataFrame
        The rows to show.
    figures : list of ReportFigure
    groups : list of GroupsSection
        Of the task's own patients, and of each external cohort's clusters.
    panel : PanelSection or None
    """

    tested: bool
    findings: int
    biomarkers: pl.DataFrame
    enrichment: pl.DataFrame
    cox: pl.DataFrame
    figures: list[ReportFigure]
    groups: list[groups.GroupsSection]
    panel: PanelSection | None


def draw(saved: SavedRun) -> dict[str, bytes]:
    """Draw the report.

    Parameters
    ----------
    saved : SavedRun

    Returns
    -------
    dict of str to bytes
        report.html, and each of its figures as an SVG file, by their paths within the run's folder.
    """
    with _styled():
        tasks = {name: _task_section(saved, name) for name in saved.metrics["tasks"]}
        return {one.path: one.svg for one in _figures(tasks)} | {"report.html": _html(saved, tasks).encode()}


def named_figures(saved: SavedRun) -> list[tuple[str, Any]]:
    """The report's matplotlib figures, each named as its file is within the folder `figures`, without the ending."""
    with _styled():
        figures = _figures({name: _task_section(saved, name) for name in saved.metrics["tasks"]})
    return [(one.path.removeprefix("figures/").removesuffix(".svg"), one.axes.figure) for one in figures]


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    from omistrata.report import canvas

    with matplotlib.rc_context(canvas.STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the reader's browser sets the text, in its own fonts
        yield


def _figures(tasks: dict[str, dict[str, Any]]) -> list[ReportFigure]:
    figures: list[ReportFigure] = []
    for task in tasks.values():
        figures += [figure for section in task["details"].values() for figure in section.figures]
        figures += task["figures"]
    return figures


def _html(saved: SavedRun, tasks: dict[str, dict[str, Any]]) -> str:
    import jinja2

    pages = jinja2.Environment(loader=jinja2.PackageLoader("omistrata.report", "."), autoescape=True, trim_blocks=True)
    pages.filters |= {
        "score": wording.score,
        "score_name": wording.score_name,
        "p": wording.p_value,
        "comparisons": wording.comparisons,
        "count": "{:,}".format,
    }
    return pages.get_template("page.html").render(
        manifest=saved.manifest,
        cohort=saved.metrics["cohort"],
        tasks=tasks,
        methods_paragraph=methods_paragraph(saved.manifest, saved.metrics),
    )


def _task_section(saved: SavedRun, name: str) -> dict[str, Any]:
    """The task's metrics, with what the template shows beside them."""
    task = saved.metrics["tasks"][name]
    view = view_for(task)
    methods = [saved.method(name, label) for label in task["methods"]]
    details = {}
    for number, method in enumerate(methods, 1):
        prefix = f"{name}/{number}-{re.sub(r'[^A-Za-z0-9]+', '-', method.label)}-"
        details[method.label] = _method_section(method, prefix)
    first = methods[0]  # the method that was named beforehand, and not the best
    return task | {
        "summary": [*view.summary(first), *groups.sentences(first.scores), *external_sentences(task)],
        "cohort_scores": cohort_scores(task),
        "biomarker_caveat": view.biomarker_caveat,
        "figures": _rendered([*_comparison_plots(task), *external_plots(task)], f"{name}/"),
        "details": details,
    }


def _method_section(method: SavedMethod, prefix: str) -> MethodSection:
    view = view_for(method.task)
    biomarkers, enrichment = method.table("biomarkers"), method.table("enrichment")
    has_tests = "finding" in biomarkers.columns  # runs from before features were tested lack the column
    tested = has_tests and not view.biomarker_caveat
    if tested:
        biomarkers = biomarkers.filter("finding")
    if has_tests and enrichment.height:
        enrichment = enrichment.filter(pl.col("fdr") < 0.05)
    leading, enrichment = biomarkers.head(TOP_BIOMARKERS), enrichment.head(TOP_GENE_SETS)
    figures = _rendered(view.performance_plots(method), prefix)
    figures += _rendered(size_plots(method), prefix)
    if (embeddings := method.table("embeddings")).height:
        figures += _rendered(view.embedding_plots(method, embeddings), prefix)
    described = groups.sections(method)
    figures += _rendered([plot for section in described for plot in section.plots()], prefix)
    figures += _rendered(_biomarker_plots(leading, enrichment), prefix)
    figures += _rendered(_training_plots(method), prefix)
    return MethodSection(
        tested=tested,
        findings=biomarkers.height,
        biomarkers=leading,
        enrichment=enrichment,
        cox=method.table("cox"),
        figures=figures,
        groups=described,
        panel=PanelSection.of(method),
    )


def _rendered(plots: Iterable[Plot], prefix: str) -> list[ReportFigure]:
    return [ReportFigure(f"figures/{prefix}{plot.name}.svg", plot.caption, plot.axes) for plot in plots]


def _comparison_plots(task: dict[str, Any]) -> Iterator[Plot]:
    from omistrata.report.performance import intervals

    primary, name = task["primary"], wording.score_name(task["primary"])
    rows = {label: scores[primary] for label, scores in (task["methods"] | task["references"]).items()}
    caption = f"Held-out {name} with its 95% interval. References are grey."
    if primary != "in_group_proportion":  # which has a test for each cluster, and no interval
        yield Plot("methods", caption, intervals(rows, name, set(task["references"])))
    added = {
        f"{label}: {omics}": gain[primary]
        for label, scores in task["methods"].items()
        for omics, gain in scores.get("added_value", {}).items()
    }
    if added:
        caption = f"What each omics adds: the fall in {name} when it is hidden."
        yield Plot("omics", caption, intervals(added, f"added {name}", set(), zero=0))


def _biomarker_plots(biomarkers: pl.DataFrame, enrichment: pl.DataFrame) -> Iterator[Plot]:
    from omistrata.report import insight

    if biomarkers.height:
        yield Plot("biomarkers", "How far the leading biomarkers moved predictions.", insight.biomarkers(biomarkers))
    if enrichment.height:
        caption = "Gene sets among the best biomarkers. The dotted line is FDR 0.05."
        yield Plot("enrichment", caption, insight.enrichment(enrichment))


def _training_plots(method: SavedMethod) -> Iterator[Plot]:
    from omistrata.report import insight

    if (search := method.table("search")).height:
        search = search.filter(fold="final")
        if "rank" in search.columns and search["rank"].is_not_null().any():
            caption = "Core consistency at each CP rank, cut off at 0. The dashed line is the rank chosen."
            yield Plot("rank", caption, insight.ranks(search))
        caption = "The search of the final fit. Orange triangles were chosen; search.parquet names the settings."
        yield Plot("search", caption, insight.candidates(search))
    if (curves := method.table("curves")).height:
        caption = "The final autoencoders, by omics and latent size: validation loss, and training loss dotted."
        yield Plot("training", caption, insight.curves(curves.filter(fold="final")))
