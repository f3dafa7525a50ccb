"""New patients, as a saved model must see them: its features, in its order, on its scale."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from omistrata.errors import InputError, examples
from omistrata.models.covariates import Coding
from omistrata.models.export import Apply, Assay
from omistrata.models.imputation import DRAWS
from omistrata.models.lens import Inputs, Lens, lenses_of
from omistrata.models.matrix import Matrix
from omistrata.models.multiple_imputation import Columns, pooled_columns
from omistrata.models.predictor import Model
from omistrata.models.records import digest, find
from omistrata.models.scan import View
from omistrata.models.screening import Gather
from omistrata.pipelines.cohort import Cohort
from omistrata.pipelines.intake import Intake
from omistrata.pipelines.runner import Ask, Runner
from omistrata.storage import ids
from omistrata.storage.reading import Reading

IMPUTED_VALUES = 2**24  # of all lenses, for the imputed patients who are predicted at a time
IN_MEMORY = 2**27  # values; more wait in a temporary file


@dataclass(eq=False)
class Aligned(Matrix):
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


def align(name: str, reading: Reading, assay: Assay) -> Aligned:
    """Features are matched by name; failing that, without regard to case or an Ensembl version."""
    known, shape = pl.Series(assay.features), (len(assay.features), len(reading.samples))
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
            lookups = lookups or [_places(known), _places(_loosely(known))]
            for lookup, names in zip(lookups, (features, _loosely(features))):
                places = np.array([lookup.get(one, -1) for one in names.to_list()], int)
                taken = (places >= 0) & ~exact[places]
                values[places[taken]], found[places[taken]] = block[taken], True
                exact[places[taken]] |= lookup is lookups[0]
        read += len(features)
    values[~found] = 0 if reading.sparse else np.nan
    if found.sum() < (fewest := assay.missingness.fewest) and not (reading.sparse and found.any()):
        raise InputError(
            f"{reading.uri} has {found.sum():,} of the {len(found):,} features that the model has for {name}, "
            f"and needs {np.ceil(fewest):,.0f}.\n  the file has {examples(seen.head(5))}\n  the model has "
            f"{examples(known.head(5))}\n"
            "Use the same kind of ids, or leave this omics out."
        )
    return Aligned(reading.samples, assay.features, values, reading.sparse, [], found | reading.sparse)


def _loosely(features: pl.Series) -> pl.Series:
    return features.str.to_uppercase().str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", "${1}")


def _places(names: pl.Series) -> dict[str, int]:
    unique = names.is_unique()
    return dict(zip(names.filter(unique).to_list(), unique.arg_true().to_list()))


@dataclass
class Newcomers:
    cohort: Cohort
    views: dict[str, View]
    assays: dict[str, Assay]
    runner: Runner
    warn: Callable[[str], None]

    @classmethod
    def of(cls, cohort: Cohort, assays: dict[str, Assay], runner: Runner, warn: Callable[[str], None]) -> "Newcomers":
        """An omics on another scale is refused. A few such samples, or sparse ones, are treated as lacking it."""
        views, layers = {}, {}
        for name, layer in cohort.layers.items():
            assert isinstance(layer.omics, Aligned)
            patients = np.array(layer.omics.samples, object)
            patients[layer.columns[layer.present]] = np.array(cohort.samples, object)[layer.present]
            notes: list[str] = []
            intake = Intake(name, layer.omics, assays[name], patients, runner, notes.append)
            view = intake.view(layer.columns[layer.present])
            for note in notes:
                warn(note)
            usable = np.isin(layer.columns, view.columns if view else [])
            layers[name] = replace(layer, columns=np.where(usable, layer.columns, -1), notes=[*layer.notes, *notes])
            if view:
                views[name] = view
        return cls(replace(cohort, layers=layers), views, assays, runner, warn)

    def check_covariates(self, model: object, covariates: dict[str, np.ndarray]) -> None:
        for coding in find(model, Coding):
            known, odd = coding.strangers(covariates[coding.name])
            usual = examples(coding.levels) if coding.levels else f"about {coding.mean[0]:.4g} ± {coding.spread:.3g}"
            text = f"The covariate {coding.name!r} holds {examples(np.unique(odd))}, and in training was {usual}."
            if 2 * len(odd) > len(known) and (coding.levels is None or len(set(odd)) > 1):
                raise InputError(f"{text} Give it in the same units or words, or as NA.")
            if len(odd):
                self.warn(f"{text} " + ("Those count as average." if coding.levels else "Those are cut at 5 SD."))
            if missing := len(covariates[coding.name]) - len(known):
                self.warn(f"The covariate {coding.name!r} is missing for {missing:,} patients, and counts as average.")

    def inputs(self, model: object, omics: list[str], covariates: dict[str, np.ndarray]) -> Inputs:
        """`omics` are those that the model was trained on."""
        size, lenses = len(self.cohort.samples), lenses_of(model)
        present = {
            name: self.cohort.layers[name].present if name in self.views else np.zeros(size, bool) for name in omics
        }
        asks: dict[Lens, Ask] = {
            lens: (self.views[lens.omics], _question(lens)) for lens in lenses if lens.omics in self.views
        }
        answers, values = self.runner.scan("read", asks, keep=lambda _: False), {}
        for lens in lenses:
            values[lens] = np.zeros((size, len(lens.features) if lens.weights is None else lens.weights.shape[1]))  # type: ignore[arg-type]
            if lens in answers:
                weighted = lens.features is not None and lens.weights is not None
                values[lens][present[lens.omics]] = (
                    answers[lens].astype(float) @ lens.weights if weighted else answers[lens]
                )
        return Inputs(size, values, present, covariates)

    def columns(self, model: Model, inputs: Inputs, coverage: float) -> Columns:
        """The model's output for every patient. `predict`, `evaluate` and the estimators all come through here.

        `inputs` are of the whole cohort. Patients who lack unusually many features are imputed many times.
        """
        columns = model.columns(inputs)
        imputed = np.zeros(inputs.size, bool)
        for name, view in self.views.items():
            if view.imputation is not None and name in inputs.present:
                imputed[self.cohort.layers[name].present] |= (
                    view.imputation.patients & inputs.present[name][self.cohort.layers[name].present]
                )
        if not imputed.any():
            return columns
        columns = {name: list(values) for name, values in columns.items()}
        each = DRAWS * sum(values.shape[1] for values in inputs.values.values())
        step, patients = max(IMPUTED_VALUES // max(each, 1), 1), np.flatnonzero(imputed)
        for rows in np.split(patients, range(step, len(patients), step)):
            for name, values in pooled_columns(model, self._draws(inputs, rows), DRAWS, coverage).items():
                for row, value in zip(rows, values):
                    columns[name][row] = value
        return {name: own if isinstance(own[0], list) else np.array(own) for name, own in columns.items()}

    def table(self, model: Model, inputs: Inputs, coverage: float) -> pl.DataFrame:
        """`columns`, with nulls for the patients who have no omics that the model can use."""
        table, called = pl.DataFrame(self.columns(model, inputs, coverage)), has_omics(inputs)
        if called.all():
            return table
        self.warn(f"No call for {examples(np.array(self.cohort.samples)[~called])}: they have no usable omics.")
        return table.select(pl.when(pl.Series(called)).then(pl.all()).name.keep())

    def _draws(self, inputs: Inputs, rows: np.ndarray) -> Inputs:
        """These patients, `DRAWS` times each. A patient's draws are seeded by their own values."""
        drawn = inputs.take(np.repeat(rows, DRAWS))
        for name, view in self.views.items():
            lenses, assay = [lens for lens in drawn.values if lens.omics == name], self.assays[name]
            if view.imputation is None or not lenses:
                continue
            assert isinstance(view.omics, Aligned)
            places = np.cumsum(self.cohort.layers[name].present)[rows] - 1
            binary = assay.scaler if assay.preparation.kind == "binary" and len(assay.scaler.steps) == 1 else None
            for at in np.flatnonzero(inputs.present[name][rows] & view.imputation.patients[places]):
                values = view.omics.values[:, view.columns[places[at]]]
                seed = int(digest(np.nan_to_num(values[assay.probe])), 16)
                for lens, move in zip(lenses, view.imputation.draw(places[at], np.isnan(values), lenses, binary, seed)):
                    drawn.values[lens][at * DRAWS : (at + 1) * DRAWS] += move
        return drawn


def has_omics(inputs: Inputs) -> np.ndarray:
    """Which patients have any of the model's omics, and so get a call."""
    return np.any(list(inputs.present.values()), axis=0)


def _question(lens: Lens) -> Any:
    return Apply(lens.weights) if lens.features is None and lens.weights is not None else Gather(lens.features)  # type: ignore[arg-type]
