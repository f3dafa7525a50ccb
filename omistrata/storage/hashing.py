"""The one digest, by which files, shards and cached results are known."""

import hashlib
from typing import BinaryIO

import xxhash


def digest_bytes(data: bytes | memoryview) -> str:
    """The XXH3 hash of some bytes, as 32 hexadecimal digits. Stored checksums depend on it."""
    return xxhash.xxh3_128_hexdigest(data)


def digest_stream(file: BinaryIO) -> str:
    """As `digest_bytes`, for an open file that may be too large to hold."""
    return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[call-overload]
