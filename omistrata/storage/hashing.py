"""The one digest, by which files, shards and cached results are known."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import xxhash


def digest_bytes(data: bytes | memoryview) -> str:
    """The XXH3 hash of some bytes, as 32 hexadecimal digits. Stored checksums depend on it."""
    return xxhash.xxh3_128_hexdigest(data)


def digest_stream(file: BinaryIO) -> str:
    """As `digest_bytes`, for an open file that may be too large to hold."""
    return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[call-overload]


class RunningDigest:
    """As `digest_bytes`, for bytes that come in parts.

    Examples
    --------
    >>> running = RunningDigest()
    >>> list(running.passing([b"a", b"b"]))
    [b'a', b'b']
    >>> running.hexdigest() == digest_bytes(b"ab")
    True
    """

    def __init__(self) -> None:
        self._state = xxhash.xxh3_128()

    def update(self, part: bytes) -> None:
        """Take in the next part."""
        self._state.update(part)

    def passing(self, parts: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the parts unchanged, taking in each on its way."""
        for part in parts:
            self.update(part)
            yield part

    def hexdigest(self) -> str:
        """The digest of the parts so far."""
        return self._state.hexdigest()
