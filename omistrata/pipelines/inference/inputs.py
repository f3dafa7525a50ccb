"""Open a saved model, and read a new cohort for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.actors.local import LocalEngine
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.covariates import read_covariates
from omistrata.cohort.join import join
from omistrata.errors import InputError, examples, suggest
from omistrata.pipelines.inference.cohort import InferenceCohort, align
from omistrata.pipelines.results import load
from omistrata.pipelines.runner import Runner
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.readers.clinical import frame_as_clinical, read_clinical
from omistrata.readers.containers import read_container
from omistrata.readers.omics_file import open_omics
from omistrata.readers.stream import OmicsStream
from omistrata.readers.wide_matrix import KnownIds
from omistrata.storage import files, saved_model
from omistrata.storage.saved_model import SavedModel
from omistrata.study.schema import ClinicalEntry, OmicsEntry, validated

Say = Callable[[str], None]


def open_saved_model(run: files.Location, task: str | None) -> SavedModel:
    if files.exists(f"{(folder := files.absolute(run))}/{saved_model.HEADER}"):
        saved = SavedModel.open(folder)
        if task not in (None, saved.header["task"]):
            raise InputError(f"{folder} is the model of the task {saved.header['task']!r}, and not of {task!r}.")
        return saved
    tasks = [
        name.split("/")[1] for name in load(folder).manifest["outputs"] if name.endswith(f"/model/{saved_model.HEADER}")
    ]
    if not tasks:
        raise InputError(f"{folder} holds an evaluation, and no model. Give the run that it evaluated.")
    if task not in tasks and (task or len(tasks) > 1):
        raise InputError((f"{folder} has no task {task!r}. " if task else "Name a task. ") + suggest(task or "", tasks))
    return SavedModel.open(f"{folder}/tasks/{task or tasks[0]}/model")


@dataclass
class InferenceInputs:
    """A new cohort, read for a saved model."""

    inference: InferenceCohort
    omics_references: dict[str, OmicsReference]
    covariates: dict[str, np.ndarray]

    @property
    def cohort(self) -> Cohort:
        return self.inference.cohort

    @classmethod
    def read(
        cls,
        saved: SavedModel,
        used: list[str],
        omics: Mapping[str, Any],
        clinical: Any,
        say: Say,
        warn: Say,
        outcome: Sequence[str] = (),
    ) -> "InferenceInputs":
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
        omics_references, matrices = {name: saved.reference(name) for name in wanted}, {}
        for name, reference in omics_references.items():
            hints = KnownIds(table.possible_ids() if table else (), reference.features)
            matrices[name] = align(name, read_given(name, omics[name], header["omics"][name], hints), reference)
            share = matrices[name].found.mean()
            text = (
                f"{name}: {len(matrices[name].samples):,} samples, with {share:.1%} of the model's "
                f"{len(reference.features):,} features"
            )
            matrices[name].notes = [text]
            (say if share == 1 else warn)(text + ("" if share == 1 else "; the others are treated as missing"))
        listed = None
        if table is not None and (kinds or outcome):
            listed = join(matrices, table, header["samples"], id_column, [*kinds, *outcome])
        cohort = listed if listed and outcome else _with_rows(join(matrices, None, header["samples"]), listed, warn)
        for name, modality in cohort.modalities.items():
            for note in modality.notes:
                warn(f"{name}: {note}")
        inference = InferenceCohort.of(cohort, omics_references, Runner(LocalEngine()), warn)
        covariates = read_covariates(
            list(kinds), inference.cohort, {name: kind == "number" for name, kind in kinds.items()}
        )
        return cls(inference, omics_references, covariates)


def read_given(name: str, given: Any, trained_with: dict[str, str], hints: KnownIds) -> OmicsStream:
    if not files.is_location(given) and not isinstance(given, dict):
        return read_container(name, given)
    entry = validated(OmicsEntry, trained_with | (given if isinstance(given, dict) else {"path": given}), name)
    return open_omics(entry.path, entry, hints).read()


def _clinical(given: Any) -> tuple[ClinicalTable | None, str | None]:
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
    for name, modality in everyone.modalities.items():
        row_of = {column: row for row, column in enumerate(listed.modalities[name].columns.tolist()) if column >= 0}
        rows = np.maximum(rows, [row_of.get(column, -1) for column in modality.columns.tolist()])
    if (rows < 0).any():
        warn(
            f"{examples(np.array(everyone.samples)[rows < 0])}: not in the clinical table, so their "
            "covariates count as average"
        )
    samples = [listed.samples[row] if row >= 0 else sample for row, sample in zip(rows, everyone.samples)]
    return replace(
        everyone, samples=samples, clinical=listed.clinical.take([row if row >= 0 else None for row in rows.tolist()])
    )
