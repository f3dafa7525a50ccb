"""The command line. Each command imports what it needs, so that `--help` is instant."""

import os
import signal
import sys
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from omistrata import __version__
from omistrata.errors import InputError

INTERRUPTED = 130  # the exit status after Ctrl-C

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


class EngineName(StrEnum):
    """The values of `--engine`."""

    auto = "auto"
    local = "local"
    ray = "ray"


class AlignName(StrEnum):
    """The values of `--align`."""

    auto = "auto"
    cohort = "cohort"
    sample = "sample"
    none = "none"


StudyFile = Annotated[str, Argument(metavar="STUDY", help="The study file.")]
RunFolder = Annotated[str, Argument(metavar="RUN", help="A run's folder, or a task's model folder.")]
Out = Annotated[str, Option(metavar="URI", help="A folder, or s3://bucket/prefix.")]
Engine = Annotated[EngineName, Option(help="auto takes Ray for a cluster, a GPU or much work.")]
TaskName = Annotated[str | None, Option("--task", metavar="NAME", help="Needed if the run has several.")]
OmicsFiles = Annotated[list[str], Option(metavar="NAME=FILE", help="Repeat for each omics.")]
ReadKeys = Annotated[
    list[str] | None,
    Option("--read", metavar="NAME.KEY=VALUE", help="A study-file key for an omics or for `clinical`."),
]
Align = Annotated[AlignName | None, Option(help="Bring another platform or batch to the training scale.")]
SameCaseMix = Annotated[bool, Option("--same-case-mix", help="The cohort has the training case mix; skip that check.")]
GeneIds = Annotated[str | None, Option(metavar="FILE", help="HGNC's table, to match symbols, Ensembl and Entrez ids.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a different run in that folder.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Subtypes, survival risk groups and biomarkers from multi-omics cancer cohorts."""


@app.command()
def demo(out: Out = "demo", engine: Engine = EngineName.auto, overwrite: Overwrite = False) -> None:
    """Simulate two cohorts, run every method on one, and validate it on the other."""
    from omistrata.cli import terminal
    from omistrata.datasets.demo import demo_study
    from omistrata.pipelines.run import run
    from omistrata.storage.files import absolute

    terminal.show_scores(run(demo_study(absolute(out)), out, engine=engine, overwrite=overwrite, quiet=False))


@app.command()
def simulate(
    out: Out,
    patients: int = 300,
    omics: Annotated[list[str] | None, Option(metavar="NAME=FEATURES", help="Repeat for each omics.")] = None,
    seed: int = 0,
    platform: Annotated[int, Option(help="Any but 0 measures the same features on another platform.")] = 0,
) -> None:
    """Write TSV files with planted subtypes, hazards and markers, and their study.yaml."""
    from omistrata.datasets.simulate import DEFAULT_OMICS, simulate

    sizes = _pairs(omics, "NAME=FEATURES")
    if not all(size.isdecimal() for size in sizes.values()):
        raise InputError("--omics takes NAME=FEATURES with a whole number, such as rna=20155.")
    print(simulate(out, patients, {name: int(size) for name, size in sizes.items()} or DEFAULT_OMICS, seed, platform))


@app.command()
def init(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Omics, clinical tables and gene sets, or folders.")],
    out: Annotated[str, Option(metavar="FILE")] = "study.yaml",
) -> None:
    """Write a study file for these files."""
    from omistrata.cli.draft import draft_study

    print(draft_study(files, out), end="")
    _note(f"Wrote {out}. Choose its tasks, then run: omistrata check {out}")


@app.command()
def check(study: StudyFile) -> None:
    """Show what was read and what a run would cost. Train nothing."""
    from omistrata.cli import terminal
    from omistrata.pipelines.check import check

    terminal.show_check(check(study, quiet=not sys.stderr.isatty()))


@app.command()
def ingest(study: StudyFile, out: Out, quiet: Quiet = False) -> None:
    """Only write the shards. A run with the same --out uses them."""
    from omistrata.pipelines.ingest import ingest

    for name, shards in ingest(study, out, quiet=quiet).items():
        print(f"{name}: {shards.n_features:,} features × {len(shards.samples):,} samples in {shards.folder}")


@app.command()
def run(
    study: StudyFile,
    out: Out,
    engine: Engine = EngineName.auto,
    ray_address: Annotated[str | None, Option(metavar="ADDRESS", help="A cluster's host:port, or auto.")] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Validate every method, fit the final models and write the report. Run it again to resume."""
    from omistrata.cli import terminal
    from omistrata.pipelines.run import run

    terminal.show_scores(run(study, out, engine=engine, ray_address=ray_address, overwrite=overwrite, quiet=quiet))


@app.command()
def predict(
    run: RunFolder,
    omics: OmicsFiles,
    out: Annotated[str, Option(metavar="FILE", help="A .parquet, .csv or .tsv file.")],
    task: TaskName = None,
    clinical: Annotated[list[str] | None, Option(metavar="FILE", help="The covariates. Repeat to join tables.")] = None,
    method: Annotated[str | None, Option(help="By default, the task's first.")] = None,
    reasons: Annotated[int, Option(min=0, max=1000, help="Name this many features for each patient.")] = 0,
    read: ReadKeys = None,
    align: Align = None,
    same_case_mix: SameCaseMix = False,
    gene_ids: GeneIds = None,
) -> None:
    """Apply a saved model to new patients."""
    from omistrata.pipelines.predict import predict_table

    inputs = (run, task, *_inputs(omics, clinical, read), method, reasons, out)
    table = predict_table(*inputs, _note, _note, align.value if align else None, same_case_mix, gene_ids)
    print(f"{table.height:,} patients in {out}")


@app.command()
def evaluate(
    run: RunFolder,
    omics: OmicsFiles,
    out: Out,
    clinical: Annotated[
        list[str] | None, Option(metavar="FILE", help="Outcomes, covariates or annotations. Repeat to join tables.")
    ] = None,
    task: TaskName = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="KEY=NAME", help="This cohort's target, time, start, time_unit, event or event_value."),
    ] = None,
    rename_class: Annotated[
        list[str] | None, Option(metavar="THEIRS=OURS", help="Give a class the model's name.")
    ] = None,
    leave_out_class: Annotated[list[str] | None, Option(metavar="CLASS", help="Do not score its patients.")] = None,
    read: ReadKeys = None,
    align: Align = None,
    same_case_mix: SameCaseMix = False,
    gene_ids: GeneIds = None,
    overwrite: Overwrite = False,
) -> None:
    """Score the frozen model on an external cohort, or test whether its clusters are reproduced there."""
    from omistrata.cli import terminal
    from omistrata.pipelines.evaluate import evaluate

    results = evaluate(
        run,
        task,
        *_inputs(omics, clinical, read),
        out,
        columns=_pairs(column, "KEY=NAME"),
        classes={**_pairs(rename_class, "THEIRS=OURS"), **dict.fromkeys(leave_out_class or ())},
        align=align.value if align else None,
        same_case_mix=same_case_mix,
        gene_ids=gene_ids,
        overwrite=overwrite,
        warn=_note,
    )
    terminal.show_scores(results)


@app.command()
def report(run: Annotated[str, Argument(metavar="RUN", help="A run's folder.")]) -> None:
    """Redraw report.html and its figures from the saved tables."""
    from omistrata.pipelines.results import load

    print(load(run).report())


def _pairs(options: list[str] | None, form: str) -> dict[str, str]:
    """Options of the form NAME=VALUE, as a dict. `form` is how the error message spells that."""
    pairs: dict[str, str] = {}
    for option in options or ():
        name, _, value = option.partition("=")
        if not name or not value or name in pairs:
            raise InputError(f"{option!r}: expected {form}, and each name once.")
        pairs[name] = value
    return pairs


def _inputs(
    omics: list[str], clinical: list[str] | None, read: list[str] | None
) -> tuple[dict[str, dict[str, object]], object]:
    """The omics and the clinical table as entries of a study file, with their `--read` keys."""
    entries: dict[str, dict[str, object]] = {name: {"path": path} for name, path in _pairs(omics, "NAME=FILE").items()}
    table: dict[str, object] = {"path": clinical}
    for place, value in _pairs(read, "NAME.KEY=VALUE").items():
        name, _, key = place.rpartition(".")
        if name not in entries and not (name == "clinical" and clinical):
            raise InputError(f"--read {place}: {name!r} is not one of the files given.")
        entries.get(name, table)[key] = value
    return entries, table if clinical else None


def _note(text: str) -> None:
    print(text, file=sys.stderr)


def main() -> None:
    """Run the command line. It exits with 2 for input that cannot be used, and 130 when interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that Ray is shut down, as after Ctrl-C
    try:
        app(prog_name="omistrata")
    except InputError as error:
        _note(f"Error: {error}")
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:  # every write is atomic, so running jobs need not be waited for
            _note("Stopped. The same command resumes a run.")
            os._exit(INTERRUPTED)
        raise
