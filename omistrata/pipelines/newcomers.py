"""New patients, as a saved model must see them: its features, in its order, on its scale."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from omistrata.errors import InputError, examples
from omistrata.models.covariates import Coding
from omistrata.models.export import Apply, Assay, Profiles
from omistrata.models.lens import Inputs, Lens, lenses_of
from omistrata.models.matrix import Matrix
from omistrata.models.records import find
from omistrata.models.scan import View
from omistrata.models.screening import Gather
from omistrata.pipelines.cohort import Cohort
from omistrata.pipelines.runner import Ask, Runner
from omistrata.pipelines.views import complete
from omistrata.storage.reading import Reading

LEAST_COVERAGE = 0.5
IN_MEMORY = 2**27  # values; more wait in a temporary file


@dataclass(eq=False)
class Aligned(Matrix):
    found: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # which of the features the file has

    @property
    def key(self) -> str:  # nothing of it is cached, so the content need not be hashed
        return str(id(self))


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
    if found.mean() < LEAST_COVERAGE and not (reading.sparse and found.any()):
        raise InputError(
            f"{reading.uri} has {found.sum():,} of the {len(found):,} features that the model has for {name}, "
            "and needs "
            f"{LEAST_COVERAGE:.0%}.\n  the file has {examples(seen.head(5))}\n  the model has "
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
    runner: Runner
    warn: Callable[[str], None]

    @classmethod
    def of(cls, cohort: Cohort, assays: dict[str, Assay], runner: Runner, warn: Callable[[str], None]) -> "Newcomers":
        """An omics on another scale is refused. A few such samples are treated as lacking it."""
        views, shares = {}, {}
        for name, layer in cohort.layers.items():
            assay = assays[name]
            assert isinstance(layer.omics, Aligned)
            views[name] = View(
                layer.omics, layer.columns[layer.present], 0, assay.preparation, assay.lengths, scaler=assay.scaler
            )
            if assay.preparation.needs_totals and assay.preparation.scaling != "sample":
                typical = np.exp2(assay.scaler.steps[0, 0].astype(float)) - 1
                shares[name] = max(typical[layer.omics.found].sum() / (typical.sum() + 1e-9), 1e-3)
        complete(views, runner, shares)
        for name, profile in runner.scan(
            "check", {name: (view, Profiles()) for name, view in views.items()}, keep=lambda _: False
        ).items():
            reasons, rows = assays[name].off_scale(profile), np.flatnonzero(cohort.layers[name].present)
            if not (odd := reasons != "").any():
                continue
            span = f"{profile.ranges.low[odd].min():.4g} to {profile.ranges.high[odd].max():.4g}"
            text = f"{name} is on another scale than in training, with values from {span}: {reasons[odd][0]}."
            if 2 * odd.sum() >= len(odd):
                raise InputError(f"{text} Give it in the units of the training file, or leave this omics out.")
            warn(f"For {examples(cohort.samples[row] for row in rows[odd])}, {text} It was not used for them.")
            cohort.layers[name].columns[rows[odd]] = -1
        if any(len(view.columns) > cohort.layers[name].present.sum() for name, view in views.items()):
            return cls.of(cohort, assays, runner, warn)
        return cls(cohort, views, runner, warn)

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


def _question(lens: Lens) -> Any:
    return Apply(lens.weights) if lens.features is None and lens.weights is not None else Gather(lens.features)  # type: ignore[arg-type]
