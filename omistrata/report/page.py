"""Put the sentences, tables and figures of a run on one page that needs no network.

Jinja and matplotlib are imported where they are used, since most commands that import this module draw nothing.
"""

import base64
import gzip
import hashlib
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from itertools import count
from typing import Any

from markupsafe import Markup, escape

from omistrata.report.saved_run import Drawing, Plot, SavedRun
from omistrata.report.sections import Section, TaskSection, task_section
from omistrata.report.tables import scores, table
from omistrata.report.tables.cells import csv_bytes
from omistrata.report.tables.lookup import Lookup
from omistrata.report.text.glossary import Glossary
from omistrata.report.text.methods import methods_text
from omistrata.report.text.references import cited_in

PIXELS_PER_INCH = 96
SCRIPTS = ("files.js", "tables.js", "figures.js", "lookup.js")


def draw(saved: SavedRun) -> dict[str, bytes]:
    """Draw the report.

    Parameters
    ----------
    saved : SavedRun

    Returns
    -------
    dict of str to bytes
        report.html, and each figure as an SVG file with its data as CSV, by their paths within the run's folder.
    """
    from omistrata.report.figures import canvas

    files = {}
    with _styled():
        tasks, cohort = _sections(saved)
        for plot in _plots(tasks, cohort):
            files[f"figures/{plot.name}.svg"] = canvas.svg(plot.drawing.axes)
            files[f"figures/{plot.name}.csv"] = csv_bytes(plot.drawing.data)
        return files | {"report.html": _html(saved, tasks, cohort, files).encode()}


def named_figures(saved: SavedRun) -> list[tuple[str, Any]]:
    """The report's matplotlib figures, each named as its file is within the folder `figures`, without the ending."""
    with _styled():
        return [(plot.name, plot.drawing.axes.figure) for plot in _plots(*_sections(saved))]


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    from omistrata.report.figures import canvas

    with matplotlib.rc_context(canvas.STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the reader's browser sets the text, in its own fonts
        yield


def _sections(saved: SavedRun) -> tuple[list[TaskSection], Section]:
    from omistrata.report.figures.flow import flow_chart

    cohort = saved.metrics["cohort"]
    flow = Plot("patient-flow", "The flow of patients, from the files to each analysis.", flow_chart(saved))
    section = Section("", notes=cohort["notes"], plots=[flow], tables=list(scores.of_cohort(cohort)))
    return [task_section(saved, name) for name in saved.metrics["tasks"]], section


def _plots(tasks: list[TaskSection], cohort: Section) -> list[Plot]:
    return [*(plot for task in tasks for plot in task.plots()), *cohort.plots]


def _html(saved: SavedRun, tasks: list[TaskSection], cohort: Section, files: dict[str, bytes]) -> str:
    import jinja2

    pages = jinja2.Environment(loader=jinja2.PackageLoader("omistrata.report"), autoescape=True, trim_blocks=True)
    pages.filters |= {"base64": _base64, "packed": _packed, "points": _points, "pixels": _pixels, "prose": _prose}
    pages.globals |= {
        "files": files,
        "glossary": Glossary(),
        "figure_number": count(1).__next__,
        "table_number": count(1).__next__,
        "longest_unbroken": table.LONGEST_UNBROKEN,
    }
    script = "\n".join(map(_asset, SCRIPTS))
    paragraphs = methods_text(saved)
    return pages.get_template("page.html").render(
        manifest=saved.manifest,
        tasks=tasks,
        cohort=cohort,
        lookup=Lookup.of(saved),
        paragraphs=paragraphs,
        references=cited_in(" ".join(text for _, text in paragraphs)),
        style=_asset("page.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _asset(name: str) -> str:
    return (resources.files("omistrata.report") / "templates" / name).read_text(encoding="utf-8")


def _prose(sentences: list[str]) -> Markup:
    """Escaped sentences, in which no line can break within a number such as 4.1e-05."""
    return Markup(re.sub(r"\b[\d.]+e-\d+", r'<span class="number">\g<0></span>', str(escape(" ".join(sentences)))))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _packed(content: Any) -> str:
    """Bytes, or anything else as JSON, for the page's `unpack`. In base64, no text of a user's can be markup."""
    data = content if isinstance(content, bytes) else json.dumps(content, separators=(",", ":")).encode()
    return _base64(gzip.compress(data, compresslevel=3, mtime=0))


def _points(drawing: Drawing) -> list[Any]:
    """For each point that is a patient: its place, in thousandths of the figure from the top left, and its name."""
    from omistrata.report.figures.canvas import shares_of_figure

    assert drawing.points is not None
    points = drawing.points.drop_nulls().drop_nans()
    places = 1000 * shares_of_figure(drawing.axes, points["x"].to_numpy(), points["y"].to_numpy())
    return [[*place, name] for place, name in zip(places.round(1).tolist(), points["name"])]


def _pixels(drawing: Drawing) -> list[int]:
    return [round(PIXELS_PER_INCH * inches) for inches in drawing.axes.figure.get_size_inches()]
