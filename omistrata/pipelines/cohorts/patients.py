"""Join each cohort's omics with its clinical table, pool the training cohorts, and find who is in two cohorts."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort, Modality
from omistrata.cohort.join import join
from omistrata.cohort.renaming import with_columns
from omistrata.cohort.tissues import check_mostly_primary
from omistrata.errors import InputError, examples
from omistrata.pipelines.cohorts.clinical import pooled_table
from omistrata.pipelines.cohorts.matrices import StudyOmics, sample_id
from omistrata.preprocessing.cohort_effects.shared_patients import find_shared
from omistrata.preprocessing.normalisation import Normalisation, SampleRanges
from omistrata.storage.matrix import OmicsMatrix
from omistrata.study.cohorts import COHORT_COLUMN
from omistrata.study.schema import Study

COMPARED_FEATURES = 4096

Sources = Mapping[str, Mapping[str, OmicsMatrix]]  # each omics as it was read, by cohort and then by name
Tables = Mapping[str, ClinicalTable | None]  # by cohort


def training_cohort(study: Study, sources: Sources, tables: Tables, omics: Mapping[str, StudyOmics]) -> Cohort:
    """The patients of all training cohorts. One who is in several is kept in the first."""
    parts: dict[str, Cohort] = {}
    offsets = dict.fromkeys(omics, 0)
    for name in study.training_cohorts:
        matrices = {one: (omics[one].training, offsets[one]) for one in sources[name]}
        offsets |= {one: offsets[one] + len(source.samples) for one, source in sources[name].items()}
        part = _joined(study, name, sources[name], tables[name], matrices)
        for earlier_name, earlier in parts.items():
            if (shared := in_both(part, earlier)).all():
                raise InputError(f"Every patient of the cohort {name!r} is in {earlier_name!r}. List them once.")
            if shared.any():
                listed = examples(np.array(part.samples)[shared])
                note = f"left out {shared.sum():,} patients who are in {earlier_name} too: {listed}"
                part = part.take(np.flatnonzero(~shared)).noting([note])
        parts[name] = part
    cohort = _pooled(parts, omics) if study.cohorts else next(iter(parts.values()))
    noted = {name: replace(one, notes=[*omics[name].notes, *one.notes]) for name, one in cohort.modalities.items()}
    return replace(cohort, modalities=noted)


def external_cohort(
    study: Study, name: str, sources: Sources, tables: Tables, omics: Mapping[str, StudyOmics]
) -> Cohort:
    """The patients of one external cohort, with the study's features."""
    matrices = {one: (omics[one].external[name], 0) for one in sources[name]}
    return _joined(study, name, sources[name], tables[name], matrices)


def in_both(new: Cohort, known: Cohort) -> np.ndarray:
    """Which samples of `new` are of a patient in `known`: by a public accession, or by their values in any omics."""
    patients = np.array(new.patients())
    shared = np.isin(patients, known.patients())
    known_ids, new_ids = ([sample.partition("/")[2] for sample in cohort.samples] for cohort in (known, new))
    cohorts = known.clinical.categories(COHORT_COLUMN)
    for name in new.modalities.keys() & known.modalities.keys():
        rows = np.flatnonzero(new.modalities[name].present)
        values, known_values = _compared(new.modalities[name])[:, rows], _compared(known.modalities[name])
        for cohort in np.unique(cohorts):
            known_rows = np.flatnonzero(known.modalities[name].present & (cohorts == cohort))
            positions = {known_ids[row]: position for position, row in enumerate(known_rows)}
            namesakes = np.array([positions.get(new_ids[row], -1) for row in rows], int)
            shared[rows] |= find_shared(_logged(values), _logged(known_values[:, known_rows]), namesakes) >= 0
    return np.isin(patients, patients[shared])


def _compared(modality: Modality) -> np.ndarray:
    """Evenly spaced features × the cohort's samples. The column of one who lacks the omics means nothing."""
    omics = modality.omics
    step = -(-omics.n_features // COMPARED_FEATURES)
    return np.vstack([omics.block(i)[-omics.span(i).start % step :: step, modality.columns] for i in omics.blocks])


def _logged(values: np.ndarray) -> np.ndarray:
    normalisation = Normalisation.of_cohort(SampleRanges.of(values), len(values), "auto")
    return normalisation.apply(values, None, np.nansum(values, axis=0) if normalisation.needs_totals else None)


def _joined(
    study: Study,
    name: str,
    sources: Mapping[str, OmicsMatrix],
    table: ClinicalTable | None,
    matrices: Mapping[str, tuple[OmicsMatrix, int]],
) -> Cohort:
    """Join by the ids in `sources`. `matrices` gives each omics' final matrix, and the cohort's first column in it."""
    entry = study.all_cohorts[name]
    used = [column for column in study.clinical_columns if table and table.find(column)]
    id_column = entry.clinical.id_column if entry.clinical else None
    if "samples" not in study.model_fields_set:
        check_mostly_primary(sources, table, id_column)
    cohort = join(sources, table, study.samples, id_column, used)
    modalities = {
        one: Modality(matrices[one][0], np.where(found.present, found.columns + matrices[one][1], -1), found.notes)
        for one, found in cohort.modalities.items()
    }
    if not study.cohorts:
        return replace(cohort, modalities=modalities)
    patients = [key if ids.is_public(key.removeprefix("=")) else sample_id(name, key) for key in cohort.patients()]
    added = {"patient_id": pl.Series(patients), COHORT_COLUMN: pl.Series([name] * len(patients))}
    samples = [sample_id(name, sample) for sample in cohort.samples]
    return Cohort(samples, with_columns(cohort.clinical, added), modalities, cohort.notes)


def _pooled(parts: Mapping[str, Cohort], omics: Mapping[str, StudyOmics]) -> Cohort:
    modalities = {}
    for name in omics:
        found = {cohort: part.modalities.get(name) for cohort, part in parts.items()}
        columns = [one.columns if one else np.full(len(parts[cohort].samples), -1) for cohort, one in found.items()]
        notes = [f"{cohort}: {note}" for cohort, one in found.items() if one for note in one.notes]
        modalities[name] = Modality(omics[name].training, np.concatenate(columns), notes)
    return Cohort(
        samples=[sample for part in parts.values() for sample in part.samples],
        clinical=pooled_table({name: part.clinical for name, part in parts.items()}),
        modalities=modalities,
        notes=[f"{name}: {note}" for name, part in parts.items() for note in part.notes],
    )
