"""New patients, as a saved model must see them: its features, in its order, on its scale."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.feature_ids import feature_keys
from omistrata.errors import InputError, examples
from omistrata.models.covariates import CovariateEncoding
from omistrata.models.outputs import Columns
from omistrata.models.predictor import Model
from omistrata.pipelines.inference.sample_check import SampleCheck
from omistrata.pipelines.runner import BlockRequest, Runner
from omistrata.preprocessing.aggregators import ProjectFeatures
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.feature_selection import GatherFeatures
from omistrata.preprocessing.new_samples.imputation import DRAWS
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.projection import LinearProjection, ModelInputs, projections_of
from omistrata.readers.stream import OmicsStream
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.storage.records import digest, find

IMPUTED_VALUES = 2**24  # of all lenses, for the imputed patients who are predicted at a time
IN_MEMORY = 2**27  # values; more wait in a temporary file


@dataclass(eq=False)
class AlignedMatrix(InMemoryMatrix):
    found: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # which of the features the file has

    @property
    def key(self) -> str:  # nothing of it is cached, so the content need not be hashed
        return str(id(self))

    @property
    def empty(self) -> list[int]:
        """Only the empty samples of patients who have another. A patient with none keeps their row, without a call."""
        if not (empty := set(super().empty)):
            return []
        measured = {ids.patient(sample) for at, sample in enumerate(self.samples) if at not in empty}
        return [at for at in sorted(empty) if ids.patient(self.samples[at]) in measured]


def align(name: str, reading: OmicsStream, reference: OmicsReference) -> AlignedMatrix:
    """Features are matched by name; failing that, without regard to case or an Ensembl version."""
    known, shape = pl.Series(reference.features), (len(reference.features), len(reading.samples))
    with tempfile.TemporaryFile() as spill:  # the mapping outlives the handle
        small = shape[0] * shape[1] <= IN_MEMORY
        values = np.empty(shape, np.float32) if small else np.memmap(spill, np.float32, "w+", shape=shape)
    found, exact, read, seen = np.zeros(len(known), bool), np.zeros(len(known), bool), 0, pl.Series(dtype=pl.String)
    lookups: list[dict[str, int]] = []
    for features, block in reading.chunks():
        seen = seen if len(seen) else features
        if features.equals(known[read : read + len(features)]):  # the training file's own order
            rows = slice(read, read + len(features))
            values[rows], found[rows], exact[rows] = block, True, True
        else:
            lookups = lookups or [_places(known), _places(feature_keys(known))]
            for lookup, names in zip(lookups, (features, feature_keys(features))):
                places = np.array([lookup.get(one, -1) for one in names.to_list()], int)
                taken = (places >= 0) & ~exact[places]
                values[places[taken]], found[places[taken]] = block[taken], True
                exact[places[taken]] |= lookup is lookups[0]
        read += len(features)
    values[~found] = 0 if reading.sparse else np.nan
    if found.sum() < (fewest := reference.missingness.fewest) and not (reading.sparse and found.any()):
        raise InputError(
            f"{reading.uri} has {found.sum():,} of the {len(found):,} features that the model has for {name}, "
            f"and needs {np.ceil(fewest):,.0f}.\n  the file has {examples(seen.head(5))}\n  the model has "
            f"{examples(known.head(5))}\n"
            "Use the same kind of ids, or leave this omics out."
        )
    return AlignedMatrix(reading.samples, reference.features, values, reading.sparse, [], found | reading.sparse)


def _places(names: pl.Series) -> dict[str, int]:
    unique = names.is_unique()
    return dict(zip(names.filter(unique).to_list(), unique.arg_true().to_list()))


@dataclass
class InferenceCohort:
    cohort: Cohort
    views: dict[str, SplitView]
    omics_references: dict[str, OmicsReference]
    runner: Runner
    warn: Callable[[str], None]

    @classmethod
    def of(
        cls, cohort: Cohort, omics_references: dict[str, OmicsReference], runner: Runner, warn: Callable[[str], None]
    ) -> "InferenceCohort":
        """An omics on another scale is refused. A few such samples, or sparse ones, are treated as lacking it."""
        views, modalities = {}, {}
        for name, modality in cohort.modalities.items():
            assert isinstance(modality.omics, AlignedMatrix)
            patients = np.array(modality.omics.samples, object)
            patients[modality.columns[modality.present]] = np.array(cohort.samples, object)[modality.present]
            notes: list[str] = []
            intake = SampleCheck(name, modality.omics, omics_references[name], patients, runner, notes.append)
            view = intake.view(modality.columns[modality.present])
            for note in notes:
                warn(note)
            usable = np.isin(modality.columns, view.columns if view else [])
            modalities[name] = replace(
                modality, columns=np.where(usable, modality.columns, -1), notes=[*modality.notes, *notes]
            )
            if view:
                views[name] = view
        return cls(replace(cohort, modalities=modalities), views, omics_references, runner, warn)

    def check_covariates(self, model: object, covariates: dict[str, np.ndarray]) -> None:
        for coding in find(model, CovariateEncoding):
            known, odd = coding.strangers(covariates[coding.name])
            usual = examples(coding.levels) if coding.levels else f"about {coding.mean[0]:.4g} ± {coding.spread:.3g}"
            text = f"The covariate {coding.name!r} holds {examples(np.unique(odd))}, and in training was {usual}."
            if 2 * len(odd) > len(known) and (coding.levels is None or len(set(odd)) > 1):
                raise InputError(f"{text} Give it in the same units or words, or as NA.")
            if len(odd):
                self.warn(f"{text} " + ("Those count as average." if coding.levels else "Those are cut at 5 SD."))
            if missing := len(covariates[coding.name]) - len(known):
                self.warn(f"The covariate {coding.name!r} is missing for {missing:,} patients, and counts as average.")

    def inputs(self, model: object, omics: list[str], covariates: dict[str, np.ndarray]) -> ModelInputs:
        """`omics` are those that the model was trained on."""
        size, projections = len(self.cohort.samples), projections_of(model)
        present = {
            name: self.cohort.modalities[name].present if name in self.views else np.zeros(size, bool) for name in omics
        }
        requests: dict[LinearProjection, BlockRequest] = {
            projection: (self.views[projection.omics], _aggregator(projection))
            for projection in projections
            if projection.omics in self.views
        }
        answers, values = self.runner.scan("read", requests), {}
        for projection in projections:
            values[projection] = np.zeros(
                (size, len(projection.features) if projection.weights is None else projection.weights.shape[1])  # type: ignore[arg-type]
            )
            if projection in answers:
                weighted = projection.features is not None and projection.weights is not None
                values[projection][present[projection.omics]] = (
                    answers[projection].astype(float) @ projection.weights if weighted else answers[projection]
                )
        return ModelInputs(size, values, present, covariates)

    def columns(self, model: Model, inputs: ModelInputs, coverage: float) -> Columns:
        """The model's output for every patient. `predict`, `evaluate` and the estimators all come through here.

        `inputs` are of the whole cohort. Patients who lack unusually many features are imputed many times.
        """
        columns = model.columns(inputs)
        imputed = np.zeros(inputs.size, bool)
        for name, view in self.views.items():
            if view.imputation is not None and name in inputs.present:
                imputed[self.cohort.modalities[name].present] |= (
                    view.imputation.patients & inputs.present[name][self.cohort.modalities[name].present]
                )
        if not imputed.any():
            return columns
        columns = {name: list(values) for name, values in columns.items()}
        each = DRAWS * sum(values.shape[1] for values in inputs.values.values())
        step, patients = max(IMPUTED_VALUES // max(each, 1), 1), np.flatnonzero(imputed)
        for rows in np.split(patients, range(step, len(patients), step)):
            for name, values in model.pooled_columns(self._draws(inputs, rows), DRAWS, coverage).items():
                for row, value in zip(rows, values):
                    columns[name][row] = value
        return {name: own if isinstance(own[0], list) else np.array(own) for name, own in columns.items()}

    def table(self, model: Model, inputs: ModelInputs, coverage: float) -> pl.DataFrame:
        """`columns`, with nulls for the patients who have no omics that the model can use."""
        table, called = pl.DataFrame(self.columns(model, inputs, coverage)), has_omics(inputs)
        if called.all():
            return table
        self.warn(f"No call for {examples(np.array(self.cohort.samples)[~called])}: they have no usable omics.")
        return table.select(pl.when(pl.Series(called)).then(pl.all()).name.keep())

    def _draws(self, inputs: ModelInputs, rows: np.ndarray) -> ModelInputs:
        """These patients, `DRAWS` times each. A patient's draws are seeded by their own values."""
        drawn = inputs.take(np.repeat(rows, DRAWS))
        for name, view in self.views.items():
            projections, reference = (
                [projection for projection in drawn.values if projection.omics == name],
                self.omics_references[name],
            )
            if view.imputation is None or not projections:
                continue
            assert isinstance(view.omics, AlignedMatrix)
            places = np.cumsum(self.cohort.modalities[name].present)[rows] - 1
            binary = (
                reference.scaler
                if reference.normalisation.kind == "binary" and len(reference.scaler.steps) == 1
                else None
            )
            for at in np.flatnonzero(inputs.present[name][rows] & view.imputation.patients[places]):
                values = view.omics.values[:, view.columns[places[at]]]
                seed = int(digest(np.nan_to_num(values[reference.probe])), 16)
                for projection, move in zip(
                    projections, view.imputation.draw(places[at], np.isnan(values), projections, binary, seed)
                ):
                    drawn.values[projection][at * DRAWS : (at + 1) * DRAWS] += move
        return drawn


def has_omics(inputs: ModelInputs) -> np.ndarray:
    """Which patients have any of the model's omics, and so get a call."""
    return np.any(list(inputs.present.values()), axis=0)


def _aggregator(projection: LinearProjection) -> Any:
    return (
        ProjectFeatures(projection.weights)
        if projection.features is None and projection.weights is not None
        else GatherFeatures(projection.features)  # type: ignore[arg-type]
    )
