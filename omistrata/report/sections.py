"""What each task's part of the page holds, and in which order."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from omistrata.report import groups, wording
from omistrata.report.external import external_plots, external_sentences
from omistrata.report.panel import PanelSection, size_plots
from omistrata.report.saved_run import Plot, SavedMethod, SavedRun
from omistrata.report.tables import scores
from omistrata.report.tables.features import Biomarkers
from omistrata.report.tables.patients import patients
from omistrata.report.tables.table import Table
from omistrata.report.task_views import view_for

MOST_PATIENT_ROWS = 100_000  # over all tasks and methods. Past that, only each task's first method lists its patients


@dataclass
class Section:
    """A heading and what stands under it, in the order of the fields. One with only a heading is not shown."""

    title: str
    text: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.text or self.plots or self.tables)


@dataclass
class TaskSection:
    """A task's verdict, and its sections under each of some headings.

    Attributes
    ----------
    name : str
    headline, external, details, evidence : list of str
        The sentences of the verdict, of which the first two lists open the page too.
    key_plots : list of Plot
        At most one.
    overview : Section
    parts : list of (str, list of Section)
    """

    name: str
    headline: list[str]
    external: list[str]
    details: list[str]
    evidence: list[str]
    key_plots: list[Plot]
    overview: Section
    parts: list[tuple[str, list[Section]]]

    def plots(self) -> list[Plot]:
        """All of its figures, each named by its file within the folder `figures`, without the ending."""
        sections = [self.overview, *(section for _, part in self.parts for section in part)]
        return [*self.key_plots, *(plot for section in sections for plot in section.plots)]


def task_section(saved: SavedRun, name: str) -> TaskSection:
    """Draw and word one task."""
    task = saved.metrics["tasks"][name]
    view = view_for(task)
    methods = [saved.method(name, label) for label in task["methods"]]
    prefixes = [f"{name}/{n}-{re.sub(r'[^A-Za-z0-9]+', '-', label)}-" for n, label in enumerate(task["methods"], 1)]
    n_rows = sum(one["patients"] * len(one["methods"]) for one in saved.metrics["tasks"].values())
    with_sets = bool(saved.manifest["study"].get("gene_sets"))
    parts = [
        (
            f"Method: {method.label}",
            _of_method(method, prefix, method.is_first or n_rows <= MOST_PATIENT_ROWS, with_sets),
        )
        for method, prefix in zip(methods, prefixes)
    ]
    first, opening = methods[0], parts[0][1][0]
    key_plots, opening.plots = opening.plots[:1], opening.plots[1:]
    if external := _of_external_cohorts(methods, prefixes, name):
        parts.insert(0, ("External cohorts", external))
    overview = Section("", warnings=task["warnings"], notes=task["notes"], tables=list(scores.comparison(methods)))
    overview.plots = _named(_comparison_plots(first), f"{name}/")
    return TaskSection(
        name=name,
        headline=[*view.headline(first), *groups.sentences(first.scores)],
        external=external_sentences(task),
        details=view.details(first),
        evidence=view.summary(first),
        key_plots=key_plots,
        overview=overview,
        parts=parts,
    )


def _of_method(method: SavedMethod, prefix: str, with_patients: bool, with_sets: bool) -> list[Section]:
    view, described, biomarkers = view_for(method.task), groups.Groups(method), Biomarkers.of(method)
    plots = [*view.performance_plots(method), *described.survival_plots()]
    if (embeddings := method.table("embeddings")).height:
        plots += view.embedding_plots(method, embeddings)
    pathways = [*biomarkers.pathways(), *described.pathways()]
    verdict = [*view.headline(method), *groups.sentences(method.scores), *view.details(method)]
    sections = [
        Section(
            "Discovered subtypes" if described.kind == "cluster" else "Performance",
            [] if method.is_first else verdict,
            plots=plots,
            tables=[*scores.of_method(method), *described.clinical_tables()],
        ),
        Section("Patients", tables=list(patients(method)))
        if with_patients
        else Section("Patients", ["predictions.parquet lists them; they would make this page too large."]),
        Section(
            f"Markers of each {described.kind}",
            described.marker_sentences(),
            plots=list(described.heatmaps()),
            tables=list(described.markers()),
        ),
        Section(
            "Biomarkers of the model",
            biomarkers.sentences(),
            plots=list(biomarkers.plots()),
            tables=list(biomarkers.tables()),
        ),
        Section("Pathways", ["No gene set is enriched at FDR < 0.05."] * (with_sets and not pathways), tables=pathways),
        Section("How it was fitted", plots=list(_training_plots(method))),
    ]
    if panel := PanelSection.of(method):
        plots = list(size_plots(method))
        sections.insert(1, Section("The panel", [panel.opening], steps=panel.steps, plots=plots, tables=panel.tables))
    for section in sections:
        section.plots = _named(section.plots, prefix)
    return sections


def _of_external_cohorts(methods: list[SavedMethod], prefixes: list[str], name: str) -> list[Section]:
    task, sections = methods[0].task, []
    for number, (cohort, scored) in enumerate(task.get("external", {}).items(), 1):
        section = Section(f"In the external cohort {cohort}", [], scored.get("warnings", []), scored.get("notes", []))
        if "not_scored" in scored:
            section.text = [f"It was not scored: {scored['not_scored']}."]
        for method, prefix in zip(methods, prefixes):
            if method.label in scored.get("methods", {}):
                _add_external(section, method.in_cohort(cohort), f"{prefix}external-{number}-")
        sections.append(section)
    if tables := list(scores.by_cohort(task)):
        sections.insert(0, Section("", plots=_named(external_plots(task), f"{name}/"), tables=tables))
    return sections


def _add_external(section: Section, method: SavedMethod, prefix: str) -> None:
    view, described = view_for(method.task), groups.Groups(method)
    section.text += [f"Method {method.label}:", *view.headline(method), *groups.sentences(method.scores)]
    section.text += view.details(method)
    section.plots += _named([*islice(view.performance_plots(method), 2), *described.survival_plots()], prefix)
    section.tables += [*scores.of_method(method), *described.clinical_tables(), *patients(method)]


def _named(plots: Iterable[Plot], prefix: str) -> list[Plot]:
    return [plot._replace(name=prefix + plot.name) for plot in plots]


def _comparison_plots(first: SavedMethod) -> Iterator[Plot]:
    from omistrata.report.figures.performance import intervals

    task = first.task
    primary, name = task["primary"], wording.score_name(task["primary"])
    everything = task["methods"] | task["references"]
    rows = [(label, one.get(primary), label in task["references"]) for label, one in everything.items()]
    if primary != "in_group_proportion":  # which has a test for each cluster, and no interval
        caption = f"The {name} of {first.whom} patients, with its 95% interval."
        yield Plot("methods", caption + " References are grey." * bool(task["references"]), intervals(rows, name))
    added = [
        (f"{label}: {omics}", gain[primary], False)
        for label, one in task["methods"].items()
        for omics, gain in one.get("added_value", {}).items()
    ]
    if added:
        caption = f"What each omics adds: the fall in {name} when it is hidden."
        yield Plot("omics", caption, intervals(added, f"added {name}", zero=0))


def _training_plots(method: SavedMethod) -> Iterator[Plot]:
    from omistrata.report.figures import insight

    if (search := method.table("search")).height:
        search = search.filter(fold="final")
        if "rank" in search.columns and search["rank"].is_not_null().any():
            caption = "Core consistency at each CP rank, cut off at 0. The dashed line is the rank chosen."
            yield Plot("rank", caption, insight.ranks(search))
        caption = f"The search of the final fit, up to its best {insight.MOST_CANDIDATES} candidates."
        yield Plot("search", f"{caption} Orange triangles were chosen.", insight.candidates(search))
    if (curves := method.table("curves")).height:
        caption = "The final autoencoders, by omics and latent size: validation loss, and training loss dotted."
        yield Plot("training", caption, insight.curves(curves.filter(fold="final")))
