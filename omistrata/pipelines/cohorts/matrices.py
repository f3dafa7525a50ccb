"""One omics of a study as shards of its shared features: the training cohorts side by side, and each external one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from omistrata.cohort.gene_ids import Aliases, combine_features
from omistrata.errors import InputError
from omistrata.pipelines.cohorts.features import SharedFeatures, share_features
from omistrata.preprocessing.new_samples.alignment import allocate
from omistrata.preprocessing.normalisation import Normalisation, SampleRanges, Transform
from omistrata.readers.annotations import read_feature_lengths
from omistrata.storage import shards
from omistrata.storage.matrix import InMemoryMatrix, OmicsMatrix
from omistrata.storage.shards import Shards
from omistrata.study.inputs import OmicsEntry
from omistrata.study.schema import Study

TRAINING = ""  # stands for the pooled training cohorts, among the external cohorts' names


@dataclass
class StudyOmics:
    """One omics, ready for training.

    Attributes
    ----------
    training : OmicsMatrix
        Every sample of each training cohort, in the cohorts' order.
    transform : str
        What is still to be applied to it.
    lengths : ndarray of shape (n_features,), optional
        For TPM.
    external : dict of str to OmicsMatrix
        By cohort, with the same features.
    aliases : Aliases, optional
    notes : list of str
    """

    training: OmicsMatrix
    transform: Transform
    lengths: np.ndarray | None = None
    external: dict[str, OmicsMatrix] = field(default_factory=dict)
    aliases: Aliases | None = None
    notes: list[str] = field(default_factory=list)


def study_omics(
    study: Study, omics: str, sources: Mapping[str, OmicsMatrix], folders: Mapping[str, str | None]
) -> StudyOmics:
    """Bring one omics of all cohorts to the same features.

    Training cohorts with one kind of values are pooled as they are, and each split chooses their transform. Otherwise
    each gets the transform that its own values need first.

    Parameters
    ----------
    study : Study
    omics : str
    sources : mapping of str to OmicsMatrix
        Of each cohort that has the omics, the training cohorts first.
    folders : mapping of str to str or None
        Where to write, for `TRAINING` and each external cohort; None keeps that in memory. Empty if the one source
        serves as it is.
    """
    entries = {cohort: study.all_cohorts[cohort].omics[omics] for cohort in sources}
    first = next(iter(sources))
    transform = "tpm" if entries[first].lengths else entries[first].transform
    if not folders:
        if not (uri := entries[first].lengths):
            return StudyOmics(sources[first], transform)
        lengths = read_feature_lengths(uri, sources[first].features)
        return StudyOmics(sources[first], transform, lengths.values, notes=lengths.notes)

    features = share_features(study, omics, sources)
    training = {cohort: source for cohort, source in sources.items() if cohort in study.training_cohorts}
    own = {cohort: _own_normalisation(training[cohort], entries[cohort], features) for cohort in training}
    is_mixed = len({(one.kind == "counts", one.transform) for one in own.values()}) > 1
    lengths_of = {cohort: _lengths(cohort, training[cohort], entries[cohort], features) for cohort in training}
    transforms = {cohort: (own[cohort], lengths_of[cohort]) for cohort in training if is_mixed}
    notes = [f"{cohort}: {one.kind} values, transform {one.transform}" for cohort, one in own.items() if is_mixed]
    return StudyOmics(
        training=_written(folders[TRAINING], training, features, transforms),
        transform="none" if is_mixed else transform,
        lengths=None if is_mixed else lengths_of[first],
        external={
            cohort: _written(folders[cohort], {cohort: source}, features, {})
            for cohort, source in sources.items()
            if cohort not in training
        },
        aliases=features.aliases if features.aliases.ids else None,
        notes=features.notes + notes,
    )


def sample_id(cohort: str, sample: str) -> str:
    """A sample's id among those of several cohorts. No cohort's name holds a slash."""
    return f"{cohort}/{sample}" if cohort else sample


def _own_normalisation(source: OmicsMatrix, entry: OmicsEntry, features: SharedFeatures) -> Normalisation:
    ranges = SampleRanges.probe(source)
    normalisation = Normalisation.of_cohort(ranges, len(features.names), "tpm" if entry.lengths else entry.transform)
    if entry.transform in ("log", "cpm", "tpm") and ranges.low.min() < 0:
        raise InputError(f"{entry.path} has negative values, so `transform: {entry.transform}` cannot apply.")
    return normalisation


def _lengths(cohort: str, source: OmicsMatrix, entry: OmicsEntry, features: SharedFeatures) -> np.ndarray | None:
    if not entry.lengths:
        return None
    combined = np.empty((len(features.names), 1), np.float32)
    own = read_feature_lengths(entry.lengths, source.features).values[:, None]
    combine_features([(pl.Series(source.features), own)], features.rows[cohort], combined, sparse=False)
    return combined[:, 0]


def _written(
    folder: str | None,
    sources: Mapping[str, OmicsMatrix],
    features: SharedFeatures,
    transforms: Mapping[str, tuple[Normalisation, np.ndarray | None]],
) -> OmicsMatrix:
    """The shards of some cohorts side by side, which are written unless they are there."""
    if folder and shards.is_shards(folder):
        return Shards.open(folder)
    samples = [sample_id(cohort, sample) for cohort, source in sources.items() for sample in source.samples]
    pooled = InMemoryMatrix(samples, features.names, allocate(len(features.names), len(samples)))
    start = 0
    for cohort, source in sources.items():
        values = pooled.values[:, start : start + len(source.samples)]
        start += len(source.samples)
        combine_features(source.chunks(), features.rows[cohort], values, source.sparse)
        if cohort in transforms:
            _normalise(values, [pooled.span(index) for index in pooled.blocks], *transforms[cohort])
    if not folder:
        return pooled
    notes = [f"{cohort}{': ' * bool(cohort)}{note}" for cohort, source in sources.items() for note in source.notes]
    sparse = all(source.sparse for source in sources.values())
    written = shards.write_blocks(folder, pooled.chunks(), pooled.rows_per_block)
    return shards.write_header(folder, written, samples, notes, sparse=sparse, origin=None)


def _normalise(
    values: np.ndarray, spans: list[slice], normalisation: Normalisation, lengths: np.ndarray | None
) -> None:
    """In place, a block at a time."""
    parts = [(span, None if lengths is None else lengths[span]) for span in spans]
    totals = None
    if normalisation.needs_totals:
        totals = np.sum([np.nansum(normalisation.rates(values[span], own), 0, float) for span, own in parts], axis=0)
    for span, own in parts:
        values[span] = normalisation.apply(values[span], own, totals)
