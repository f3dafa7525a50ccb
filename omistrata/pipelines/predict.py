"""Apply a saved model to new patients."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from omistrata.actors.local import LocalEngine
from omistrata.errors import InputError, examples, suggest
from omistrata.models.attribution import Attribution, Reasons
from omistrata.models.export import Assay
from omistrata.models.lens import Inputs
from omistrata.models.predictor import Model
from omistrata.pipelines.cohort import Cohort, join
from omistrata.pipelines.labels import read_covariates
from omistrata.pipelines.newcomers import Newcomers, align
from omistrata.pipelines.results import load
from omistrata.pipelines.runner import Runner
from omistrata.storage import bundle, files
from omistrata.storage.bundle import Bundle
from omistrata.storage.clinical import Clinical, frame_as_clinical, read_clinical
from omistrata.storage.containers import read_container
from omistrata.storage.omics_file import open_omics
from omistrata.storage.reading import Reading
from omistrata.storage.result_tables import check_ending, table_bytes
from omistrata.storage.wide_matrix import Hints
from omistrata.study import ClinicalEntry, OmicsEntry, validated
from omistrata.threads import one_core_each

if TYPE_CHECKING:
    import pandas as pd

REASONS_AT_A_TIME = 128  # patients
Say = Callable[[str], None]


def predict(
    run: files.Location,
    task: str | None,
    omics: Mapping[str, Any],
    *,
    clinical: Any = None,
    method: str | None = None,
    reasons: int = 0,
    out: files.Location | None = None,
) -> "pd.DataFrame":
    """One row for each new patient.

    `run` is a run's folder, or a model's own. Each omics is a path, a dict of its study-file keys, a
    patients × features data frame or an AnnData. `clinical`, a path, a list of paths, such a dict or a
    data frame, gives the covariates. `reasons` is how many features to name for each patient.
    """
    return predict_table(run, task, omics, clinical, method, reasons, out, lambda _: None, warnings.warn).to_pandas()


def predict_table(
    run: files.Location,
    task: str | None,
    omics: Mapping[str, Any],
    clinical: Any,
    method: str | None,
    reasons: int,
    out: files.Location | None,
    say: Say,
    warn: Say,
) -> pl.DataFrame:
    if out is not None:
        check_ending(out := files.absolute(out))
        given = [
            one.get("path") if isinstance(one, Mapping) else one
            for one in (*omics.values(), *(clinical if isinstance(clinical, list) else [clinical]))
        ]
        if out in [files.absolute(one) for one in given if files.is_location(one)]:
            raise InputError(f"{out} is one of the input files. Choose another name for the predictions.")
    saved = open_bundle(run, task)
    label = method or next(iter(saved.header["methods"]))
    model, used = saved.model(label), saved.header["methods"].get(label, list(saved.header["omics"]))
    with one_core_each():
        applied = Applied.read(saved, used, omics, clinical, say, warn)
        inputs = applied.newcomers.inputs(model, used, applied.covariates)
        columns = {"sample": applied.cohort.samples, "method": label} | model.columns(inputs)
        columns["omics"] = [[name for name, has in inputs.present.items() if has[row]] for row in range(inputs.size)]
        if reasons:
            columns["reasons"] = pl.Series(
                _reasons(model, inputs, applied.newcomers, reasons), dtype=pl.List(pl.String)
            )
    table = pl.DataFrame(columns)
    if out is not None:
        files.write(out, table_bytes(table, out))
    return table


def open_bundle(run: files.Location, task: str | None) -> Bundle:
    if files.exists(f"{(folder := files.absolute(run))}/{bundle.HEADER}"):
        saved = Bundle.open(folder)
        if task not in (None, saved.header["task"]):
            raise InputError(f"{folder} is the model of the task {saved.header['task']!r}, and not of {task!r}.")
        return saved
    tasks = [
        name.split("/")[1] for name in load(folder).manifest["outputs"] if name.endswith(f"/model/{bundle.HEADER}")
    ]
    if not tasks:
        raise InputError(f"{folder} holds an evaluation, and no model. Give the run that it evaluated.")
    if task not in tasks and (task or len(tasks) > 1):
        raise InputError((f"{folder} has no task {task!r}. " if task else "Name a task. ") + suggest(task or "", tasks))
    return Bundle.open(f"{folder}/tasks/{task or tasks[0]}/model")


@dataclass
class Applied:
    """A new cohort, read for a saved model."""

    newcomers: Newcomers
    assays: dict[str, Assay]
    covariates: dict[str, np.ndarray]

    @property
    def cohort(self) -> Cohort:
        return self.newcomers.cohort

    @classmethod
    def read(
        cls,
        saved: Bundle,
        used: list[str],
        omics: Mapping[str, Any],
        clinical: Any,
        say: Say,
        warn: Say,
        outcome: Sequence[str] = (),
    ) -> "Applied":
        """With `outcome` columns, the cohort is the clinical table's. Without, it is everyone who has omics."""
        header, kinds = saved.header, saved.header["covariates"]
        for name in omics.keys() - header["omics"].keys():
            raise InputError(f"The model has no omics {name!r}. {suggest(name, header['omics'])}")
        if not (wanted := [name for name in used if name in omics]):
            raise InputError(f"Give at least one of the model's omics: {examples(used, 20)}.")
        table, id_column = _clinical(clinical)
        if table is None and kinds:
            raise InputError(
                f"The model uses the covariates {examples(kinds, 20)}. Give a clinical table that has them."
            )
        assays, matrices = {name: saved.assay(name) for name in wanted}, {}
        for name, assay in assays.items():
            hints = Hints(table.possible_ids() if table else (), assay.features)
            matrices[name] = align(name, read_given(name, omics[name], header["omics"][name], hints), assay)
            share = matrices[name].found.mean()
            text = (
                f"{name}: {len(matrices[name].samples):,} samples, with {share:.1%} of the model's "
                f"{len(assay.features):,} features"
            )
            matrices[name].notes = [text]
            (say if share == 1 else warn)(text + ("" if share == 1 else "; the others count as average"))
        listed = (
            table and (kinds or outcome) and join(matrices, table, header["samples"], id_column, [*kinds, *outcome])
        )
        cohort = (
            listed if listed and outcome else _with_rows(join(matrices, None, header["samples"]), listed or None, warn)
        )
        for name, layer in cohort.layers.items():
            for note in layer.notes:
                warn(f"{name}: {note}")
        newcomers = Newcomers.of(cohort, assays, Runner(LocalEngine()))
        covariates = read_covariates(
            list(kinds), newcomers.cohort, {name: kind == "number" for name, kind in kinds.items()}
        )
        for note in newcomers.notes:
            warn(note)
        return cls(newcomers, assays, covariates)


