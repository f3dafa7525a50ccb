"""What makes a run the run it is, so that a folder can be resumed, or refused as another's."""

from dataclasses import dataclass
from typing import Any

from omistrata import __version__
from omistrata.errors import InputError
from omistrata.pipelines.ingest import OmicsSource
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
        Of each input file, by its address.
    key : str
        A digest of the package's version and the settings, with each file's content in the place of its address.
    """

    study: Study
    fingerprints: dict[str, str]
    key: str

    @classmethod
    def of(cls, study: Study, sources: dict[str, OmicsSource]) -> "RunIdentity":
        """Fingerprint the files beside the omics, and make the key."""
        annotations = [uri for entry in study.omics.values() for uri in (entry.lengths, entry.genes) if uri]
        clinical = study.clinical.path if study.clinical else []
        hashes = {uri: files.fingerprint(uri) for uri in (*clinical, *annotations, *study.gene_sets)}
        settings = study.model_dump()
        for name, entry in settings["omics"].items():
            entry["path"] = sources[name].key
            entry["sequenced"] = None  # its content is part of that key
            entry["lengths"] = hashes.get(entry["lengths"])
            entry["genes"] = hashes.get(entry["genes"])
        if study.clinical:
            settings["clinical"]["path"] = [hashes[uri] for uri in clinical]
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
