"""Put the sentences, tables and figures of a run on one page that needs no network."""

import base64
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from omistrata.report import wording

TOP = 20
Drawn = Iterator[tuple[str, str, Any]]  # a figure's name, its caption and its axes


@dataclass
class SavedRun:
    manifest: dict[str, Any]
    metrics: dict[str, Any]
    tables: dict[str, dict[str, pl.DataFrame]]

    def of(self, task: str, name: str, method: str) -> pl.DataFrame:
        table = self.tables[task].get(name)
        return pl.DataFrame() if table is None else table.filter(pl.col("method") == method)


def draw(saved: SavedRun) -> dict[str, bytes]:
    """report.html, and each of its figures as an SVG file."""
    import jinja2
    import matplotlib

    from omistrata.report import canvas

    outputs: dict[str, bytes] = {}

    def figures(prefix: str, drawn: Drawn) -> list[dict[str, str]]:
        shown = []
        for name, caption, axes in drawn:
            outputs[f"figures/{prefix}{name}.svg"] = picture = canvas.svg(axes)
            shown.append(
                {"caption": caption, "source": "data:image/svg+xml;base64," + base64.b64encode(picture).decode()}
            )
        return shown

    tasks = {}
    with matplotlib.rc_context(canvas.STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the reader's browser sets the text, in its own fonts
        for name, task in saved.metrics["tasks"].items():
            settings, methods = saved.manifest["study"]["tasks"][name], {}
            for number, label in enumerate(task["methods"], 1):
                prefix = f"{name}/{number}-{re.sub(r'[^A-Za-z0-9]+', '-', label)}-"
                methods[label] = _listed(saved, name, label)
                methods[label]["figures"] = figures(prefix, _performance(saved, name, label)) + figures(
                    prefix, _insight(saved, name, label, methods[label])
                )
            tasks[name] = task | {
                "summary": wording.summary(task, settings),
                "figures": figures(f"{name}/", _compared(task)),
                "details": methods,
            }
    pages = jinja2.Environment(loader=jinja2.PackageLoader("omistrata.report", "."), autoescape=True, trim_blocks=True)
    pages.filters |= {
        "score": wording.score,
        "score_name": wording.score_name,
        "p": wording.p_value,
        "comparisons": wording.comparisons,
        "count": "{:,}".format,
    }
    cohort = saved.metrics["cohort"]
    page = pages.get_template("page.html").render(
        manifest=saved.manifest,
        cohort=cohort,
        tasks=tasks,
        methods_paragraph=wording.methods_paragraph(saved.manifest, saved.metrics),
    )
    return outputs | {"report.html": page.encode()}


def _listed(saved: SavedRun, task: str, label: str) -> dict[str, Any]:
    """The rows that a method's section shows. Runs from before features were tested have no `finding` column."""
    biomarkers, enrichment = saved.of(task, "biomarkers", label), saved.of(task, "enrichment", label)
    tested = "finding" in biomarkers.columns and saved.metrics["tasks"][task]["type"] != "clustering"
    if tested:
        biomarkers = biomarkers.filter("finding")
    if "finding" in biomarkers.columns and enrichment.height:
        enrichment = enrichment.filter(pl.col("fdr") < 0.05)
    return {
        "tested": tested,
        "findings": biomarkers.height,
        "biomarkers": biomarkers.head(TOP),
        "enrichment": enrichment.head(TOP),
        "cox": saved.of(task, "cox", label),
    }


def _compared(task: dict[str, Any]) -> Drawn:
    from omistrata.report.performance import intervals

    primary, name = task["primary"], wording.score_name(task["primary"])
    rows = {label: scores[primary] for label, scores in (task["methods"] | task["references"]).items()}
    yield (
        "methods",
        f"Held-out {name} with its 95% interval. References are grey.",
        intervals(rows, name, set(task["references"])),
    )
    added = {
        f"{label}: {omics}": gain[primary]
        for label, scores in task["methods"].items()
        for omics, gain in scores.get("added_value", {}).items()
    }
    if added:
        yield (
            "omics",
            f"What each omics adds: the fall in {name} when it is hidden.",
            intervals(added, f"added {name}", set(), zero=0),
        )


def _performance(saved: SavedRun, name: str, label: str) -> Drawn:
    from omistrata.report import performance

    task = saved.metrics["tasks"][name]
    scores, table = (
        task["methods"][label],
        saved.of(name, "predictions", label)
        .unique("sample", keep="first", maintain_order=True)
        .join(saved.tables[name]["outcomes"], "sample", maintain_order="left"),
    )
    if task["type"] == "classification":
        yield (
            "confusion",
            "Held-out calls, shaded by their share of the true class.",
            performance.confusion(scores["confusion"], list(task["classes"])),
        )
        yield (
            "roc",
            "ROC curves of each class against the rest, with their AUC.",
            performance.roc(table, scores["per_class"]),
        )
        yield (
            "calibration",
            "Calibration: honest probabilities lie on the dotted line.",
            performance.calibration(table, list(task["classes"])),
        )
    elif task["type"] == "regression":
        yield "agreement", "Held-out predictions against the true values.", performance.agreement(table)
    elif task["type"] == "survival":
        unit = saved.manifest["study"]["tasks"][name]["time"][0]
        unadjusted = f" The groups also reflect {', '.join(task['covariates'])}." if task["covariates"] else ""
        yield (
            "kaplan-meier",
            f"Kaplan-Meier curves of held-out patients, with 95% bands.{unadjusted}",
            performance.kaplan_meier(saved.of(name, "kaplan_meier", label), unit),
        )
        if (cox := saved.of(name, "cox", label)).height:
            yield (
                "cox",
                "Cox hazard ratios of held-out patients, alone and adjusted for each other.",
                performance.forest(cox),
            )


def _insight(saved: SavedRun, name: str, label: str, listed: dict[str, Any]) -> Drawn:
    from omistrata.report import insight

    if (places := saved.of(name, "embeddings", label)).height:
        by = {"survival": "risk_group", "clustering": "cluster"}.get(saved.metrics["tasks"][name]["type"], "truth")
        source = (
            saved.of(name, "predictions", label).unique("sample", keep="first", maintain_order=True)
            if by == "risk_group"
            else saved.tables[name]["outcomes"]
        )
        places = (
            places if by == "cluster" else places.join(source.select("sample", by), "sample", maintain_order="left")
        )
        colours = {"risk_group": "held-out risk group", "cluster": "cluster", "truth": "true outcome"}[by]
        yield "tsne", f"t-SNE of the final model's latents, by {colours}.", insight.patient_map(places, by)
    if listed["biomarkers"].height:
        yield (
            "biomarkers",
            "How far the leading biomarkers moved predictions.",
            insight.biomarkers(listed["biomarkers"]),
        )
    if listed["enrichment"].height:
        yield (
            "enrichment",
            "Gene sets among the best biomarkers. The dotted line is FDR 0.05.",
            insight.enrichment(listed["enrichment"].head(12)),
        )
    if (search := saved.of(name, "search", label)).height:
        search = search.filter(fold="final")
        if "rank" in search.columns and search["rank"].is_not_null().any():
            yield (
                "rank",
                "Core consistency at each CP rank, cut off at 0. The dashed line is the rank chosen.",
                insight.ranks(search),
            )
        yield (
            "search",
            "The search of the final fit. Orange triangles were chosen; search.parquet names the settings.",
            insight.candidates(search),
        )
    if (curves := saved.of(name, "curves", label)).height:
        yield (
            "training",
            "The final autoencoders, by omics and latent size: validation loss, and training loss dotted.",
            insight.curves(curves.filter(fold="final")),
        )
