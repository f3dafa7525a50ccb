"""Decide whether one omics of new patients is used as it is or aligned, and tell the user which."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np

from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError, suggest
from omistrata.models.covariates import CovariateEncoding
from omistrata.models.predictor import Model
from omistrata.pipelines.inference.sample_check import SampleCheck
from omistrata.pipelines.training.views import with_sample_statistics
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.blocks import AlignedColumns, SplitView
from omistrata.preprocessing.cohort_effects.aligner import (
    FEWEST_FOR_SAMPLE,
    FEWEST_FOR_STRUCTURE,
    FEWEST_IN_COHORT,
    Align,
    Aligner,
    TrainingFeatures,
    probe_among,
)
from omistrata.preprocessing.cohort_effects.by_cohort import CohortAligner, standardised
from omistrata.preprocessing.cohort_effects.by_sample import SampleAligner
from omistrata.preprocessing.cohort_effects.case_mix import CaseMix, has_training_structure
from omistrata.preprocessing.cohort_effects.comparable import MOST_SET_ASIDE
from omistrata.preprocessing.new_samples.distribution import Unscaled
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.normalisation import Normalisation, SampleRanges, Transform
from omistrata.preprocessing.projection import ModelInputs, projections_of
from omistrata.storage.records import find
from omistrata.tasks.classification import ClassOutputs

OTHER_CASE_MIX = (
    "Aligning it by cohort would force it into the training classes' shares. Set `align: sample` (`--align sample`), "
    "which assumes no case mix; or, if it does hold all kinds of patient, `case_mix: same` (`--same-case-mix`)."
)


class TooNarrowError(InputError):
    """An omics has too few features for each sample to be aligned by itself."""


@dataclass(frozen=True)
class Alignment:
    """How new patients may be brought to the training scale.

    Attributes
    ----------
    align : {"auto", "cohort", "sample", "none"}
    same_case_mix : bool
        Whether the user vouches for the case mix, which is then not checked.
    models : list of Model
        Those to be applied. A cohort's case mix is judged by the classes of the first that reads an omics.
    transforms : dict of str to str
        By omics, where the user says what the new values need.
    population : callable, optional
        Tells which of a cohort's patients are of the kind that the model was trained on. Only those are aligned.
    """

    align: Align = "none"
    same_case_mix: bool = False
    models: list[Model] = field(default_factory=list)
    transforms: dict[str, Transform] = field(default_factory=dict)
    population: Callable[[Cohort], np.ndarray] | None = None

    def __post_init__(self) -> None:
        if self.align not in get_args(Align):
            raise InputError(f"{self.align!r} is no way to align. {suggest(str(self.align), get_args(Align))}")

    def applies_to(self, reference: OmicsReference) -> bool:
        """Mutations are on one scale everywhere."""
        return self.align != "none" and reference.normalisation.kind != "binary"

    def fewest_features(self, reference: OmicsReference) -> float:
        """How many of the reference's features a sample needs."""
        fewest = reference.missingness.fewest
        return min(fewest, FEWEST_FOR_STRUCTURE) if self.applies_to(reference) else fewest


