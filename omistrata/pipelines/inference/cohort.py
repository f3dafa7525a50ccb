"""New patients as a saved model must see them. `predict`, `evaluate` and the estimators all come through here."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from omistrata.actors.local import LocalEngine
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.covariates import read_covariates, read_strata
from omistrata.errors import InputError, examples
from omistrata.models.covariates import CovariateEncoding
from omistrata.models.outputs import Columns
from omistrata.models.predictor import Model
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.inference.aligning import Alignment, OmicsAlignment, TooNarrowError
from omistrata.pipelines.inference.sample_check import SampleCheck
from omistrata.preprocessing.aggregators import projection_aggregator
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.cohort_effects.by_cohort import CohortAligner
from omistrata.preprocessing.new_samples.alignment import AlignedMatrix
from omistrata.preprocessing.new_samples.checked_omics import CheckedOmics, draw_inputs, imputed_batches
from omistrata.preprocessing.new_samples.imputation import DRAWS
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.projection import LinearProjection, ModelInputs, projections_of
from omistrata.storage.records import find

Say = Callable[[str], None]
AS_THEY_ARE = Alignment()


@dataclass
class InferenceCohort:
    """New patients whose omics have been checked against a model's references.

    The way in is `of`. The way out is `columns`, which `predict` wraps for a caller who wants a table.

    Attributes
    ----------
    cohort : Cohort
        A patient whose sample of an omics cannot be used lacks that omics.
    omics_references : dict of str to OmicsReference
        Of each omics that was given.
    checked : dict of str to CheckedOmics
        Of each omics that anyone has a usable sample of.
    covariates : dict of str to ndarray of shape (n_patients,)
    runner : Runner
    warn : callable
    alignment : Alignment
    """

    cohort: Cohort
    omics_references: dict[str, OmicsReference]
    checked: dict[str, CheckedOmics]
    covariates: dict[str, np.ndarray]
    runner: Runner
    warn: Say
    alignment: Alignment

    @property
    def aligned(self) -> dict[str, str]:
        """Each omics that was aligned, and whether by "cohort" or by "sample"."""
        aligners = {omics_behind(name): part.aligner for name, one in self.checked.items() for part in one.view.aligned}
        return {name: "cohort" if isinstance(one, CohortAligner) else "sample" for name, one in aligners.items()}

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        omics_references: dict[str, OmicsReference],
        is_numeric: dict[str, bool],
        warn: Say,
        alignment: Alignment = AS_THEY_ARE,
    ) -> "InferenceCohort":
        """Check each omics, and read the covariates.

        Parameters
        ----------
        cohort : Cohort
            With matrices from `align`.
        omics_references : dict of str to OmicsReference
        is_numeric : dict of str to bool
            The model's covariates, and whether each was a number in training.
        warn : callable
            Is told of each sample that is corrected or set aside.
        alignment : Alignment
            By default, nothing is aligned.

        Raises
        ------
        InputError
            If an omics is on another scale than in training. If only a few samples are, their patients lack it.
        """
        runner = Runner(LocalEngine())
        modalities = {}
        checked: dict[str, CheckedOmics] = {}
        wanted = alignment.population(cohort) if alignment.population else True
        for name, modality in cohort.modalities.items():
            matrix = modality.omics
            assert isinstance(matrix, AlignedMatrix)
            sample_ids = np.array(matrix.samples, object)
            sample_ids[modality.columns[modality.present]] = np.array(cohort.samples, object)[modality.present]
            notes: list[str] = []
            check = SampleCheck(name, matrix, omics_references[name], sample_ids, runner, warn=notes.append)
            try:
                view = OmicsAlignment(check, alignment).view(modality.columns[modality.present & wanted])
            except TooNarrowError as refusal:
                if omics_behind(name) not in checked:  # else only a panel goes without
                    raise
                view, notes = None, [str(refusal)]
            for note in notes:
                warn(note)
            usable = np.isin(modality.columns, view.columns if view else [])
            usable_columns = np.where(usable, modality.columns, -1)
            modalities[name] = replace(modality, columns=usable_columns, notes=[*modality.notes, *notes])
            if view:
                checked[name] = CheckedOmics(matrix, omics_references[name], view, usable)
        return cls(
            cohort=replace(cohort, modalities=modalities),
            omics_references=omics_references,
            checked=checked,
            covariates=read_covariates(list(is_numeric), cohort, is_numeric),
            runner=runner,
            warn=warn,
            alignment=alignment,
        )

    def predict(self, model: Model, omics: list[str], coverage: float) -> tuple[pl.DataFrame, ModelInputs]:
        """Apply one model.

        Parameters
        ----------
        model : Model
        omics : list of str
            Those that it was trained on.
        coverage : float
            Of its prediction sets or intervals.

        Returns
        -------
        table : polars.DataFrame
            `columns`, with nulls for the patients who have no omics that the model can use.
        inputs : ModelInputs
            What the model read.
        """
        self.check_covariates(model)
        inputs = self.inputs(model, omics)
        table = pl.DataFrame(self.columns(model, inputs, coverage))
        called = inputs.has_omics
        if not called.all():
            self.warn(f"No call for {examples(np.array(self.cohort.samples)[~called])}: they have no usable omics.")
            table = table.select(pl.when(pl.Series(called)).then(pl.all()).name.keep())
        return table, inputs

    def check_covariates(self, model: Model) -> None:
        """Warn of covariate values unlike those of training, and raise InputError if most are."""
        for encoding in find(model, CovariateEncoding):
            name, levels = encoding.name, encoding.levels
            known, odd = encoding.unfamiliar_values(self.covariates[name])
            usual = examples(levels) if levels else f"about {encoding.mean[0]:.4g} ± {encoding.spread:.3g}"
            text = f"The covariate {name!r} holds {examples(np.unique(odd))}, and in training was {usual}."
            if 2 * len(odd) > len(known) and (levels is None or len(set(odd)) > 1):
                raise InputError(f"{text} Give it in the same units or words, or as NA.")
            if len(odd):
                self.warn(f"{text} " + ("Those count as average." if levels else "Those are cut at 5 SD."))
            if n_missing := len(self.covariates[name]) - len(known):
                self.warn(f"The covariate {name!r} is missing for {n_missing:,} patients, and counts as average.")
        self._check_strata(model)

    def _check_strata(self, model: Model) -> None:
        columns = model.outputs.stratified_by
        strata = read_strata(columns, self.cohort)
        if strata is not None and len(others := strata[~model.outputs.has_stratum(strata)]):
            names = sorted(set(others.tolist()) - {""})
            why = f"they are in {examples(names)}" if names else "theirs is not given"
            self.warn(
                f"{len(others):,} patients are in none of the model's strata of {examples(columns)} ({why}). Their "
                "risk groups and survival probabilities rest on all training patients together."
            )

    def inputs(self, model: Model, omics: list[str]) -> ModelInputs:
        """What a model that was trained on `omics` reads of every patient, from one pass over each."""
        strata = read_strata(model.outputs.stratified_by, self.cohort)
        return replace(self.project(projections_of(model), omics), strata=strata)

    def project(self, projections: list[LinearProjection], omics: list[str]) -> ModelInputs:
        """Every patient's values of these projections, and who has each of `omics`."""
        size = len(self.cohort.samples)
        present = {name: self.checked[name].present if name in self.checked else np.zeros(size, bool) for name in omics}
        requests = {
            projection: (self.checked[projection.omics].view, projection_aggregator(projection))
            for projection in projections
            if projection.omics in self.checked
        }
        values = {projection: np.zeros((size, projection.n_columns)) for projection in projections}
        for projection, projected in self.runner.scan("read", requests).items():
            values[projection][present[projection.omics]] = projected
        return ModelInputs(size, values, present, self.covariates)

    def columns(self, model: Model, inputs: ModelInputs, coverage: float) -> Columns:
        """The model's output columns, from the whole cohort's `inputs`.

        Those of a patient who lacks unusually many features are pooled over multiple imputations.
        """
        columns = model.columns(inputs)
        batches = imputed_batches(inputs, self.checked)
        if not batches:
            return columns
        cells = {name: list(values) for name, values in columns.items()}
        for patients in batches:
            pooled = model.pooled_columns(draw_inputs(inputs, patients, self.checked), DRAWS, coverage)
            for name, values in pooled.items():
                for patient, value in zip(patients, values):
                    cells[name][patient] = value
        return {name: values if isinstance(values[0], list) else np.array(values) for name, values in cells.items()}