def read_given(name: str, given: Any, trained_with: dict[str, str], hints: Hints) -> Reading:
    if not files.is_location(given) and not isinstance(given, dict):
        return read_container(name, given)
    entry = validated(OmicsEntry, trained_with | (given if isinstance(given, dict) else {"path": given}), name)
    return open_omics(entry.path, entry, hints).read()


def _clinical(given: Any) -> tuple[Clinical | None, str | None]:
    if given is None:
        return None, None
    if hasattr(given, "columns"):
        return frame_as_clinical(given), None
    entry = validated(ClinicalEntry, given if isinstance(given, dict) else {"path": given}, "clinical")
    return read_clinical(entry.path, entry), entry.id_column


def _with_rows(everyone: Cohort, listed: Cohort | None, warn: Say) -> Cohort:
    """Give each patient their clinical row. One who has none gets average covariates."""
    if listed is None:
        return everyone
    rows = np.full(len(everyone.samples), -1)
    for name, layer in everyone.layers.items():
        row_of = {column: row for row, column in enumerate(listed.layers[name].columns.tolist()) if column >= 0}
        rows = np.maximum(rows, [row_of.get(column, -1) for column in layer.columns.tolist()])
    if (rows < 0).any():
        warn(
            f"{examples(np.array(everyone.samples)[rows < 0])}: not in the clinical table, so their "
            "covariates count as average"
        )
    samples = [listed.samples[row] if row >= 0 else sample for row, sample in zip(rows, everyone.samples)]
    return replace(
        everyone, samples=samples, clinical=listed.clinical.take([row if row >= 0 else None for row in rows.tolist()])
    )


def _reasons(model: Model, inputs: Inputs, newcomers: Newcomers, count: int) -> list[list[str]]:
    """Each patient's largest SHAP values, toward their predicted class, their risk or their value."""
    found: list[list[tuple[float, str]]] = [[] for _ in range(inputs.size)]
    for rows in np.array_split(np.arange(inputs.size), -(-inputs.size // REASONS_AT_A_TIME)):
        part, asks, patients = inputs.take(rows), {}, {}
        output = model.predictor.scores(part).argmax(axis=1)
        credits = [
            replace(c, values=np.take_along_axis(c.values, output[:, None, None], 2))
            for c in model.predictor.explain(part)
        ]
        for name, view in newcomers.views.items():
            has, own = (np.flatnonzero(part.present[name]), [credit for credit in credits if credit.lens.omics == name])
            if len(has) and own:
                columns = np.cumsum(inputs.present[name])[rows[has]] - 1
                asks[name], patients[name] = (
                    (view, Reasons(count, Attribution.of(own, has, columns, None))),
                    rows[has],
                )
        for name, (features, values) in newcomers.runner.scan("reasons", asks, keep=lambda _: False).items():
            names = newcomers.views[name].omics.features
            for row, some, sizes in zip(patients[name], features, values * model.spread):
                found[row] += [
                    (-abs(size), f"{name}:{names[at]} ({size:+.3g})") for at, size in zip(some, sizes) if size
                ]
    return [[text for _, text in sorted(own)[:count]] for own in found]
