"""Omics files into shards, which are reused for as long as a file and its options are unchanged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from omistrata.models.matrix import Matrix
from omistrata.progress import Progress
from omistrata.storage import files, shards
from omistrata.storage.clinical import Clinical, read_clinical
from omistrata.storage.omics_file import OmicsFile, open_omics
from omistrata.storage.options import MatrixOptions
from omistrata.storage.shards import Shards, write_shards
from omistrata.storage.wide_matrix import Hints
from omistrata.study import OmicsEntry, Study, validated
from omistrata.threads import in_order


@dataclass
class Source:
    """An omics file that has been looked at, but not yet read."""

    uri: str
    fingerprint: str
    key: str
    file: OmicsFile | None  # None where the study names a folder of shards

    @classmethod
    def open(cls, entry: OmicsEntry, hints: Hints) -> "Source":
        if shards.is_shards(entry.path):
            return cls(entry.path, key := Shards.open(entry.path).key, key, None)
        fingerprint, file = files.fingerprint(entry.path), open_omics(entry.path, entry, hints)
        options = entry.model_dump(include=set(MatrixOptions.model_fields) - {"sequenced"})
        key = files.digest(repr((shards.FORMAT_VERSION, fingerprint, options, file.decisions)).encode())
        return cls(entry.path, fingerprint, key, file)

    def shards(self, out: str) -> Shards:
        folder = self.uri if self.file is None else f"{out}/shards/{self.key[:20]}"
        if self.file is None or files.exists(f"{folder}/{shards.HEADER}"):
            return Shards.open(folder)
        return write_shards(folder, self.file.read())


def open_inputs(study: Study) -> tuple[Clinical | None, dict[str, Source]]:
    clinical = read_clinical(study.clinical.path, study.clinical, study.clinical.id_column) if study.clinical else None
    hints = Hints(clinical.possible_ids() if clinical else ())
    return clinical, dict(zip(study.omics, in_order(lambda entry: Source.open(entry, hints), study.omics.values(), 4)))


def write_all(sources: dict[str, Source], out: str, progress: Progress) -> dict[str, Shards]:
    with progress.stage("ingest", len(sources)) as advance:
        return {name: (source.shards(out), advance(1))[0] for name, source in sources.items()}


def ingest(
    study: files.Location | Mapping[str, Any] | Study, out: files.Location, *, quiet: bool = True
) -> dict[str, Shards]:
    """Write a study's shards under `out`. A run with the same `out` finds them there."""
    return write_all(open_inputs(Study.read(study))[1], files.absolute(out), Progress(quiet=quiet))


def read_omics(path: files.Location, *, samples: Sequence[str] = (), **options: Any) -> Matrix:
    """One omics file, in memory, with every sample that it holds.

    The result has `.samples`, `.features` and `.to_numpy()` (patients × features, NaN where missing).
    `options` are the study file's keys for an omics. `samples` are known ids, which show where the
    patients are when nothing else does.
    """
    entry = validated(OmicsEntry, {"path": path} | options, "read_omics")
    return open_omics(entry.path, entry, Hints(samples)).read().matrix()
