"""What makes a run the run it is, so that a folder can be resumed, or refused as another's."""

from dataclasses import dataclass
from typing import Any

from omistrata import __version__
from omistrata.errors import InputError
from omistrata.pipelines.ingest import OmicsSource, annotation_files
from omistrata.readers.clinical import frame_as_clinical
from omistrata.readers.containers import IN_MEMORY, InMemory
from omistrata.storage import files
from omistrata.storage.hashing import digest_bytes
from omistrata.study.schema import Study

RESOURCES_THAT_CHANGE_RESULTS = {"mixed_precision", "replicas"}


@dataclass(frozen=True)
class RunIdentity:
    """A study and the content of its files.

    Attributes
    ----------
    study : Study
    fingerprints : dict of str to str
        Of each input file, by its address; and of data in memory, by their name in the study.
    key : str
        A digest of the package's version and the settings, with each file's content in the place of its address.
    """

    study: Study
    fingerprints: dict[str, str]
    key: str

    @classmethod
    def of(cls, study: Study, sources: dict[str, OmicsSource]) -> "RunIdentity":
        """Fingerprint the files beside the omics, and make the key."""
        hashes = {uri: files.fingerprint(uri) for uri in annotation_files(study)}
        settings = study.model_dump()
        for cohort, entry in study.all_cohorts.items():
            own = settings["cohorts"][cohort] if study.cohorts else settings
            for name, omics in entry.omics.items():
                content = {"path": sources[study.file_key(cohort, name)].key, "sequenced": None}  # part of that key
                own["omics"][name] |= content | {key: hashes[uri] for key, uri in omics.annotation_files.items()}
            if entry.clinical:
                name = study.file_key(cohort, "clinical")
                tables = [_table_fingerprint(f"{name} {n}", one) for n, one in enumerate(entry.clinical.path, 1)]
                own["clinical"]["path"] = [fingerprint for _, fingerprint in tables]
                hashes |= dict(tables)
        settings["gene_ids"] = study.gene_ids and hashes[study.gene_ids]
        settings["gene_sets"] = [(uri.rsplit("/", 1)[-1], hashes[uri]) for uri in study.gene_sets]  # tables name them
        settings["resources"] = study.resources.model_dump(include=RESOURCES_THAT_CHANGE_RESULTS)
        fingerprints = {source.uri: source.fingerprint for source in sources.values()} | hashes
        return cls(study, fingerprints, digest_bytes(repr((__version__, settings)).encode()))

    def matches(self, manifest: dict[str, Any]) -> bool:
        """Whether a manifest, of whatever version of the package, has this study and these inputs."""
        try:
            earlier = Study.read(manifest.get("study", {}))
        except InputError:
            return False
        return earlier.model_dump_json() == self.study.model_dump_json() and manifest.get("inputs") == self.fingerprints


def _table_fingerprint(name: str, source: str | InMemory) -> tuple[str, str]:
    """What the manifest calls a clinical table, and a digest of its content."""
    if isinstance(source, str):
        return source, files.fingerprint(source)
    return f"{name} {IN_MEMORY}", digest_bytes(frame_as_clinical(source.content()).frame.write_csv().encode())
