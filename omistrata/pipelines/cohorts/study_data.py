"""A study's omics and clinical tables, brought together as its training cohort and its external cohorts."""

from collections.abc import Mapping
from dataclasses import dataclass

from omistrata.cohort.cohort import Cohort
from omistrata.pipelines.cohorts.matrices import TRAINING, StudyOmics, study_omics
from omistrata.pipelines.cohorts.patients import Tables, external_cohort, training_cohort
from omistrata.pipelines.ingest import OmicsSource
from omistrata.readers.omics_file import READER_VERSION
from omistrata.storage import files, shard_store
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.matrix import OmicsMatrix
from omistrata.study.schema import Study

POOLING_VERSION = 1  # raise it when a change alters the values or the features of pooled shards

Folders = Mapping[str, Mapping[str, str]]  # by omics, and then as for `study_omics`


@dataclass
class StudyData:
    """Everything that a study read.

    Attributes
    ----------
    training : Cohort
    external : dict of str to Cohort
    omics : dict of str to StudyOmics
    """

    training: Cohort
    external: dict[str, Cohort]
    omics: dict[str, StudyOmics]

    @classmethod
    def of(
        cls, study: Study, matrices: Mapping[str, OmicsMatrix], tables: Tables, folders: Folders | None = None
    ) -> "StudyData":
        """Match the features and join the patients.

        Parameters
        ----------
        study : Study
        matrices : mapping of str to OmicsMatrix
            The content of each of `study.omics_files`.
        tables : mapping of str to ClinicalTable or None
            By cohort, as `open_inputs` gives them.
        folders : mapping, optional
            From `pooled_folders`. A study of one cohort whose features are used as they are needs none.
        """
        sources = {
            cohort: {name: matrices[study.file_key(cohort, name)] for name in entry.omics}
            for cohort, entry in study.all_cohorts.items()
        }
        omics = {}
        for name in study.omics_entries:
            by_cohort = {cohort: own[name] for cohort, own in sources.items() if name in own}
            omics[name] = study_omics(study, name, by_cohort, (folders or {}).get(name, {}))
        external = {name: external_cohort(study, name, sources, tables, omics) for name in study.external_cohorts}
        return cls(training_cohort(study, sources, tables, omics), external, omics)


def pooled_folders(study: Study, sources: Mapping[str, OmicsSource], out: str) -> Folders:
    """Where under `out` to write the omics whose features are matched or limited. Names follow from the content."""
    folders = {}
    for name in study.omics_entries:
        entries = {cohort: entry.omics[name] for cohort, entry in study.all_cohorts.items() if name in entry.omics}
        if not (study.cohorts or study.gene_ids or any(entry.features for entry in entries.values())):
            continue
        external = [cohort for cohort in entries if cohort in study.external_cohorts]
        inputs: list[object] = [
            POOLING_VERSION,
            READER_VERSION,
            external,
            study.gene_ids and files.fingerprint(study.gene_ids),
        ]
        for cohort, entry in entries.items():
            annotations = {key: files.fingerprint(uri) for key, uri in entry.annotation_files.items()}
            settings = entry.model_dump(include={"transform", "features"}) | annotations
            inputs.append((cohort, sources[study.file_key(cohort, name)].key, settings))
        folders[name] = {
            part: f"{out}/shards/{digest_bytes(repr((part, inputs)).encode())[: shard_store.NAME_LENGTH]}"
            for part in (TRAINING, *external)
        }
    return folders
