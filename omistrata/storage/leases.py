"""A small file that says which process is at work in a folder, so that others leave its files alone."""

import json
import os
import socket
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass

from omistrata.errors import InputError
from omistrata.storage import files, ownership

FORMAT = "omistrata-lease"
SUFFIX = ".lease"
LONGEST_SECONDS = 7 * 24 * 3600  # a process on another machine is taken to be alive for this long


@dataclass(frozen=True)
class Lease:
    """A process's claim on some entries of a folder.

    Attributes
    ----------
    host : str
    pid : int
    since : float
        In seconds of Unix time.
    names : list of str
        The entries in use.
    """

    host: str
    pid: int
    since: float
    names: list[str]

    @classmethod
    def take(cls, names: Iterable[str] = ()) -> "Lease":
        """Make a lease for this process, from now."""
        return cls(host=socket.gethostname(), pid=os.getpid(), since=time.time(), names=list(names))

    @classmethod
    def parse(cls, data: bytes) -> "Lease | None":
        """Read a lease, or give None if `data` is not one."""
        with suppress(ValueError, KeyError, TypeError):
            content = json.loads(data)
            if content["format"] == FORMAT:
                return cls(
                    host=content["host"],
                    pid=int(content["pid"]),
                    since=float(content["since"]),
                    names=list(content["names"]),
                )
        return None

    def to_bytes(self) -> bytes:
        """The content of its file."""
        return files.json_bytes({"format": FORMAT} | asdict(self))

    @property
    def alive(self) -> bool:
        """Whether the process still runs. Where that cannot be checked, whether the lease is recent."""
        if self.host != socket.gethostname() or os.name != "posix":
            return time.time() - self.since < LONGEST_SECONDS
        try:
            os.kill(self.pid, 0)  # sends nothing
        except OSError as error:
            return isinstance(error, PermissionError)
        return True


def is_abandoned(data: bytes) -> bool:
    """Whether `data` is the lease of a process that has ended."""
    lease = Lease.parse(data)
    return lease is not None and not lease.alive


@contextmanager
def leased(folder: str, names: Iterable[str]) -> Iterator[None]:
    """Hold a lease on some of a folder's entries, for as long as the block lasts."""
    uri = f"{folder}/{uuid.uuid4().hex}{SUFFIX}"
    files.write(uri, Lease.take(names).to_bytes())
    try:
        yield
    finally:
        with suppress(InputError):  # a store that is down must not hide the error that ended the block
            ownership.remove_if(uri, Lease.parse)


def active_leases(folder: str) -> list[Lease]:
    """The leases on a folder whose processes are still at work. The others are deleted."""
    leases = []
    for uri in (f"{folder}/{name}" for name in files.names(folder) if name.endswith(SUFFIX)):
        ownership.remove_if(uri, is_abandoned)
        if files.is_file(uri) and (lease := Lease.parse(files.read_if_there(uri) or b"")):
            leases.append(lease)
    return leases
