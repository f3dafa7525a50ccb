"""Finished work, by a hash of all that went into it. A damaged entry counts as work not yet done."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata

from omistrata.storage import files, ownership
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.leases import Lease, is_abandoned

CHECKSUM = 32  # bytes at the end of an entry
NAME = re.compile("[0-9a-f]{32}")  # of an entry or a scratch folder
SCRATCH_LEASE = "scratch.lease"
NUMERICAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "lightgbm", "torch")


@cache
def library_versions() -> str:
    """The versions of the libraries that results depend on, as one text."""
    return repr([metadata.version(name) for name in NUMERICAL_LIBRARIES])


def _is_whole(stored: bytes) -> bool:
    return digest_bytes(memoryview(stored)[:-CHECKSUM]).encode() == stored[-CHECKSUM:]


@dataclass(frozen=True)
class CacheEntry:
    """One result in the cache: a file that ends in the checksum of the rest."""

    uri: str

    def read(self) -> bytes | None:
        """The result, or None if it is missing or damaged."""
        stored = files.read_if_there(self.uri) or b""
        return stored[:-CHECKSUM] if _is_whole(stored) else None

    def write(self, data: bytes) -> None:
        """Store the result."""
        files.write(self.uri, data + digest_bytes(data).encode())

    def beside(self, name: str) -> "CacheEntry":
        """An entry for something on the way to this result, such as a checkpoint. `Cache.prune` does not keep it."""
        folder, own = self.uri.rsplit("/", 1)
        return CacheEntry(f"{folder}/{digest_bytes((own + name).encode())}")

    def remove(self) -> None:
        """Forget the result."""
        files.remove(self.uri)


@dataclass
class Cache:
    """A run's `cache` folder.

    Attributes
    ----------
    folder : str
    used : set of str
        The entries that this run has looked up, which `prune` keeps.
    """

    folder: str
    used: set[str] = field(default_factory=set)

    def entry(self, key: str) -> CacheEntry:
        """The entry for a key, under the installed versions of the numerical libraries. It may not exist yet."""
        name = digest_bytes((library_versions() + key).encode())
        self.used.add(name)
        return CacheEntry(f"{self.folder}/results/{name}")

    def stored(self) -> set[CacheEntry]:
        """The entries that are there now. Whether they are whole shows when they are read."""
        return {CacheEntry(f"{self.folder}/results/{name}") for name in files.names(f"{self.folder}/results")}

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """A new folder, which lasts as long as the block."""
        folder = f"{self.folder}/scratch/{uuid.uuid4().hex}"
        files.write(f"{folder}/{SCRATCH_LEASE}", Lease.take().to_bytes())
        try:
            yield folder
        finally:
            ownership.remove_scratch(folder, SCRATCH_LEASE, Lease.parse)

    def prune(self) -> None:
        """Remove the entries that the run just finished did not use, and the scratch of killed runs."""
        for name in filter(NAME.fullmatch, set(files.names(f"{self.folder}/results")) - self.used):
            ownership.remove_if(f"{self.folder}/results/{name}", _is_whole)
        for name in filter(NAME.fullmatch, files.names(f"{self.folder}/scratch")):
            ownership.remove_scratch(f"{self.folder}/scratch/{name}", SCRATCH_LEASE, is_abandoned)

    def remove_drafts(self) -> None:
        """Remove the half-written entries of killed runs."""
        ownership.remove_drafts(f"{self.folder}/results", NAME.fullmatch)