@dataclass
class OmicsAlignment:
    """Prepares one omics of new patients as an `Alignment` says.

    Attributes
    ----------
    check : SampleCheck
        It holds the omics and its reference, and judges the samples as they are.
    alignment : Alignment
    """

    check: SampleCheck
    alignment: Alignment

    def view(self, columns: np.ndarray) -> SplitView | None:
        """The usable samples among `columns`, in order; None if there are none.

        Raises
        ------
        InputError
            If the samples can be used neither as they are, nor aligned in the way that was asked for.
        """
        align, name = self.alignment.align, self.check.name
        if not self.alignment.applies_to(self.check.reference):
            return self.check.view(columns)
        columns = self.check.with_enough_features(columns, self.alignment.fewest_features(self.check.reference))
        if not len(columns):
            return None
        is_cohort = len(columns) >= FEWEST_IN_COHORT
        if (align == "auto" or (align == "cohort" and not is_cohort)) and (as_it_is := self._if_comparable(columns)):
            return as_it_is
        if align == "cohort" and not is_cohort:
            raise InputError(
                f"{name} has {len(columns):,} samples, and aligning by cohort needs {FEWEST_IN_COHORT}. "
                "Set `align: sample` (`--align sample`), which needs no other patient."
            )
        return self._by_cohort(columns) if align != "sample" and is_cohort else self._by_sample(columns)

    def _if_comparable(self, columns: np.ndarray) -> SplitView | None:
        notes: list[str] = []
        try:
            view = replace(self.check, warn=notes.append).view(columns)
        except InputError:
            return None
        if view is None or len(view.columns) < (1 - MOST_SET_ASIDE) * len(columns):
            return None
        for note in notes:
            self.check.warn(note)
        return view

    def _by_sample(self, columns: np.ndarray) -> SplitView | None:
        if len(self._listed) < FEWEST_FOR_SAMPLE:
            if as_it_is := self._if_comparable(columns):
                return as_it_is
            raise TooNarrowError(
                f"{self.check.name} is on another scale than in training, and its {len(self._listed):,} features are "
                f"too few to align each sample by itself, which needs {FEWEST_FOR_SAMPLE}. Give "
                f"{FEWEST_IN_COHORT} or more samples, and set `align: cohort` (`--align cohort`)."
            )
        view = self._normalised(columns)
        aligner = SampleAligner.fit(self._values(view, self._listed), self._training(self._listed))
        self.check.warn(
            f"{self.check.name} was aligned sample by sample. A platform's bias can pass for biology in that way, so "
            "check the calls on patients with a known outcome."
        )
        return self._with(view, aligner)

    def _by_cohort(self, columns: np.ndarray) -> SplitView | None:
        name, view = self.check.name, self._normalised(columns)
        values = self._values(view, self._listed)
        varied = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
        values, training = values[varied], self._training(self._listed[varied])
        aligner = CohortAligner.fit(values, training)
        n_training = self.check.reference.missingness.patients
        if not varied.any() or not has_training_structure(standardised(values, aligner.level), training, n_training):
            raise InputError(
                f"{name} cannot be aligned: its features do not vary together as they did in training. Check that "
                "the features' ids belong to their values, and that these are the same omics and tissue."
            )
        slopes = None if self.alignment.same_case_mix else self._class_slopes()
        case_mix = None if slopes is None else CaseMix.of(values, aligner, training, slopes, n_training)
        if case_mix and (case_mix.is_different or case_mix.shift.any()) and (as_it_is := self._if_comparable(columns)):
            self.check.warn(f"{name} was not aligned: it is on the training scale, and has another case mix.")
            return as_it_is
        if case_mix and case_mix.is_different:
            raise InputError(
                f"By its {name} values, this cohort has another case mix than in training. {OTHER_CASE_MIX}"
            )
        if case_mix and case_mix.shift.any():
            aligner = replace(aligner, shift=case_mix.shift)
            assumed = "Its values lean to one class, and that was kept"
        else:
            assumed = "The cohort is taken to have the training case mix"
        self.check.warn(
            f"{name} was aligned by cohort, so a patient's result depends on the other {len(columns) - 1:,}. {assumed}."
        )
        return self._with(view, aligner)

    @cached_property
    def _listed(self) -> np.ndarray:
        """The probe: features that the file lists, and that varied in training."""
        return probe_among(np.flatnonzero(self.check.omics.matched & (self.check.reference.scaler.gain > 0)))

    def _normalised(self, columns: np.ndarray) -> SplitView:
        """The samples, with the transform that their own values need and none of the fitted steps."""
        omics = self.check.omics
        ranges = SampleRanges.probe(omics).take(columns)
        transform = self.alignment.transforms.get(omics_behind(self.check.name), "auto")
        if transform in ("log", "cpm") and ranges.low.min() < 0:
            raise InputError(f"{self.check.name} has negative values, so `transform: {transform}` cannot apply.")
        normalisation = Normalisation.of_cohort(ranges, int(omics.matched.sum()), transform)
        view = SplitView(omics, columns, 0, normalisation, scaler=self.check.reference.scaler)
        return with_sample_statistics({self.check.name: view}, self.check.runner)[self.check.name]

    def _values(self, view: SplitView, features: np.ndarray) -> np.ndarray:
        return self.check.aggregate(view, Unscaled(features))

    def _training(self, features: np.ndarray) -> TrainingFeatures:
        reference = self.check.reference
        return TrainingFeatures.of(reference.scaler.take(features), reference.subspace.loadings[features])

    def _with(self, view: SplitView, aligner: Aligner) -> SplitView:
        loadings = self.check.reference.subspace.loadings
        return replace(view, aligned=[AlignedColumns(np.arange(len(view.columns)), aligner, loadings=loadings)])

    def _class_slopes(self) -> np.ndarray | None:
        loadings = self.check.reference.subspace.loadings.astype(np.float32)
        slopes = (class_slopes(model, self.check.name, loadings) for model in self.alignment.models)
        return next((found for found in slopes if found is not None), None)


def class_slopes(model: Model, omics: str, loadings: np.ndarray) -> np.ndarray | None:
    """How a model's classes follow each factor of one omics: the `slopes` of `CaseMix.of`.

    None if the model has no classes, or does not read the omics. `loadings` has the shape (n_features, n_components).
    """
    projections = projections_of(model)
    if (
        not isinstance(model.outputs, ClassOutputs)
        or not loadings.size
        or all(one.omics != omics for one in projections)
    ):
        return None
    z = np.hstack([loadings, -loadings]).T  # imagined patients, each 1 SD out on one factor
    values = {one: one.of(z) if one.omics == omics else np.zeros((len(z), one.n_columns)) for one in projections}
    present = {one.omics: np.full(len(z), one.omics == omics) for one in projections}
    covariates = {one.name: np.full(len(z), "" if one.levels else np.nan) for one in find(model, CovariateEncoding)}
    higher, lower = np.split(model.predictor.scores(ModelInputs(len(z), values, present, covariates)), 2)
    slopes = higher - lower - (higher - lower).mean(axis=1, keepdims=True)
    return slopes[:, :1] if slopes.shape[1] == 2 else slopes
