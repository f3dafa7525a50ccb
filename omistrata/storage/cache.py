"""Finished work, by a hash of all that went into it. A damaged entry counts as work not yet done."""

import re
import uuid
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

from omistrata.storage import files

CHECKSUM = 32  # bytes at the end of an entry
NUMERICAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "lightgbm", "torch")


@cache
def code_version() -> str:
    """Changes with this package's source, and with the libraries that results depend on."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return files.digest(b"".join(sources) + repr([metadata.version(name) for name in NUMERICAL_LIBRARIES]).encode())


@dataclass(frozen=True)
class Entry:
    uri: str

    def read(self) -> bytes | None:
        stored = files.read_if_there(self.uri) or b""
        data = stored[:-CHECKSUM]
        return data if files.digest(data).encode() == stored[-CHECKSUM:] else None

    def write(self, data: bytes) -> None:
        files.write(self.uri, data + files.digest(data).encode())


@dataclass
class Cache:
    folder: str
    used: set[str] = field(default_factory=set)

    def entry(self, key: str) -> Entry:
        self.used.add(name := files.digest((code_version() + key).encode()))
        return Entry(f"{self.folder}/results/{name}")

    def scratch(self) -> str:
        """A new folder for files that last only as long as a stage."""
        return f"{self.folder}/scratch/{uuid.uuid4().hex}"

    def prune(self) -> None:
        """Remove what the run that just finished did not ask for, and what killed runs left behind."""
        for kind in ("results", "scratch"):
            for name in set(files.names(f"{self.folder}/{kind}")) - self.used:
                if re.match("[0-9a-f]{32}", name):
                    files.remove(f"{self.folder}/{kind}/{name}")
