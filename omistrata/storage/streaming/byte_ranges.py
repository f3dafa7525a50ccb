"""Some bytes of a file as a stream, which fetches nothing outside them."""

import io
from typing import IO, Any

from omistrata.storage import files


def file_size(uri: str) -> int:
    """The number of bytes in a file."""
    fs, path = files.locate(uri)
    with files.reaching(uri):
        return int(fs.size(path))


def open_range(uri: str, positions: range, ahead: int) -> IO[bytes]:
    """Open the bytes of a file at `positions`. Up to `ahead` are fetched before they are asked for."""
    return io.BufferedReader(_ByteRange(uri, positions), ahead)


class _ByteRange(io.RawIOBase):
    def __init__(self, uri: str, positions: range) -> None:
        self._uri = uri
        self._unread = positions

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = self._unread[: len(buffer)]
        data = files.read_ranges([(self._uri, wanted.start, wanted.stop)])[0] if wanted else b""
        buffer[: len(data)] = data
        self._unread = self._unread[len(data) :]
        return len(data)
