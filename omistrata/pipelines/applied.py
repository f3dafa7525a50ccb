"""Open a saved model, and read a new cohort for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.actors.local import LocalEngine
from omistrata.errors import InputError, examples, suggest
from omistrata.models.export import Assay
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
from omistrata.storage.wide_matrix import Hints
from omistrata.study import ClinicalEntry, OmicsEntry, validated

Say = Callable[[str], None]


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
        if not isinstance(omics, Mapping):
            raise InputError(f"Give the omics as a dict, by name: {examples(used, 20)}.")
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
            (say if share == 1 else warn)(text + ("" if share == 1 else "; the others are treated as missing"))
        listed = None
        if table is not None and (kinds or outcome):
            listed = join(matrices, table, header["samples"], id_column, [*kinds, *outcome])
        cohort = listed if listed and outcome else _with_rows(join(matrices, None, header["samples"]), listed, warn)
        for name, layer in cohort.layers.items():
            for note in layer.notes:
                warn(f"{name}: {note}")
        newcomers = Newcomers.of(cohort, assays, Runner(LocalEngine()), warn)
        covariates = read_covariates(
            list(kinds), newcomers.cohort, {name: kind == "number" for name, kind in kinds.items()}
        )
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
    return read_clinical(entry.path, entry, entry.id_column), entry.id_column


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
