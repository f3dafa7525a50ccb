"""Omics files into shards, which are reused for as long as a file and its options are unchanged."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from omistrata.cohort.clinical import ClinicalTable
from omistrata.pipelines.cohorts.clinical import in_study_terms
from omistrata.progress import Progress
from omistrata.readers.clinical import read_clinical
from omistrata.readers.containers import IN_MEMORY, InMemory
from omistrata.readers.omics_file import READER_VERSION, OmicsFile, open_omics
from omistrata.readers.options import MatrixOptions
from omistrata.readers.wide_matrix import KnownIds
from omistrata.storage import files, leases, ownership, shard_store, shards
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.storage.shards import Shards, write_shards
from omistrata.study.inputs import OmicsEntry
from omistrata.study.parsing import validated
from omistrata.study.schema import Study
from omistrata.threads import in_order


@dataclass(frozen=True)
class OmicsSource:
    """An omics file that has been looked at, but not yet read.

    Attributes
    ----------
    uri : str
    fingerprint : str
        Of the file's content.
    key : str
        A digest of all that its shards depend on.
    file : OmicsFile or None
        None where the study names a folder of shards.
    origin : str
        A digest of the file's place and options, which stays when its content changes.
    in_memory : bool
        Whether it is a data frame or an AnnData, which only this process can read.
    """

    uri: str
    fingerprint: str
    key: str
    file: OmicsFile | None
    origin: str = ""
    in_memory: bool = False

    @classmethod
    def open(cls, entry: OmicsEntry, hints: KnownIds, name: str = "omics") -> "OmicsSource":
        """Fingerprint a study's omics, and find its layout with the help of known sample ids."""
        versions = (shards.FORMAT_VERSION, READER_VERSION)
        if isinstance(entry.path, InMemory):
            uri = f"{name} {IN_MEMORY}"
            file = open_omics(replace(entry.path, place=uri), entry, hints)
            fingerprint = file.read().fingerprint()
            key = digest_bytes(repr((versions, fingerprint)).encode())
            return cls(uri, fingerprint, key, file, origin=key, in_memory=True)  # no place, so nothing supersedes it
        if shards.is_shards(entry.path):
            key = Shards.open(entry.path).key
            return cls(entry.path, fingerprint=key, key=key, file=None)
        file = open_omics(entry.path, entry, hints)
        digests = [files.fingerprint(path) for path in file.paths or [entry.path]]
        fingerprint = digests[0] if len(digests) == 1 else digest_bytes(repr(digests).encode())
        options = entry.model_dump(include=set(MatrixOptions.model_fields) - {"sequenced"})
        key = digest_bytes(repr((versions, fingerprint, options, file.decisions)).encode())
        return cls(entry.path, fingerprint, key, file, origin=digest_bytes(repr((entry.path, options)).encode()))

    def folder(self, out: str) -> str:
        """Where its shards are, for a run in `out`."""
        return self.uri if self.file is None else f"{out}/shards/{self.key[: shard_store.NAME_LENGTH]}"

    def is_written(self, out: str) -> bool:
        """Whether its shards are there, and finished."""
        return files.exists(f"{self.folder(out)}/{shards.HEADER}")

    def shards(self, out: str) -> Shards:
        """Its shards, which are written unless they are there."""
        if self.file is None or self.is_written(out):
            return Shards.open(self.folder(out))
        return write_shards(self.folder(out), self.file.read(), self.origin)


def input_files(study: Study) -> list[str]:
    """Every file and folder that a study reads."""
    tables = [cohort.clinical for cohort in study.all_cohorts.values() if cohort.clinical]
    entries = [entry.model_dump(exclude={"features"}) for entry in (*study.omics_files.values(), *tables)]
    return ownership.files_named([*entries, *annotation_files(study)])


def annotation_files(study: Study) -> list[str]:
    """The files that describe a study's features and genes."""
    of_omics = [uri for entry in study.omics_files.values() for uri in entry.annotation_files.values()]
    return [*of_omics, *study.gene_sets, *filter(None, [study.gene_ids])]


def shards_in_use(
    sources: dict[str, OmicsSource], out: str, others: Iterable[str] = ()
) -> AbstractContextManager[None]:
    """While the block lasts, no run deletes these sources' shards under `out`, nor the `others` there."""
    folders = [*(source.folder(out) for source in sources.values()), *others]
    return leases.leased(f"{out}/shards", [folder.rsplit("/", 1)[1] for folder in folders])


def open_inputs(study: Study) -> tuple[dict[str, ClinicalTable | None], dict[str, OmicsSource]]:
    """Read each cohort's clinical table into the study's words, and open each of `study.omics_files`."""
    tables: dict[str, ClinicalTable | None] = {}
    entries = []
    for name, cohort in study.all_cohorts.items():
        clinical = cohort.clinical
        table = read_clinical(clinical.path, clinical, clinical.id_column) if clinical else None
        hints = KnownIds(table.possible_ids() if table else ())
        entries += [(entry, hints, study.file_key(name, omics)) for omics, entry in cohort.omics.items()]
        tables[name] = in_study_terms(study, name, table) if table and study.cohorts else table
    sources = in_order(lambda entry: OmicsSource.open(*entry), entries, 4)
    return tables, dict(zip(study.omics_files, sources))


def write_all(sources: dict[str, OmicsSource], out: str, progress: Progress) -> dict[str, Shards]:
    """The shards of each omics, of which this process writes those that `out` lacks."""
    with progress.stage("ingest"):
        return {name: source.shards(out) for name, source in sources.items()}


def ingest(
    study: files.Location | Mapping[str, Any] | Study, out: files.Location, *, quiet: bool = True
) -> dict[str, Shards]:
    """Write a study's shards under `out`. A run with the same `out` finds them there.

    Shards of earlier contents of the same files are deleted.

    Parameters
    ----------
    study : str, path, mapping or Study
        A study file, or its content.
    out : str or path
    quiet : bool
        Whether to hide the progress.

    Returns
    -------
    dict of str to Shards
        By omics, or with `cohorts` by "cohort/omics". A study may name the `folder` of each in the place of its file.
    """
    study = Study.read(study)
    out = files.absolute(out)
    _, sources = open_inputs(study)
    with shards_in_use(sources, out):
        written = write_all(sources, out, Progress(quiet=quiet))
        origins = {source.origin for source in sources.values()}
        shard_store.remove_superseded(f"{out}/shards", input_files(study), origins)
    return written


def read_omics(path: Any, *, samples: Sequence[str] = (), **options: Any) -> InMemoryMatrix:
    """One omics file, in memory, with every sample that it holds.

    Parameters
    ----------
    path : str, path, data frame, AnnData or MuData
    samples : sequence of str
        Known ids, which show where the patients are when nothing else does.
    **options
        The study file's keys for an omics.

    Returns
    -------
    InMemoryMatrix
        With `samples`, `features` and `to_numpy()`, of shape (n_samples, n_features) with NaN where missing.
    """
    entry = validated(OmicsEntry, {"path": path} | options, "read_omics")
    return open_omics(entry.path, entry, KnownIds(samples)).read().matrix()
