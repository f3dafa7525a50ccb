"""A short text that is kept with a file, outside its content.

It is an extended attribute on a local disk, and the object's metadata on S3. Where there is neither,
it is a hidden file beside the one that it marks.
"""

import os
import re
from contextlib import suppress

from omistrata.storage import files

KEY = "omistrata"
MARK = re.compile(rb"\w+:[0-9a-f]{32}")


def read(uri: str) -> str | None:
    """The file's mark, if it has one."""
    fs, path = files.locate(uri)
    with files.reaching(uri), suppress(OSError, AttributeError, KeyError):  # AttributeError: not on this system
        if uri.startswith("s3://"):
            return str(fs.metadata(path)[KEY])
        if not files.is_remote(uri):
            return os.getxattr(path, f"user.{KEY}").decode(errors="replace")
    beside = files.read_if_there(_beside(uri))
    return beside.decode(errors="replace") if beside else None


def write(uri: str, mark: str) -> None:
    """Mark a file with `kind:checksum`."""
    fs, path = files.locate(uri)
    with files.reaching(uri), suppress(OSError, AttributeError):
        if uri.startswith("s3://"):
            fs.setxattr(path, **{KEY: mark})
            return
        if not files.is_remote(uri):
            os.setxattr(path, f"user.{KEY}", mark.encode())
            return
    earlier = files.read_if_there(_beside(uri))
    if earlier is None or MARK.fullmatch(earlier):
        files.write(_beside(uri), mark.encode())


def _beside(uri: str) -> str:
    folder, name = uri.rsplit("/", 1)
    return f"{folder}/.{name}.{KEY}"
